"""A process for work that would hold the host's interpreter. It starts on use, and ends when idle.

A call is a line of JSON, `[function, *arguments]`, and its answer one of `[result, error]`. The
process ends with its input, and so with the host, however that ends.
"""

from __future__ import annotations

import asyncio
import importlib
import os
import signal
import sys
from contextlib import suppress
from typing import Any, Self

import msgspec

from moorage.ops.errors import MoorageError
from moorage.storage.errors import StoreError

IDLE_S = 300
NICENESS = 10
MAX_ANSWER_BYTES = 64 * 1024 * 1024
MAX_WAITING = 256


class WorkerError(MoorageError):
    pass


class Worker:
    def __init__(self, module: str) -> None:
        self._module = module
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()
        self._waiting = 0
        self._idle: asyncio.TimerHandle | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        process = self._process
        self._end()
        if process:
            await process.wait()

    async def call(self, function: str, *arguments: object, timeout_s: float) -> Any:
        if self._waiting >= MAX_WAITING:
            raise WorkerError(f"{MAX_WAITING} calls of this kind are already waiting.")
        self._waiting += 1
        try:
            async with self._turn:
                # A caller that leaves must not leave its answer for the next one.
                exchange = asyncio.create_task(self._exchange([function, *arguments], timeout_s))
                try:
                    result, error = await asyncio.shield(exchange)
                finally:
                    if not exchange.done():
                        await asyncio.wait([exchange], timeout=1)
                        exchange.cancel()
                        await asyncio.wait([exchange])
        finally:
            self._waiting -= 1
        if error:
            raise WorkerError(error)
        return result

    async def _exchange(self, call: list[object], timeout_s: float) -> tuple[Any, str | None]:
        if self._idle:
            self._idle.cancel()
        try:
            async with asyncio.timeout(timeout_s):
                if self._process is None or self._process.returncode is not None:
                    self._process = await self._start()
                assert self._process.stdin is not None
                assert self._process.stdout is not None
                self._process.stdin.write(msgspec.json.encode(call) + b"\n")
                result, error = msgspec.json.decode(await self._process.stdout.readline())
        except (OSError, ValueError, asyncio.CancelledError) as trouble:
            self._end()
            late = isinstance(trouble, TimeoutError)
            return None, f"It took over {timeout_s:g} s." if late else "The worker process failed."
        self._idle = asyncio.get_running_loop().call_later(IDLE_S, self._end)
        return result, error

    async def _start(self) -> asyncio.subprocess.Process:
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", __name__, self._module),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            limit=MAX_ANSWER_BYTES,
            cwd="/",
            start_new_session=True,  # Ctrl-C is for the host
        )

    def _end(self) -> None:
        process, self._process = self._process, None
        if process and process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()


def main() -> None:
    os.nice(NICENESS)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    module = importlib.import_module(sys.argv[1])
    for line in sys.stdin.buffer:
        if not line.endswith(b"\n"):
            return
        function, *arguments = msgspec.json.decode(line)
        try:
            answer = [getattr(module, function)(*arguments), None]
        except (MoorageError, StoreError) as error:
            answer = [None, str(error)]
        answers.write(msgspec.json.encode(answer) + b"\n")
        answers.flush()


if __name__ == "__main__":
    main()
