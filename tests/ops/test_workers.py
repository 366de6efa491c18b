"""Worker processes."""

import asyncio
import os

import pytest

from moorage.ops.workers import Worker, WorkerError


def test_a_worker_that_hangs_or_dies_is_replaced():
    async def run():
        async with Worker("os") as worker:
            first = await worker.call("getpid", timeout_s=30)
            with pytest.raises(WorkerError, match="failed"):
                await worker.call("_exit", 1, timeout_s=30)
            assert await worker.call("getpid", timeout_s=30) not in (first, os.getpid())
            with pytest.raises(WorkerError, match="took over"):
                await worker.call("read", 0, 1, timeout_s=0.1)
            assert await worker.call("getcwd", timeout_s=30) == "/"

    asyncio.run(run())
