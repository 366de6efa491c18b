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

from moorage.events.keys.levels import KeyLevel
from moorage.ops.protocol import Browser
from moorage.storage.folder import write_private

CODE_LIFE_MS = 10 * 60 * 1000
MAX_CODES, MAX_BROWSERS = 16, 100
SEEN_EVERY_MS = 60_000


class _Kept(msgspec.Struct):
    """All go by a digest, and from the least to the most recently used."""

    codes: dict[str, int] = {}  # until when
    browsers: dict[str, Browser] = {}
    levels: dict[str, KeyLevel] = {}  # of the codes that have one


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

    def _keep(
        self,
        codes: dict[str, int],
        browsers: dict[str, Browser],
        new_levels: dict[str, KeyLevel] | None = None,
    ) -> None:
        good = [(code, until) for code, until in codes.items() if until > self._now_ms()]
        kept = _Kept(dict(good[-MAX_CODES:]), dict(list(browsers.items())[-MAX_BROWSERS:]))
        levels = self._kept.levels | (new_levels or {})
        kept.levels = {code: level for code, level in levels.items() if code in kept.codes}
        write_private(self._path, msgspec.json.encode(kept))
        self._kept = kept

    def invite(self, level: KeyLevel | None = None) -> tuple[str, int]:
        code, until = secrets.token_urlsafe(16), self._now_ms() + CODE_LIFE_MS
        digest = self._digest(code)
        with self._lock:
            codes = self._kept.codes | {digest: until}
            self._keep(codes, self._kept.browsers, {digest: level} if level else None)
        return code, until

    def admit(self, secret: str, name: str) -> tuple[Browser, str | None] | None:
        """The browser and, if `secret` was a code, its new key."""
        digest, now = self._digest(secret), self._now_ms()
        with self._lock:
            codes, browsers = dict(self._kept.codes), dict(self._kept.browsers)
            if codes.pop(digest, 0) > now:
                key, level = secrets.token_urlsafe(32), self._kept.levels.get(digest)
                own = Browser(secrets.token_hex(3), name, now, now, level)
                self._keep(codes, browsers | {self._digest(key): own})
                return own, key
            known = browsers.pop(digest, None)
            if known and now - known.last_seen_at > SEEN_EVERY_MS:
                with suppress(OSError):  # a full disk locks nobody out
                    self._keep(codes, browsers | {digest: replace(known, last_seen_at=now)})
            return (known, None) if known else None

    def listed(self) -> tuple[Browser, ...]:
        return tuple(reversed(self._kept.browsers.values()))

    def revoke(self, browser_id: str) -> None:
        with self._lock:
            browsers = self._kept.browsers
            others = {digest: each for digest, each in browsers.items() if each.id != browser_id}
            if len(others) == len(browsers):
                raise ValueError("No such browser is signed in.")
            self._keep(self._kept.codes, others)
