"""Sessions, turns and items as the task tools show them to an agent."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from moorage.events.model.items import (
    Block,
    Bounded,
    ImageBlock,
    Item,
    Message,
    SkillBlock,
    Status,
    TextBlock,
    ToolCall,
    Turn,
)
from moorage.events.model.landing import Landing
from moorage.events.model.session import Session, SessionStatus
from moorage.events.task_tools import delegation, tools
from moorage.events.text.cutting import as_json, clip

Json = dict[str, Any]

ITEMS_PER_TURN = 20
TEXT_CHARS = 2000
SUMMARY_CHARS = 300

_DELEGATING_TOOLS = ("create_thread", "send_message_to_thread")
_DELEGATING_NAMESPACES = (tools.NAMESPACE, "codex_tui", "codex_app")
_REVIEW_MODES = ("enteredReviewMode", "exitedReviewMode")
_NAMED_CALLS = ("mcpToolCall", "dynamicToolCall")
_CALLS = (*_NAMED_CALLS, "commandExecution", "fileChange", "webSearch", "sleep", "imageGeneration")


class Recounted(NamedTuple):
    """A turn with its last items that can be shown, oldest first, and its last answer."""

    turn: Turn
    items: list[Item]
    answer: Item | None = None
    call: Item | None = None


class Mark(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """A poll's cursor."""

    updated_at: int
    status: SessionStatus
    turn_id: str | None
    turn_status: str | None
    latest_item_id: str | None


def landing_view(landing: Landing | None) -> Json:
    """Whatever has stopped it is for the parent to mend, and so it is told of no person."""
    if landing is None or landing.state not in ("working", "landed", "unchanged"):
        return {"state": "notLanded", "reason": landing and landing.reason}
    return {"state": landing.state, "commit": landing.commit, "check": landing.check}


def entry(session: Session) -> Json:
    return {
        "id": session.session_id,
        "kind": session.provider,
        "title": _text(session.title),
        "summary": clip(session.preview, SUMMARY_CHARS),
        "status": session.status.type,
        "cwd": session.cwd,
        "updatedAt": session.updated_at,
    }


def heading(session: Session) -> Json:
    shown = {name: value for name, value in entry(session).items() if name != "summary"}
    status = msgspec.to_builtins(session.status)
    return shown | {"preview": session.preview, "status": status, "createdAt": session.created_at}


def turn_status(turn: Turn) -> str:
    by_state = {"running": "inProgress", "completed": "completed"}
    return by_state.get(turn.state, "failed" if turn.outcome == "failure" else "interrupted")


def _turn(turn: Turn) -> Json:
    start, end = turn.started_at, turn.completed_at
    return {
        "id": turn.turn_id,
        "status": turn_status(turn),
        "error": {"message": turn.error.message} if turn.error else None,
        "startedAt": start,
        "completedAt": end,
        "durationMs": None if start is None or end is None else max(0, end - start),
    }


def turn_view(recounted: Recounted, output_chars: int | None) -> Json:
    """With `output_chars`, its items have their outputs."""
    items = [item_view(item, output_chars) for item in recounted.items]
    return _turn(recounted.turn) | {"items": items}


def mark(session: Session, latest: Recounted | None) -> str:
    turn_id, status = (latest.turn.turn_id, turn_status(latest.turn)) if latest else (None, None)
    item_id = latest.items[-1].item_id if latest and latest.items else None
    return as_json(Mark(session.updated_at, session.status, turn_id, status, item_id))


def poll(session: Session, latest: Recounted | None, after: str | None) -> Json:
    cursor, answer, call = mark(session, latest), latest and latest.answer, latest and latest.call
    changed, message, marker = cursor != after, None, None
    if changed and answer and isinstance(answer.body, Message):
        said = {"text": answer.body.text, "phase": answer.body.phase}
        message = {"id": answer.item_id, "turnId": answer.turn_id} | said
    if changed and call and (view := item_view(call, None)):
        assert isinstance(call.body, ToolCall)
        marker = {"id": call.item_id, "turnId": call.turn_id, "type": view["type"]}
        marker |= {"name": view.get("tool", view["type"]), "status": _state(call.body)}
    return {
        "schemaVersion": 1,
        "thread": {"id": session.session_id, "status": msgspec.to_builtins(session.status)},
        "cursor": cursor,
        "revision": session.updated_at,
        "changed": changed,
        "latestTurn": _turn(latest.turn) if latest else None,
        "latestAssistantMessageId": answer.item_id if answer else None,
        "latestAssistantMessage": message,
        "latestToolMarkerId": call.item_id if call else None,
        "latestToolMarker": marker,
    }


def may_wake(session: Session) -> bool:
    """Input that waits for delivery counts as running."""
    is_running = session.status.type == "active" or session.pending_input > 0
    return bool(session.status.active_flags) or not is_running


def wake(session: Session, polled: Json) -> Json | None:
    if not may_wake(session):
        return None
    turn, status, named = polled["latestTurn"], session.status, {"threadId": session.session_id}
    has_ended = turn is not None and turn["status"] != "inProgress"
    if status.type in ("idle", "notLoaded") and has_ended and polled["changed"]:
        return named | {"reason": "turnCompleted", "turnId": turn["id"]}
    if status.active_flags:
        return named | {"reason": "actionableStatus"}
    return named | {"reason": "inactiveStatus"} if status.type != "idle" or not turn else None


def item_view(item: Item, output_chars: int | None) -> Json | None:
    """None for prompts, warnings and the like."""
    fields: Json | None
    match body := item.body:
        case Message():
            fields = _message(body, output_chars)
        case ToolCall():
            fields = _call(body, output_chars)
        case Status():
            fields = _status(body, output_chars)
        case _:
            fields = None
    return fields and {"type": fields["type"], "id": item.item_id} | fields


