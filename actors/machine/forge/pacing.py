"""How fast this process may ask one forge, whichever sessions the questions are for."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from moorage.actors.machine.forge.programs import ForgeError

BETWEEN_WRITES_S = 1
UNSTATED_WAIT_S, MAX_WAIT_S = 60, 3700
RESERVE = 0.1  # of the hourly limit, which following leaves to the user and to new pull requests
MAX_FOLLOWERS = 4


class Pace:
    """Requests go one at a time, and none goes while the forge has asked for a pause."""

    def __init__(self, host: str) -> None:
        self._host = host
        self._one = threading.Lock()
        self._followers = threading.Semaphore(MAX_FOLLOWERS)
        self._refused_until = self._spared_until = self._written_at = 0.0
        self._refusals = 0

    @contextmanager
    def request(self, *, writes: bool) -> Iterator[None]:
        with self._one:
            self._hold_until(self._refused_until)
            if writes:
                time.sleep(min(1, max(0, self._written_at + BETWEEN_WRITES_S - time.time())))
            yield
            self._written_at = time.time() if writes else self._written_at

    @contextmanager
    def following(self) -> Iterator[bool]:
        """False while enough others wait for their turn, so that no more threads do."""
        self._hold_until(max(self._refused_until, self._spared_until))
        has_turn = self._followers.acquire(blocking=False)
        try:
            yield has_turn
        finally:
            if has_turn:
                self._followers.release()

    def note(self, status: int, headers: Mapping[str, str], message: str) -> None:
        """Raises ForgeError if that reply refused a request for coming too soon."""
        now, left = time.time(), _number(headers, "x-ratelimit-remaining")
        reset_s = min(MAX_WAIT_S, max(1, (_number(headers, "x-ratelimit-reset") or 0) + 1 - now))
        if left is not None and left < RESERVE * (_number(headers, "x-ratelimit-limit") or 0):
            self._spared_until = now + reset_s
        asked_s = _number(headers, "retry-after")
        is_told = asked_s is not None or left == 0 or "rate limit" in message.lower()
        if status != 429 and not (status == 403 and is_told):
            self._refusals = 0
            return
        if asked_s is None:
            asked_s = reset_s if left == 0 else UNSTATED_WAIT_S * 2 ** min(self._refusals, 6)
        self._refusals += 1
        self._refused_until = now + min(MAX_WAIT_S, max(1, asked_s))
        self._hold_until(self._refused_until)

    def _hold_until(self, moment: float) -> None:
        if (wait_s := moment - time.time()) > 0:
            raise ForgeError(f"Waiting for the rate limit of {self._host}.", True, wait_s)


def _number(headers: Mapping[str, str], name: str) -> float | None:
    value = headers.get(name, "")
    return int(value) if value.isascii() and value.isdigit() else None
