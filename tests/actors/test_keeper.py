"""The real keeper, with small shell programs as its agent."""

import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest

from moorage.actors import keeper
from moorage.actors.machine import census, runs
from moorage.actors.machine.runs import Run, identify
from tests.support.host import is_running
from tests.support.waits import PATIENCE_S, until


class Attached:
    def __init__(self, run, offset=0):
        self.socket, self.greeting, self._data = run.attach(offset)
        self.socket.settimeout(PATIENCE_S)

    def send(self, *lines):
        self.socket.sendall(b"".join(line + b"\n" for line in lines))

    def line(self):
        while b"\n" not in self._data:
            self._data += (data := self.socket.recv(2**20))
            assert data
        line, _, self._data = self._data.partition(b"\n")
        return line


@pytest.fixture
def start(tmp_path):
    run = Run(tmp_path / ("a-path-too-long-for-a-socket" * 5))

    def start(script, orphan_seconds=600):
        run.start(
            ["/bin/sh", "-c", script],
            str(tmp_path),
            {"PATH": os.defpath},
            ["secret"],
            orphan_seconds,
        )
        return run

    yield start
    assert run.end(None) is None


def test_a_frame_is_written_once_however_often_it_is_sent(start):
    run = start("cat")
    first = Attached(run)
    first.send(b"write 1 one")
    assert [first.line(), first.line()] == [b"r1", b"oone"]

    second = Attached(run, offset=3)
    second.send(b"write 1 one", b"write 2 two")

    assert [second.line() for _ in range(3)] == [b"oone", b"r2", b"otwo"]
    assert (second.greeting.memo, second.greeting.pid) == (["secret"], first.greeting.pid)


@pytest.mark.parametrize(
    "line", [b"write x a", b"write %b a", b"free %b", b"attach %b", b"pace %b 0"]
)
def test_a_line_with_no_usable_number_is_ignored(start, line):
    host = Attached(start("cat"))
    host.send(line.replace(b"%b", b"9" * 5000), b"write 1 one")
    assert [host.line(), host.line()] == [b"r1", b"oone"]


def test_half_a_frame_from_a_dying_host_never_reaches_the_agent(start):
    run = start("cat")
    dying = Attached(run)
    dying.socket.sendall(b"write 1 hal")
    dying.socket.close()
    host = Attached(run)
    host.send(b"write 1 whole")
    assert [host.line(), host.line()] == [b"r1", b"owhole"]


def test_a_second_keeper_for_the_same_run_starts_no_agent(start, tmp_path):
    start("echo x >> starts; echo up; cat")
    assert Attached(start("echo x >> starts")).line() == b"oup"
    assert (tmp_path / "starts").read_text() == "x\n"


def test_the_exit_comes_last_with_its_status_and_the_end_of_stderr(start):
    host = Attached(start(r"printf 'a\rb\nunfinished'; seq 9999 >&2; exit 3"))
    assert [host.line(), host.line()] == [b"oa\rb", b"ounfinished"]
    ending = json.loads(host.line()[1:])
    assert (ending["status"], ending["stderr"][-5:], len(ending["stderr"]) <= 8192) == (
        3,
        "9999\n",
        True,
    )


def test_an_oversized_line_is_replaced_by_its_size_and_start(start):
    host = Attached(start(f"head -c {64 * 2**20 + 1} /dev/zero | tr '\\0' x; echo; echo next"))
    assert [host.line(), host.line()] == [b"d%d %b" % (64 * 2**20 + 1, b"x" * 256), b"onext"]


def test_freed_output_leaves_the_disk(start):
    run = start("seq 500000; cat")
    host, offset = Attached(run), 0
    while (line := host.line()) != b"o500000":
        offset += len(line) + 1
    host.send(b"free %d" % offset)
    until(lambda: len(os.listdir(run.folder / "spool")) == 1)
    assert Attached(run, offset).line() == b"o500000"


def test_an_agent_that_floods_is_held_just_ahead_of_its_host(start):
    run = start(f"read go; yes {'x' * 999} | head -20000; echo end")
    host = Attached(run)
    host.send(b"write 1 go")

    def spooled():
        return sum(each.stat().st_size for each in (run.folder / "spool").iterdir())

    until(lambda: spooled() >= keeper.MAX_LEAD_BYTES)
    read = 0
    while (line := host.line()) != b"oend":
        read += len(line) + 1
        assert read % 200 > 1 or spooled() < read + keeper.MAX_LEAD_BYTES + 3 * 2**20
    assert read == 3 + 20_000 * 1001


