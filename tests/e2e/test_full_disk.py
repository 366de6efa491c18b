"""A real host on a disk that really is full."""

import signal
import time

import pytest

from moorage.ops.client import RefusedError
from tests.support.guardian import configure, guarded, mark, marks, reviews
from tests.support.host import fetch
from tests.support.small_disk import SmallDiskHost, small_disk
from tests.support.waits import until


@pytest.fixture
def make_host(tmp_path):
    with small_disk(tmp_path.resolve() / "disk") as holder:
        yield lambda root, codex_config: SmallDiskHost(root, codex_config, holder)


def test_on_a_full_disk_it_starts_serves_reads_says_why_and_recovers(host, script):
    session = host.create()
    gate = host.hold(script, session)
    host.signal(signal.SIGTERM)
    host.fill()

    host.start()

    status, said = fetch(f"http://{host.address}/readyz")
    assert (status, "is full" in said, host.metric("ready")) == (503, True, 0)
    assert "is full" in host.cli("restart").stderr
    assert ("is full" in host.faults()["store"], host.http("/readyz")) == (True, 503)
    assert host.said(session) == ["first "]
    with pytest.raises(RefusedError, match=r"Nothing was done.*is full"):
        host.client.send(session, "refused")
    gate.set()
    host.make_room()
    assert host.settle(session).answer == "first second"
    assert (host.http("/readyz"), host.said(session, "user")) == (200, ["hold"])
    host.cli("doctor")


def test_an_idle_host_notices_a_full_disk_and_stop_still_stops_its_agents(host, script):
    host.hold(script, host.create())

    host.fill()

    until(lambda: host.http("/readyz") == 503)
    host.stop()
    assert (host.processes(), list(host.faults())) == ([], ["store"])


def test_a_host_with_no_room_for_its_address_gives_it_once_there_is(host):
    host.stop()
    (host.data / "endpoint.json.new").unlink()  # as an earlier release leaves the folder
    host.cli("store", "compact")
    host.fill()

    assert "is full" in host.cli("restart", code=1).stderr

    host.make_room()
    until(lambda: host.endpoint and host.http("/readyz") == 200)


def test_a_review_whose_deadline_falls_in_the_outage_runs_afterwards(cold_host, script):
    timeout_s = 6
    host = configure(cold_host, timeout_seconds=timeout_s).start()
    script.on("go", mark(host, "one"))
    verdict = script.stall("one")
    session = guarded(host)
    host.client.send(session, "go")
    until(lambda: script.reviews_of("one"))
    deadline = time.monotonic() + timeout_s

    host.fill()
    until(lambda: host.http("/readyz") == 503)
    verdict.set()
    until(lambda: time.monotonic() > deadline)
    host.make_room()

    host.settle(session)
    assert ([each.status for each in reviews(host, session)], marks(host)) == (
        ["approved"],
        ["one"],
    )
