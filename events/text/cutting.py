"""Cutting agents' output down to a stated size."""

from __future__ import annotations

import hashlib
import re

import msgspec

from moorage.events.model.items import Bounded

HEAD_BYTES, TAIL_BYTES = 16_384, 4096
MAX_OUTPUT_BYTES = 4 * 2**20  # beyond that, its middle is lost

# What a model could take for the end of a line, or for a tag of its agent's.
_COULD_POSE = re.compile("[\x85\u2028\u2029]|<(?=[A-Za-z/|_])")


def bounded(text: str) -> Bounded:
    data = text.encode()
    head = data[:HEAD_BYTES].decode(errors="ignore")
    digest = hashlib.sha256(data).hexdigest()
    return Bounded(head, len(data), len(text), digest, len(data) > HEAD_BYTES)


def bounded_output(text: str, *, whole: bool) -> Bounded:
    """With its end, where a run says how it went. With `whole`, for the log, the rest too."""
    start = bounded(text)
    if not start.truncated:
        return start
    rest = text[len(start.head) :]
    tail = rest[-TAIL_BYTES:].encode()[-TAIL_BYTES:].decode(errors="ignore")
    between = cut(rest.removesuffix(tail), MAX_OUTPUT_BYTES - HEAD_BYTES - TAIL_BYTES) * whole
    return msgspec.structs.replace(start, tail=tail, between=between)


def bytes_left_out(output: Bounded) -> int:
    return output.byte_length - len(output.head.encode()) - len(output.tail.encode())


def both_ends(output: Bounded | None) -> str:
    if output is None:
        return ""
    left_out = bytes_left_out(output) if output.truncated else 0
    gap = f"\n[… {left_out:,} bytes left out …]\n" if left_out > 0 else ""
    return f"{output.head}{gap}{output.tail}"


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def quoted(value: object) -> str:
    """As JSON that stays on one line and opens no tag, for others' text inside a prompt."""
    return _COULD_POSE.sub(lambda found: f"\\u{ord(found[0]):04x}", as_json(value))


def bounded_input(value: object) -> object:
    whole = bounded(as_json(value))
    return msgspec.to_builtins(whole) if whole.truncated else value


def clip(text: str, max_chars: int) -> str:
    return text if len(text) <= max_chars else text[: max_chars - 1] + "…"


def cut(text: str, max_bytes: int) -> str:
    """Keeps both ends, and says how much is missing between them."""
    data, half = text.encode(), max(0, max_bytes) // 2
    if len(data) <= max_bytes:
        return text
    start, end = (part.decode(errors="ignore") for part in (data[:half], data[len(data) - half :]))
    return f"{start}[… {len(data) - 2 * half} bytes cut …]{end}"


def one_line(text: str) -> str:
    return " ".join(text.split())
