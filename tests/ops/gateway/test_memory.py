"""What keeps a host that runs for long from creeping up."""

import asyncio
import gc
import platform
import subprocess
import sys
import weakref

import pytest

from moorage.ops.gateway import memory
from tests.support.waits import PATIENCE_S

COUNT_HEAPS = """
import ctypes, sys, threading
from moorage.ops.gateway import memory
if sys.argv[1:]:
    memory.use_one_heap()
threading.Thread(target=lambda: bytes(10_000)).start()
for each in threading.enumerate()[1:]:
    each.join()
ctypes.CDLL(None).malloc_stats()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc has several heaps")
def test_threads_share_one_heap():
    def heaps(*words):
        command = [sys.executable, "-c", COUNT_HEAPS, *words]
        return subprocess.run(command, env={}, capture_output=True).stderr.count(b"Arena ")

    assert (heaps(), heaps("tuned")) == (2, 1)


def test_cycles_are_swept_up_without_pythons_own_collections(monkeypatch):
    class Actor:
        pass

    async def sweep():
        actor, is_gone = Actor(), asyncio.Event()
        actor.own = actor
        weakref.finalize(actor, asyncio.get_running_loop().call_soon_threadsafe, is_gone.set)
        del actor
        sweeping = asyncio.create_task(memory.keep_sweeping())
        await asyncio.wait_for(is_gone.wait(), PATIENCE_S)
        sweeping.cancel()

    monkeypatch.setattr(memory, "SWEEP_EVERY_S", 0.01)
    gc.disable()
    try:
        asyncio.run(sweep())
    finally:
        gc.enable()
