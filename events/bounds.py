"""Cutting agents' output down to a stated size."""

from __future__ import annotations

import hashlib

import msgspec

from moorage.events.shapes import Bounded

HEAD_BYTES = 16_384


def bounded(text: str) -> Bounded:
    data = text.encode()
    head = data[:HEAD_BYTES].decode(errors="ignore")
    digest = hashlib.sha256(data).hexdigest()
    return Bounded(head, len(data), len(text), digest, len(data) > HEAD_BYTES)


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def bounded_input(value: object) -> object:
    whole = bounded(as_json(value))
    return msgspec.to_builtins(whole) if whole.truncated else value


def clip(text: str, max_chars: int) -> str:
    return text if len(text) <= max_chars else text[: max_chars - 1] + "…"


def one_line(text: str) -> str:
    return " ".join(text.split())
