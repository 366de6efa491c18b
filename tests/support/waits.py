import time

PATIENCE_S = 40


def until(condition, what="the condition"):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value
