"""What of an item can be searched for."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.model.items import Approval, Body, Message, Question, Status, ToolCall
from moorage.events.task_tools import delegation
from moorage.events.text.cutting import both_ends


def said_in(body: Body) -> tuple[str, str] | None:
    """Who or what said it, and the text. The host's own prompts would drown out the rest."""
    match body:
        case Message(origin=None | "task"):
            sent = delegation.unwrap(body.text)
            return body.role, sent.input if sent else body.text
        case ToolCall():
            given = body.input
            if body.category == "command" and isinstance(given, dict):
                given = given.get("command", given)
            return "tool", "\n".join([*_values(given), both_ends(body.output)])
        case Approval():
            verdict = body.review and body.review.assessment
            parts = (body.detail, body.reason, verdict and verdict.rationale)
            return "approval", "\n".join(part for part in parts if isinstance(part, str))
        case Question():
            return "question", f"{body.question}\n{body.resolution.selected_option_id or ''}"
        case Status(turn_lifecycle=turn) if turn:
            return ("status", turn.error.message) if turn.error else None
        case Status(provider_frame=None):
            return "status", body.text
    return None


def _values(given: object) -> Iterator[str]:
    if isinstance(given, dict | list | tuple):
        for each in given.values() if isinstance(given, dict) else given:
            yield from _values(each)
    elif given is not None:
        yield str(given)
