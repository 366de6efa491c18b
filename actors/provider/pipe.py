"""A keeper's socket, read on the event loop, so that actors get batches and not single deltas."""

from __future__ import annotations

import asyncio
import math
import socket
from collections.abc import Callable

from moorage.actors.provider.pacing import Pace
from moorage.actors.runtime.mail import mail_of

RECEIPT = b"r"
MAX_GATHERED_BYTES = 32 * 1024  # more has company enough, and goes at once
MAX_BUFFERED_BYTES = 512 * 1024
SLOW_WINDOWS = 1 / 4  # between pieces; a commit for each of a faster stream would bloat the log
TICK_SLACK_WINDOWS = 1 / 4  # for a keeper that speaks at the same tick


class KeeperPipe(asyncio.Protocol):
    """Hands over whole lines, one batch at a time: the next comes only after `more`.

    Receipts, and lines that only add to a text, wait up to a window for company. While they keep
    coming, they go at its ticks, or at once if they come slowly and few agents stream. `on_lines`
    is also told whether all were such lines. It gets None once the connection has ended and every
    line has been handed over. Any thread may call `open`, `send`, `more` and `close`.
    """

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        pace: Pace,
        can_wait: Callable[[bytes], bool],
        on_lines: Callable[[bytes | None, bool], object],
    ) -> None:
        self._loop = loop
        self._on_loop = mail_of(loop).post
        self._pace = pace
        self._can_wait = can_wait
        self._on_lines = on_lines
        self._transport: asyncio.Transport | None = None
        self._buffer = bytearray()
        self._whole_bytes = 0
        self._due = False
        self._only_text, self._has_text = True, False
        self._text_went_at = self._heard_at = -math.inf
        self._wanted = True
        self._ended = False
        self._timer: asyncio.TimerHandle | None = None

    def open(self, connection: socket.socket, already_read: bytes) -> None:
        async def connect() -> None:
            self.data_received(already_read)
            await self._loop.create_unix_connection(lambda: self, sock=connection)

        asyncio.run_coroutine_threadsafe(connect(), self._loop).result()

    def send(self, line: bytes) -> None:
        self._on_loop(lambda: self._write(line + b"\n"))

    def more(self) -> None:
        self._on_loop(self._want)

    def close(self) -> None:
        self._on_loop(lambda: self._transport.abort() if self._transport else None)

    def _write(self, data: bytes) -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.write(data)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        if b"\n" not in data:
            return
        end = self._buffer.rfind(b"\n") + 1
        if self._only_text and end < MAX_GATHERED_BYTES:
            lines = bytes(self._buffer[self._whole_bytes : end - 1]).split(b"\n")
            said = [line for line in lines if not line.startswith(RECEIPT)]
            self._only_text = all(map(self._can_wait, said))
            if said and not self._has_text:  # its window begins now
                self._has_text = True
                self._stop_timer()
        self._whole_bytes = end
        self._only_text &= end < MAX_GATHERED_BYTES
        if end >= MAX_BUFFERED_BYTES and self._transport:
            self._transport.pause_reading()
        if self._due or not self._only_text or (wait_s := self._wait_s()) is None:
            self._window_passed()
        elif self._timer is None:
            self._timer = self._loop.call_later(wait_s, self._window_passed)

    def _wait_s(self) -> float | None:
        ticks, now = self._pace.ticks, self._loop.time()
        window_s, pause_s, self._heard_at = ticks.every_s, now - self._heard_at, now
        goes_on = self._has_text and self._text_went_at > -math.inf
        if goes_on and self._pace.is_prompt and pause_s >= window_s * SLOW_WINDOWS:
            return None
        if not goes_on or now - self._text_went_at >= 2 * window_s:
            return window_s or None
        tick = ticks.after(self._text_went_at)
        return None if now >= tick else tick + window_s * TICK_SLACK_WINDOWS - now

    def connection_lost(self, exc: Exception | None) -> None:
        self._ended = True
        self._window_passed()

    def _window_passed(self) -> None:
        self._due = True
        self._hand_over()

    def _want(self) -> None:
        self._wanted = True
        self._hand_over()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _hand_over(self) -> None:
        if not (self._wanted and (self._due or self._ended)):
            return
        self._stop_timer()
        lines, only_text = bytes(self._buffer[: self._whole_bytes]), self._only_text
        del self._buffer[: self._whole_bytes]
        text_at = self._loop.time() if only_text and self._has_text else None
        self._text_went_at = text_at or -math.inf
        if self._pace.changes(text_at):
            self._write(self._pace.for_keeper + b"\n")
        self._whole_bytes, self._due, self._wanted = 0, False, False
        self._only_text, self._has_text = True, False
        if self._transport and not self._ended:
            self._transport.resume_reading()
        self._on_lines(lines or None, only_text)
