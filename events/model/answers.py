"""A final answer that must be JSON, and fit a schema."""

from __future__ import annotations

import re
from typing import Annotated, Literal

import msgspec

from moorage.events.model.base import Shape

MAX_SCHEMA_CHARS = 64 * 1024
MAX_ANSWER_CHARS = 1024 * 1024
MAX_CORRECTIONS = 2

SchemaText = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_SCHEMA_CHARS)]

# Legal in a JSON string, but they would act on a terminal.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class AnswerCheck(Shape, frozen=True):
    """How the latest turn's answer stands against the session's schema."""

    state: Literal["unchecked", "fits", "misfits"]
    reason: str | None = None


def bare_json(answer: str) -> str:
    """Without the code fence that models like to add, and safe to print as it is."""
    text = answer.replace("\r", "\n").strip()
    opening, _, rest = text.partition("\n")
    if opening.strip().lower() in ("```", "```json") and rest.endswith("```"):
        text = rest.removesuffix("```").strip()
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
