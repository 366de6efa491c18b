"""The named keys. Only digests are stored, keyed with the host's token: changing that voids all.

They are beside the store and not in it, so that restoring a backup cannot undo a revocation.
"""

from __future__ import annotations

import hmac
import logging
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from moorage.events.keys.levels import KEY_PREFIX, KeyLevel
from moorage.ops.protocol import Key
from moorage.storage.folder import write_private
from moorage.storage.store import sync_path

logger = logging.getLogger(__name__)

MAX_KEYS = 100
USED_EVERY_MS = 60_000


class _Kept(msgspec.Struct):
    seal: str  # tells under which token of the host's the digests were made
    keys: dict[str, Key]  # by digest, oldest first


class Keys:
    """`add`, `admit` and `revoke` block, on the disk. A ValueError says what the caller can do."""

    def __init__(self, path: Path, token: str, now_ms: Callable[[], int]) -> None:
        self._path = path
        self._token = token.encode()
        self._now_ms = now_ms
        self._lock = threading.Lock()
        self._keys = self._read()

    def _read(self) -> dict[str, Key]:
        try:
            kept = msgspec.json.decode(self._path.read_bytes(), type=_Kept)
        except FileNotFoundError:
            return {}
        except (OSError, msgspec.DecodeError) as error:
            logger.warning("No key works, since %s cannot be read: %s", self._path, error)
            return {}
        return kept.keys if kept.seal == self._digest("") else {}

    def _digest(self, secret: str) -> str:
        return hmac.new(self._token, secret.encode(), "sha256").hexdigest()

    def _keep(self, keys: dict[str, Key]) -> None:
        write_private(self._path, msgspec.json.encode(_Kept(self._digest(""), keys)))
        self._keys = keys
        sync_path(self._path.parent)  # or a power cut could bring a revoked key back

    def add(self, name: str, level: KeyLevel) -> str:
        """Returns its token."""
        token = KEY_PREFIX + secrets.token_urlsafe(32)
        with self._lock:
            if taken := self._named(name):
                advice = "Choose another name, or revoke that one first."
                raise ValueError(f"There is a key {self._keys[taken].name} already. {advice}")
            if len(self._keys) >= MAX_KEYS:
                raise ValueError(f"A host may have {MAX_KEYS} keys. Revoke one first.")
            self._keep(self._keys | {self._digest(token): Key(name, level, self._now_ms(), None)})
        return token

    def find(self, token: str) -> Key | None:
        return self._keys.get(self._digest(token))

    def admit(self, token: str) -> Key | None:
        """Like `find`, and notes the use."""
        if self.find(token) is None:
            return None
        with self._lock:
            key, now = self.find(token), self._now_ms()
            if key and (key.last_used_at is None or now - key.last_used_at > USED_EVERY_MS):
                with suppress(OSError):  # a full disk locks nobody out
                    self._keep(self._keys | {self._digest(token): replace(key, last_used_at=now)})
            return key

    def listed(self) -> tuple[Key, ...]:
        return tuple(self._keys.values())

    def revoke(self, name: str) -> None:
        with self._lock:
            if (revoked := self._named(name)) is None:
                raise ValueError(f"There is no key {name[:100]!r}. `moorage key ls` lists them.")
            self._keep({digest: key for digest, key in self._keys.items() if digest != revoked})

    def _named(self, name: str) -> str | None:
        """Without case, so that no two keys look alike in a journal."""
        found = (digest for digest, key in self._keys.items() if key.name.lower() == name.lower())
        return next(found, None)