def _text(text: object) -> str | None:
    return clip(text, TEXT_CHARS) if isinstance(text, str) else None


def _output(text: str | Bounded, max_chars: int) -> Json:
    head, length = (text, len(text)) if isinstance(text, str) else (text.head, text.char_length)
    shown = head[:max_chars]
    cut = {"truncated": True, "originalChars": length} if len(shown) < length else {}
    return {"text": shown, "truncated": False} | cut


def _outputs(name: str, text: object, max_chars: int | None) -> Json:
    if max_chars is None or not isinstance(text, str | Bounded):
        return {}
    return {name: _output(text, max_chars)}


def _delegated(text: object) -> Json:
    if (sent := delegation.unwrap(text) if isinstance(text, str) else None) is None:
        return {}
    return {
        "codexDelegation": {"sourceThreadId": sent.source_thread_id, "input": _text(sent.input)}
    }


def _message(body: Message, chars: int | None) -> Json:
    if body.delegation:
        return _call_output(body.delegation.tool, tools.NAMESPACE, body.text, chars)
    if body.role == "user":
        return {"type": "userMessage", "content": list(map(_block, body.blocks))}
    if body.role == "assistant":
        return {"type": "agentMessage", "text": body.text, "phase": body.phase}
    summary = {"type": "reasoning", "summary": [_text(body.text)] if body.text else []}
    if chars is None:
        return summary
    return summary | {"content": [_output(each, chars) for each in body.raw_reasoning or ()]}


def _block(block: Block) -> Json:
    if isinstance(block, TextBlock):
        return {"type": "text", "text": _text(block.text)} | _delegated(block.text)
    if isinstance(block, ImageBlock):
        url = block.url or ""
        url = url.partition(",")[0] + ",…" if url.startswith("data:") else url
        return (
            {"type": "localImage", "path": block.path}
            if block.path
            else {"type": "image", "url": _text(url)}
        )
    kind = "skill" if isinstance(block, SkillBlock) else "mention"
    return {"type": kind, "name": block.name, "path": block.path}


def _call_output(name: object, namespace: object, output: object, chars: int | None) -> Json:
    shown = {"type": "functionCallOutput", "name": name, "namespace": namespace}
    is_delegation = name in _DELEGATING_TOOLS and namespace in _DELEGATING_NAMESPACES
    return shown | (_delegated(output) if is_delegation else {}) | _outputs("output", output, chars)


def _state(call: ToolCall) -> str:
    return "inProgress" if call.state == "running" else call.state


def _call(call: ToolCall, chars: int | None) -> Json:
    given = call.input if isinstance(call.input, dict) else {}
    kind = call.tool_type if call.tool_type in _CALLS else "dynamicToolCall"
    ended = {"status": _state(call), "durationMs": call.duration_ms}
    owner, _, tool = call.name.rpartition("/") if call.category == "mcp" else ("", "", call.name)
    match kind:
        case "commandExecution":
            command = _text(given.get("command") or given.get("cmd") or call.summary.body)
            fields = {"command": command, "cwd": given.get("cwd"), "exitCode": call.exit_code}
            fields |= ended | _outputs("output", call.output, chars)
        case "fileChange":
            changes = given.get("changes") or [{"path": path} for path in call.summary.paths or ()]
            fields = {"status": _state(call), "changes": [_change(c, chars) for c in changes]}
        case "mcpToolCall":
            fields = {"server": owner or None, "tool": tool, "arguments": call.input} | ended
        case "webSearch":
            fields = {"query": _text(given.get("query")), "action": given.get("action")}
        case "sleep":
            fields = {"durationMs": given.get("durationMs", call.duration_ms)}
        case "imageGeneration":
            fields = _image(call, given, chars)
        case _:
            success = None if call.state == "running" else call.state == "completed"
            fields = {"namespace": owner or None, "tool": tool, "arguments": call.input}
            fields |= ended | {"success": success}
    return {"type": kind} | fields


def _change(change: Json, chars: int | None) -> Json:
    shown = {"path": change.get("path"), "kind": {"type": change.get("kind")}}
    return shown | _outputs("diff", change.get("diff") or "", chars)


def _image(call: ToolCall, given: Json, chars: int | None) -> Json:
    prompt, file_id = _text(given.get("revisedPrompt")), given.get("fileId")
    shown = {"status": _state(call), "revisedPrompt": prompt, "savedPath": given.get("savedPath")}
    if file_id and chars is not None:
        return shown | {"fileId": file_id}
    return shown | _outputs("result", call.output, chars)


def _status(body: Status, chars: int | None) -> Json | None:
    if body.context_reset and body.context_reset.kind == "compact":
        return {"type": "contextCompaction"}
    if (frame := body.provider_frame) is None:
        return None
    kind, given = frame.kind[:1].lower() + frame.kind[1:], {}
    with suppress(msgspec.DecodeError):
        given = msgspec.json.decode(frame.payload.head, type=Json)
    if kind == "functionCallOutput":
        return _call_output(given.get("name"), given.get("namespace"), given.get("output"), chars)
    if kind in _REVIEW_MODES:
        return {"type": kind, "review": _text(given.get("review"))}
    return {"type": kind, "text": _text(given.get("text"))} if kind == "plan" else None


def answers_of(turns: Sequence[Recounted]) -> dict[str, Json | None]:
    """By turn: what outlasts the rest of it in a result that is too large."""
    return {each.turn.turn_id: item_view(each.answer, None) for each in turns if each.answer}
