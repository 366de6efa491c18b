"""A model server's error, which agents pass on as they got it, in words for a person."""

from __future__ import annotations

import json

MAX_READ_CHARS = 64 * 1024
MAX_NESTING = 3  # a proxy may quote the error of the server behind it


def in_words(text: str, nesting: int = MAX_NESTING) -> str:
    """With the message of any JSON error in the place of that, and what kind it is."""
    if (start := text.find("{")) < 0 or len(text) > MAX_READ_CHARS or not nesting:
        return text
    try:
        given, end = json.JSONDecoder().raw_decode(text, start)
    except (ValueError, RecursionError):
        return text
    error = given.get("error") or given
    error = error if isinstance(error, dict) else {"message": error}
    if not isinstance(said := error.get("message") or error.get("detail"), str):
        return text
    # They also tell whether the fault will pass.
    named = (error.get(name) for name in ("type", "code", "status"))
    kinds = dict.fromkeys(str(each).replace("_", " ").lower() for each in named if each)
    kind = f" ({', '.join(kinds)})" if kinds else ""
    said = in_words(said.encode(errors="replace").decode(), nesting - 1)
    return f"{text[:start]}{said}{kind}{text[end:]}"
