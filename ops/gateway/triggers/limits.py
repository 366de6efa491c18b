"""How much and how fast anyone may send to the webhooks."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Callable

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

MAX_BODY_BYTES, READ_TIMEOUT_S, MAX_READ_AT_ONCE = 2**20, 10, 128
BURST, PER_MINUTE = 300, 60

_TOO_LARGE = "The body is over 1 MiB. Send a link to the data instead."


class Allowance:
    """A token bucket."""

    def __init__(self, what: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._what, self._clock = what, clock
        self._left, self._at = float(BURST), clock()

    def spend(self) -> None:
        now = self._clock()
        self._left, self._at = min(BURST, self._left + (now - self._at) * PER_MINUTE / 60), now
        if self._left < 1:
            wait_s = math.ceil((1 - self._left) * 60 / PER_MINUTE)
            said = f"Too many {self._what}: {BURST} may come at once, then {PER_MINUTE} a minute."
            raise HTTPException(429, said, {"Retry-After": str(wait_s)})
        self._left -= 1


def check_length(request: Request) -> None:
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise HTTPException(413, _TOO_LARGE)


class Bodies:
    """With too many at once the slowest gives way, so that stalled ones keep out no real one."""

    def __init__(self) -> None:
        self._reading: list[asyncio.Timeout] = []

    async def read(self, request: Request) -> bytes:
        if len(self._reading) >= MAX_READ_AT_ONCE and not (slow := self._reading.pop(0)).expired():
            slow.reschedule(0)
        body, deadline = bytearray(), asyncio.timeout(READ_TIMEOUT_S)
        try:
            async with deadline:
                self._reading.append(deadline)
                async for piece in request.stream():
                    body += piece
                    if len(body) > MAX_BODY_BYTES:
                        raise HTTPException(413, _TOO_LARGE)
        except (TimeoutError, ClientDisconnect) as error:
            raise HTTPException(408, "The body came too slowly. Send it again.") from error
        finally:
            if deadline in self._reading:
                self._reading.remove(deadline)
        return bytes(body)
