"""When a keeper's lines are handed over."""

import asyncio
import socket
from concurrent.futures import Future

import pytest

from moorage.actors.provider.pacing import FEW, MANY, Pacing
from moorage.actors.provider.pipe import KeeperPipe
from moorage.actors.tuning import Tuning
from tests.support.waits import PATIENCE_S


def test_deltas_wait_for_the_window_but_anything_else_goes_at_once():
    async def batches(window_s, *writes):
        loop, heard = asyncio.get_running_loop(), asyncio.Queue()
        ours, theirs = socket.socketpair()
        pace = Pacing(window_s).join()
        pipe = KeeperPipe(loop, pace, b"delta".__eq__, lambda d, _: heard.put_nowait(d))
        await asyncio.to_thread(pipe.open, ours, b"")
        for data in writes:
            pipe.data_received(data)
        first = await asyncio.wait_for(heard.get(), PATIENCE_S)
        theirs.close()
        pipe.more()
        return [first, await heard.get()]

    held = asyncio.run(batches(3600, b"delta\n", b"del", b"ta\ndone\nhal", b"f\n"))
    assert held == [b"delta\ndelta\ndone\n", b"half\n"]
    assert asyncio.run(batches(0.01, b"delta\n", b"delta\n")) == [b"delta\ndelta\n", None]
    assert Tuning().coalesce_ms == 60


class Streams:
    """Pipes on a loop whose time, in ms, the test moves. The first notes all that it is told."""

    def __init__(self, count):
        self.now_ms, self.timers, self.went, self.told = 0, [], [], []
        pacing = Pacing(0.06)
        self.pipes = [KeeperPipe(self, pacing.join(), bool, lambda *_: None) for _ in range(count)]
        self.pipes[0]._on_lines = lambda lines, _: self.went.append((self.now_ms, len(lines) // 2))
        self.pipes[0]._write = self.told.append

    def time(self):
        return 600.0001 + self.now_ms / 1000

    def call_soon_threadsafe(self, work):
        work()

    def call_later(self, delay_s, work):
        self.timers.append((self.now_ms + round(1000 * delay_s), work, handle := Future()))
        return handle

    def stream(self, every_ms, until_ms, count=None):
        """When the first one's pieces went, and how many each time."""
        self.went.clear()
        for self.now_ms in range(self.now_ms, until_ms):  # noqa: B020
            due = [each for each in self.timers if each[0] <= self.now_ms]
            self.timers = [each for each in self.timers if each[0] > self.now_ms]
            for _, work, handle in due:
                handle.cancelled() or work()
            for pipe in self.pipes[:count] if self.now_ms % every_ms == 0 else ():
                pipe.more()
                pipe.data_received(b"a\n")
        return self.went


def test_on_a_quiet_host_only_the_start_of_a_text_and_fast_text_wait():
    assert Streams(FEW).stream(20, 130) == [(60, 3), (60, 1), (80, 1), (100, 1), (120, 1)]
    assert Streams(1).stream(200, 500) == [(60, 1), (200, 1), (400, 1)]
    assert [at for at, _ in Streams(1).stream(5, 250)] == [60, 120, 180, 240]


@pytest.mark.parametrize(("count", "window_ms"), [(FEW + 1, 60), (MANY + 1, 100)])
def test_the_window_widens_with_the_agents_that_stream_and_closes_again(count, window_ms):
    streams = Streams(count)
    streams.stream(20, 360)
    assert {pieces for _, pieces in streams.stream(20, 720)[1:]} == {window_ms // 20}
    assert streams.told[-1] == b"pace %d000 0\n" % window_ms
    streams.stream(30, 1800, count=1)
    assert {pieces for _, pieces in streams.stream(30, 2000, count=1)} == {1}
    assert streams.told[-1] == b"pace 0 0\n"
