"""How a session's work divides into gathering and acting, counted from its journal."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from moorage.events.model.edits import SegmentBegan
from moorage.events.model.items import Item, Message, Status, ToolCall
from moorage.events.model.session import Segment

GATHERING_WORDS = frozenset(
    {"read", "get", "list", "search", "find", "grep", "glob", "fetch", "query", "view"}
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+")


def is_gathering(call: ToolCall) -> bool:
    if call.tool_type in ("commandExecution", "fileChange"):
        return False
    own_name = call.name.rpartition("/")[2]
    return any(word.lower() in GATHERING_WORDS for word in _WORD.findall(own_name))


def segments(starts: Sequence[tuple[int, SegmentBegan]], items: Iterable[Item]) -> list[Segment]:
    """`starts` pairs each segment with the last sequence before it; `items` come in order."""
    if not starts:
        return []
    counts: list[Counter[str]] = [Counter() for _ in starts]
    index = 0
    for item in items:
        while index + 1 < len(starts) and starts[index + 1][0] < item.sequence:
            index += 1
        counts[index].update(_kinds(item))
    return [_segment(start, count) for (_, start), count in zip(starts, counts, strict=True)]


def _kinds(item: Item) -> list[str]:
    match item.body:
        case Message(role="user"):
            return ["prompts"]
        case Status(turn_lifecycle=turn) if turn and turn.state != "running":
            return ["turns"]
        case ToolCall(state=state) as call if state != "running":
            return ["gathering" if is_gathering(call) else "action", state]
    return []


def _segment(start: SegmentBegan, count: Counter[str]) -> Segment:
    calls = count["gathering"] + count["action"]
    return Segment(
        reason=start.reason,
        started_at=start.at,
        prompts=count["prompts"],
        turns=count["turns"],
        tool_calls=calls,
        tool_errors=count["failed"],
        gathering=count["gathering"],
        action=count["action"],
        context_ratio=count["gathering"] / calls if calls else None,
    )
