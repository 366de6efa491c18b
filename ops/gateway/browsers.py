"""Signing browsers in. A one-time code is traded for a key of the browser's own.

A key is no cookie, since a cookie also goes to every other port, such as an agent's test server.
Only digests are stored, keyed with the host's token: changing that signs every browser out.
"""

from __future__ import annotations

import hmac
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from moorage.ops.protocol import Browser
from moorage.storage.folder import write_private

CODE_LIFE_MS = 10 * 60 * 1000
MAX_CODES, MAX_BROWSERS = 16, 100
SEEN_EVERY_MS = 60_000


class _Kept(msgspec.Struct):
    """Both go by a digest, and from the least to the most recently used."""

    codes: dict[str, int] = {}  # until when
    browsers: dict[str, Browser] = {}


class Browsers:
    """Its methods block, on the disk."""

    def __init__(self, path: Path, token: str, now_ms: Callable[[], int]) -> None:
        self._path = path
        self._token = token.encode()
        self._now_ms = now_ms
        self._lock = threading.Lock()
        self._kept = _Kept()
        with suppress(OSError, msgspec.DecodeError):
            self._kept = msgspec.json.decode(path.read_bytes(), type=_Kept)

    def _digest(self, secret: str) -> str:
        return hmac.new(self._token, secret.encode(), "sha256").hexdigest()

    def _keep(self, codes: dict[str, int], browsers: dict[str, Browser]) -> None:
        good = [(code, until) for code, until in codes.items() if until > self._now_ms()]
        kept = _Kept(dict(good[-MAX_CODES:]), dict(list(browsers.items())[-MAX_BROWSERS:]))
        write_private(self._path, msgspec.json.encode(kept))
        self._kept = kept

    def invite(self) -> tuple[str, int]:
        code, until = secrets.token_urlsafe(16), self._now_ms() + CODE_LIFE_MS
        with self._lock:
            self._keep(self._kept.codes | {self._digest(code): until}, self._kept.browsers)
        return code, until

    def admit(self, secret: str, name: str) -> tuple[Browser, str | None] | None:
        """The browser and, if `secret` was a code, its new key."""
        digest, now = self._digest(secret), self._now_ms()
        with self._lock:
            codes, browsers = dict(self._kept.codes), dict(self._kept.browsers)
            if codes.pop(digest, 0) > now:
                key, own = secrets.token_urlsafe(32), Browser(secrets.token_hex(3), name, now, now)
                self._keep(codes, browsers | {self._digest(key): own})
                return own, key
            known = browsers.pop(digest, None)
            if known and now - known.last_seen_at > SEEN_EVERY_MS:
                with suppress(OSError):  # a full disk locks nobody out
                    self._keep(codes, browsers | {digest: replace(known, last_seen_at=now)})
            return (known, None) if known else None

    def listed(self) -> tuple[Browser, ...]:
        return tuple(reversed(self._kept.browsers.values()))

    def revoke(self, browser_id: str) -> bool:
        with self._lock:
            browsers = self._kept.browsers
            others = {digest: each for digest, each in browsers.items() if each.id != browser_id}
            self._keep(self._kept.codes, others)
            return len(others) < len(browsers)
