import time

PATIENCE_S = 40


def until(condition, what="the condition"):
    """Polls until `condition` gives something true, and returns that."""
    began = time.monotonic()
    while not (value := condition()):
        waited_s = time.monotonic() - began
        assert waited_s < PATIENCE_S, f"gave up waiting for {what}"
        time.sleep(0.02 + waited_s / 25)  # a look can be dear, and other tests need the cores
    return value