def test_only_a_steady_trickle_is_read_once_a_tick(monkeypatch):
    pace = keeper.Pace(keeper.Ticks(1 / 16))

    def nap_after(*moments, size=100):
        for moment in moments:
            monkeypatch.setattr(keeper, "time", SimpleNamespace(monotonic=lambda m=moment: m / 16))
            pace.heard(size)
        return pace.nap_s() and 16 * pace.nap_s()

    assert nap_after(100, 100.1, 100.2, 100.3, 100.4, 101, 102, 103) is None
    assert nap_after(104.25) == 0.75
    assert nap_after(105, size=keeper.MAX_TRICKLE_BYTES + 1) is None
    assert nap_after(106, 107, 108, 109) == 1
    assert nap_after(110, size=0) is None


def test_a_stop_ends_even_what_ignores_signals_and_left_the_group(start):
    host = Attached(start("trap '' TERM HUP; (setsid env -i sleep 600 & echo $!); exec sleep 600"))
    family = [psutil.Process(int(host.line()[1:])), psutil.Process(host.greeting.pid)]
    host.send(b"stop")
    assert json.loads(host.line()[1:])["status"] == -9
    assert not any(map(is_running, family))


def test_a_process_is_signalled_only_if_its_start_time_matches(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        pid, started_at = identify(stranger.pid)
        assert Run(tmp_path).end((pid, started_at - 5)) is None
        assert stranger.poll() is None
        assert Run(tmp_path).end((pid, started_at)) is None
        assert stranger.wait() == -9


def test_a_run_is_ended_even_if_finding_its_processes_takes_longer_than_the_deadline(
    tmp_path, monkeypatch
):
    run, search, slow_s = Run(tmp_path / "run"), Run._processes, [0]
    run.start(["/bin/sleep", "600"], "/", {}, [], 60)

    def slow_search(self, agent):
        slow_s[0] = 2 * runs.END_TIMEOUT_S
        return search(self, agent)

    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + slow_s[0], sleep=time.sleep)
    monkeypatch.setattr(runs, "time", clock)
    monkeypatch.setattr(Run, "_processes", slow_search)

    assert (run.end(None), run.is_kept()) == (None, False)


def test_a_trickle_at_a_pace_arrives_whole_and_frames_and_the_end_are_still_heeded(start):
    host = Attached(start("(for n in $(seq 60); do echo $n; sleep 0.005; done) & head -1; wait"))
    host.send(b"pace 10000 0")
    lines = [host.line() for _ in range(30)]
    host.send(b"write 1 heard")
    while not lines[-1].startswith(b"x"):
        lines.append(host.line())
    assert [line for line in lines if line[1:].isdigit() and line != b"r1"] == [
        b"o%d" % n for n in range(1, 61)
    ]
    assert (b"oheard" in lines, json.loads(lines[-1][1:])["status"]) == (True, 0)


def test_a_keeper_has_its_secrets_in_memory_alone_and_its_agent_none_of_its_files(tmp_path):
    run, secrets = Run(tmp_path / "run"), [f"hunter{n}-é" * 99 for n in range(200)]
    script = "grep SigBlk /proc/self/status; ls /proc/$$/fd; echo; exec cat"
    run.start(["/bin/sh", "-c", script], "/", {"PATH": os.defpath}, secrets, 60)
    try:
        host = Attached(run)
        assert host.greeting.memo == secrets
        assert [host.line()[-4:] for _ in range(4)] == [b"0000", b"o0", b"o1", b"o2"]
        host.send(b"write 1 next")
        assert [host.line(), host.line()] == [b"r1", b"onext"]
        its_keeper = psutil.Process(host.greeting.pid).parent()
        assert "hunter" not in str((its_keeper.cmdline(), its_keeper.environ()))
        its_keeper.terminate()
        assert host.line().startswith(b"x")
    finally:
        assert run.end(None) is None


def test_runs_that_end_together_share_their_searches(tmp_path, monkeypatch):
    searches, all_ask, made = [], threading.Barrier(21), census.Census

    def counted():
        searches.append(made())
        if len(searches) == 1:  # it ends once all the others wait for the next
            all_ask.wait(PATIENCE_S)
            until(lambda: sum(map(asks, sys._current_frames().values())) == 20)
        return searches[-1]

    def asks(frame):
        return frame.f_code is census.fresh.__code__ and "asked_at" in frame.f_locals

    def end_later(number):
        all_ask.wait(PATIENCE_S)
        return Run(tmp_path / str(number)).end(None)

    monkeypatch.setattr(census, "Census", counted)
    with ThreadPoolExecutor(20) as pool:
        ended = pool.map(end_later, range(20))
        assert (Run(tmp_path).end(None), set(ended)) == (None, {None})
    assert len(searches) == 2
