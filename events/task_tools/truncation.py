"""Making a tool's result fit its limit. Answers outlast the detail around them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

from moorage.events.task_tools.tools import MAX_RESULT_BYTES, ToolError
from moorage.events.text.cutting import as_json

Json = dict[str, Any]

_PROSE = ("text", "title", "summary", "message")
_CUT: Json = {"truncated": True}
_OF_A_POLL = ("thread", "cursor", "changed", "latestAssistantMessageId", "latestAssistantMessage")


def fitted(result: Json, answers: Mapping[str, Json | None] | None = None) -> str:
    """`answers` has the last agent message of each turn in it."""
    if _fits(result):
        return as_json(result)
    result = _essentials(result, answers or {})
    if _fits(result):
        return as_json(result)
    lengths = range(MAX_RESULT_BYTES)
    longest = bisect_right(lengths, False, key=lambda n: not _fits(_shortened(result, n))) - 1
    if longest < 0:
        raise ToolError(f"The result cannot be cut to {MAX_RESULT_BYTES:,} bytes. Ask for less.")
    return as_json(_shortened(result, longest))


def _fits(value: object) -> bool:
    return len(as_json(value).encode()) <= MAX_RESULT_BYTES


def _only(fields: Json, *names: str) -> Json:
    return {name: fields[name] for name in names} | _CUT


def _essentials(result: Json, answers: Mapping[str, Json | None]) -> Json:
    less = result | _CUT
    if "turns" in result:
        less["thread"] = _only(result["thread"], "id", "status")
        less["turns"] = [
            _only(turn, "id", "status", "error") | {"items": [answer] if answer else []}
            for turn in result["turns"]
            for answer in [answers.get(turn["id"])]
        ]
    if "polls" in result:
        less["polls"] = [
            _only(poll, *_OF_A_POLL) | {"latestTurn": turn and _only(turn, "id", "status", "error")}
            for poll in result["polls"]
            for turn in [poll["latestTurn"]]
        ]
    if "threads" in result:
        kept = ("id", "kind", "title", "summary", "status")
        less["threads"] = [_only(entry, *kept) for entry in result["threads"]]
    return less


def _shortened(value: Any, length: int) -> Any:
    if isinstance(value, list):
        return [_shortened(each, length) for each in value]
    if not isinstance(value, dict):
        return value
    long = [k for k in _PROSE if isinstance(value.get(k), str) and len(value[k]) > length]
    inner = {name: _shortened(each, length) for name, each in value.items()}
    return inner | {name: value[name][:length] for name in long} | (_CUT if long else {})
