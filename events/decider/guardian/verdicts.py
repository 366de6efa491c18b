"""Reading a reviewer's reply. Whatever is not plainly one verdict is none."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Literal

import msgspec

from moorage.events.model.items import Assessment
from moorage.events.text.cutting import clip

MAX_RATIONALE_CHARS = 2000
NO_RATIONALE = "The reviewer gave no reason."


class VerdictError(ValueError):
    pass


class _ConflictError(VerdictError):
    def __init__(self) -> None:
        super().__init__("The reviewer gave two conflicting verdicts.")


class _Verdict(msgspec.Struct):
    outcome: Literal["allow", "deny"]
    risk_level: Literal["low", "medium", "high", "critical"] | None = None
    user_authorization: Literal["unknown", "low", "medium", "high"] | None = None
    rationale: str | None = None


def read(messages: Sequence[str]) -> Assessment:
    """From the messages of one turn. The last decides, unless an earlier one contradicts it."""
    if not messages:
        raise VerdictError("The reviewer said nothing.")
    verdict = _parse(messages[-1])
    if any(_outcome(each) not in (None, verdict.outcome) for each in messages[:-1]):
        raise _ConflictError
    rationale = (verdict.rationale or "").encode(errors="replace").decode().strip()
    return Assessment(
        verdict.outcome,
        verdict.risk_level or ("low" if verdict.outcome == "allow" else "high"),
        verdict.user_authorization or "unknown",
        clip(rationale, MAX_RATIONALE_CHARS) or NO_RATIONALE,
    )


def _outcome(message: str) -> str | None:
    try:
        return _parse(message).outcome
    except _ConflictError:
        raise
    except VerdictError:
        return None


def _parse(message: str) -> _Verdict:
    for text in (message, message[message.find("{") : message.rfind("}") + 1]):
        try:
            value = json.loads(text, object_pairs_hook=_without_conflicts)
        except _ConflictError:
            raise
        except (ValueError, RecursionError):
            continue
        try:
            return msgspec.convert(value, _Verdict)
        except (msgspec.ValidationError, UnicodeError) as error:
            cause = clip(ascii(str(error))[1:-1], 200)
            raise VerdictError(f"The reviewer's reply is no verdict: {cause}.") from error
    raise VerdictError("The reviewer's reply is not one JSON object.")


def _without_conflicts(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """A decoder would let the last of two keys win."""
    members = dict(pairs)
    if any(members[name] != value for name, value in pairs):
        raise _ConflictError
    return members
