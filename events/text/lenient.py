"""Decoding JSON from programs that cut strings in the middle of a character."""

from __future__ import annotations

import re

import msgspec

# An escaped backslash and a whole pair are matched only so that they are stepped over.
_ESCAPES = re.compile(
    rb"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)


def decode_leniently(data: bytes) -> object:
    """Bad UTF-8 and lone surrogates become U+FFFD. Any other fault raises ValueError."""
    try:
        return msgspec.json.decode(data)
    except ValueError:
        valid = data.decode(errors="replace").encode()
        return msgspec.json.decode(_ESCAPES.sub(lambda m: rb"\ufffd" if m[1] else m[0], valid))
