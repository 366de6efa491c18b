"""When a keeper's lines are handed over."""

import asyncio
import socket
from concurrent.futures import Future

from moorage.actors.keeper import Ticks
from moorage.actors.provider.pipe import KeeperPipe
from moorage.actors.tuning import Tuning
from tests.support.waits import PATIENCE_S


def test_deltas_wait_for_the_window_but_anything_else_goes_at_once():
    async def batches(window_s, *writes):
        loop, heard = asyncio.get_running_loop(), asyncio.Queue()
        ours, theirs = socket.socketpair()
        pipe = KeeperPipe(loop, Ticks(window_s), b"delta".__eq__, lambda d, _: heard.put_nowait(d))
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


def test_steady_text_goes_at_each_tick_and_the_first_waits_a_whole_window():
    timers, heard = [], []
    loop = type("Loop", (), {"time": lambda _: now, "call_soon_threadsafe": lambda _, f: f()})()
    loop.call_later = lambda delay_s, work: timers.append((delay_s, work)) or Future()
    pipe = KeeperPipe(loop, Ticks(8, 2), lambda _: True, lambda *said: heard.append(said))
    now = 100
    pipe.data_received(b"r1\n")
    now = 101
    pipe.data_received(b"a\n")
    now = 109
    timers[1][1]()
    pipe.more()
    now = 114  # a tick
    pipe.data_received(b"b\n")
    pipe.more()
    now = 115
    pipe.data_received(b"c\n")
    assert heard == [(b"r1\na\n", True), (b"b\n", True)]
    assert [delay_s for delay_s, _ in timers] == [8, 8, 122 + 2 - 115]
