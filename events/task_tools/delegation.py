"""What passes from one agent to another: a prompt in its envelope."""

from __future__ import annotations

import re
from html import escape

from moorage.events.model.base import Shape
from moorage.events.task_tools.tools import ToolError

ENVELOPE_ALLOWANCE_BYTES = 256

_ENVELOPE = re.compile(
    "<codex_delegation>\n  <source_thread_id>([^<>]*)</source_thread_id>\n"
    "  <input>([^<>]*)</input>\n</codex_delegation>"
)


class Delegated(Shape, frozen=True):
    source_thread_id: str
    input: str


def wrap(source_thread_id: str, prompt: str) -> str:
    source, text = (escape(each, quote=False) for each in (source_thread_id, prompt))
    return (
        f"<codex_delegation>\n  <source_thread_id>{source}</source_thread_id>\n"
        f"  <input>{text}</input>\n</codex_delegation>"
    )


def wrap_within(limit: int, source_thread_id: str, prompt: str) -> str:
    wrapped = wrap(source_thread_id, prompt)
    if len(prompt.encode()) > limit or len(wrapped.encode()) > limit + ENVELOPE_ALLOWANCE_BYTES:
        raise ToolError(f"A prompt may have {limit} bytes (max_prompt_bytes); & < > count more.")
    return wrapped


def unwrap(text: str) -> Delegated | None:
    found = _ENVELOPE.fullmatch(text)
    return Delegated(*map(_unescaped, found.groups())) if found else None


def _unescaped(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
