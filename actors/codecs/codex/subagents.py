"""Codex's own sub-agents: threads of the same process, whose turns may outlast their parent's.

Each of their turns is one call in the journal, with its last words as the result.
"""

from __future__ import annotations

from moorage.actors.codecs import calls, charges
from moorage.actors.codecs.codex.spending import read_usage
from moorage.actors.codecs.codex.wire import Call, Subagent, Wire
from moorage.actors.codecs.wire import Json, opaque_id, optional, required
from moorage.events.model import observations as seen
from moorage.events.model.usage import increase

IDLE_KEPT = 256


def _named(wire: Wire, thread_id: object) -> Subagent:
    known = wire.link.subagents
    for idle in [name for name, each in known.items() if not each.is_at_work][:-IDLE_KEPT]:
        del known[idle]
    return known.setdefault(required(thread_id, str), Subagent())


def _report(wire: Wire) -> None:
    at_work = any(each.is_at_work for each in wire.link.subagents.values())
    wire.observe(seen.Background(at_work, at_work))


def on_activity(wire: Wire, item: Json) -> None:
    """It may come before or after the first turn has begun, and that after the parent's end."""
    if item["kind"] == "started":
        subagent = _named(wire, item["agentThreadId"])
        subagent.name = optional(item.get("agentPath"), str) or subagent.name
        subagent.model = charges.name(wire, item.get("model")) or subagent.model
        subagent.is_due = not subagent.has_begun
        _report(wire)


def on_turn_started(wire: Wire, params: Json) -> None:
    thread_id, subagent = params["threadId"], _named(wire, params["threadId"])
    subagent.turn_id = required(params["turn"]["id"], str)
    subagent.has_begun, subagent.is_due = True, False
    _show(wire, thread_id, subagent, None)
    _report(wire)
    if wire.link.stops_subagents:
        _interrupt(wire, thread_id, subagent)


def on_turn_completed(wire: Wire, params: Json) -> None:
    turn = params["turn"]
    said = [each.get("text") for each in turn.get("items") or () if each["type"] == "agentMessage"]
    failure = (optional(turn.get("error"), dict) or {}).get("message")
    words = optional(failure or (said[-1] if said else None), str)
    _end(wire, params["threadId"], calls.Result(turn.get("status") != "completed", words))
    if turn.get("status") == "interrupted":
        listing = Call("terminals", turn["id"], params["threadId"])
        wire.call("thread/backgroundTerminals/list", {"threadId": params["threadId"]}, listing)


def on_closed(wire: Wire, params: Json) -> None:
    _end(wire, params["threadId"], calls.Result(True))


def _end(wire: Wire, thread_id: str, result: calls.Result) -> None:
    if (subagent := wire.link.subagents.get(thread_id)) and subagent.is_at_work:
        if subagent.turn_id:
            _show(wire, thread_id, subagent, result)
        subagent.turn_id, subagent.is_due = None, False
        _report(wire)


def _show(wire: Wire, thread_id: str, subagent: Subagent, result: calls.Result | None) -> None:
    given = {"name": subagent.name or thread_id}
    reading = calls.Reading("other", "subagent", "generic", "Sub-agent", given, given["name"])
    call = calls.begun(wire.redactor, thread_id, reading)
    call = calls.ended(wire.redactor, call, result) if result else call
    wire.observe(seen.ToolSeen(opaque_id(thread_id, subagent.turn_id), None, call, True))


def on_usage(wire: Wire, params: Json) -> None:
    """Its total may start from its parent's, or from an earlier process's."""
    if (subagent := wire.link.subagents.get(params["threadId"])) and subagent.turn_id:
        total, last = (read_usage(params["tokenUsage"][name]) for name in ("total", "last"))
        added = increase(subagent.reported, total) if subagent.reported else last
        subagent.reported = total
        wire.observe(seen.UsageAdded(added, None))


def stop(wire: Wire) -> None:
    """Also those that are only now starting, until the session's next turn."""
    wire.link.stops_subagents = True
    for thread_id, subagent in wire.link.subagents.items():
        if subagent.turn_id:
            _interrupt(wire, thread_id, subagent)


def _interrupt(wire: Wire, thread_id: str, subagent: Subagent) -> None:
    # A second request would get no reply until its next turn ends, and could end that one.
    if subagent.interrupted != subagent.turn_id:
        subagent.interrupted = subagent.turn_id
        wire.call("turn/interrupt", {"threadId": thread_id, "turnId": subagent.turn_id})
