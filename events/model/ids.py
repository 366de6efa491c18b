"""Ids that are derived from others, so that a replay arrives at the same ones."""

from __future__ import annotations

import base64
import hashlib

SHORT_ID_CHARS = 6


def _digest(*parts: str) -> bytes:
    return hashlib.sha256(" ".join(parts).encode()).digest()


def short_id(epoch: str, item_id: str) -> str:
    """What people type to name a prompt. The epoch makes it differ between sessions."""
    return base64.b32encode(_digest(epoch, item_id)).decode().lower()[:SHORT_ID_CHARS]


def session_id(epoch: str, cause: str) -> str:
    """For a session that another makes. It has the form of a UUID."""
    h = _digest(epoch, cause).hex()
    return f"{h[:8]}-{h[8:12]}-8{h[13:16]}-8{h[17:20]}-{h[20:32]}"


def recorded_call_id(call_id: str) -> str:
    return f"host:recorded-{_digest(call_id).hex()[:20]}"


def share(name: str) -> float:
    """From 0 to 1, in the place of a random number."""
    return _digest(name)[0] / 255
