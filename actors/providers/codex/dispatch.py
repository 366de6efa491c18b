"""One step of the Codex codec: routing effects and frames to their handlers."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial

import msgspec

from moorage.actors.providers.codec import CodecInput, Oversized, Step, Surroundings
from moorage.actors.providers.codex import items, opening, requests, turns
from moorage.actors.providers.codex.wire import Call, Json, Link, Wire, optional, required
from moorage.events import effects
from moorage.events import observations as seen
from moorage.events.lenient import decode_leniently

_LINK = msgspec.json.Decoder(Link)
DELTA_NAME_WITHIN_BYTES = 128
_DELTA = re.compile(rb'^\{(?:"\w+": ?"?[\w.]*"?, ?)*"method": ?"([\w/]*[dD]elta)"')
_LEADING_ID = re.compile(
    rb'\{(?:"(?:method|jsonrpc)": ?"[^"]*", ?)*"id": ?(\d{1,18}|"[\w-]{1,64}")'
)
# What reading a frame of an unexpected shape can raise.
_MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, RecursionError)

_REPLIES: dict[str, Callable[[Wire, Call, Json | None, Json], None]] = {
    "open": opening.on_reply,
    "start": turns.on_delivery_reply,
    "steer": turns.on_delivery_reply,
    "history": turns.on_history,
    "status": turns.on_status,
    "latest": turns.on_latest_turn,
    "terminals": turns.on_terminals,
    "compact": turns.on_compact_reply,
}
# A sub-agent's tool calls and approvals concern the user too. Nothing else of it does.
_FROM_ANY_THREAD: dict[str, Callable[[Wire, Json], None]] = {
    "item/started": items.on_started,
    "item/completed": items.on_completed,
    "item/commandExecution/outputDelta": items.on_output,
    "serverRequest/resolved": requests.on_resolved,
}
_FROM_OWN_THREAD: dict[str, Callable[[Wire, Json], None]] = {
    "item/agentMessage/delta": partial(items.on_text, item_type="agentMessage"),
    "item/reasoning/summaryTextDelta": partial(items.on_text, item_type="reasoning"),
    "turn/started": turns.on_started,
    "turn/completed": turns.on_completed,
    "thread/status/changed": turns.on_status_changed,
    "thread/tokenUsage/updated": turns.on_usage,
    "thread/compacted": partial(items.on_compacted, form="notice"),
    "error": turns.on_error,
    "warning": turns.on_warning,
}


def delta_name(line: bytes) -> str | None:
    found = _DELTA.search(line, 0, DELTA_NAME_WITHIN_BYTES)
    return found[1].decode() if found else None


def step(link: bytes | None, inputs: Sequence[CodecInput], around: Surroundings) -> Step:
    wire = Wire(_LINK.decode(link) if link else Link(), around)
    for given in inputs:
        if isinstance(given, bytes):
            _on_line(wire, given)
        elif isinstance(given, Oversized):
            marker = f"A frame of {given.size} bytes was dropped."
            _on_unreadable(wire, given.head, "oversized frame", marker)
        else:
            _on_effect(wire, given)
    return Step(msgspec.json.encode(wire.link), wire.observations, wire.frames)


def _on_effect(wire: Wire, effect: effects.AgentEffect) -> None:
    match effect:
        case effects.Open():
            opening.begin(wire, effect)
        case effects.Deliver():
            turns.deliver(wire, effect)
        case effects.LookUp():
            turns.look_up(wire, effect)
        case effects.Answer():
            requests.answer(wire, effect)
        case effects.Interrupt():
            wire.call_thread("turn/interrupt", {"turnId": effect.turn_id})
        case effects.ReadStatus():
            turns.read_status(wire, effect)
        case effects.Compact():
            wire.call_thread("thread/compact/start", {}, Call("compact"))


def _on_line(wire: Wire, line: bytes) -> None:
    frame = None
    try:
        frame = required(decode_leniently(line), dict)
        _on_frame(wire, frame)
    except _MALFORMED:
        head = line if frame is None else _head_of(frame)
        _on_unreadable(wire, head, "unreadable frame", line.decode(errors="replace"))


def _head_of(frame: Json) -> bytes:
    own = {name: frame[name] for name in ("method", "id") if isinstance(frame.get(name), str | int)}
    return msgspec.json.encode(own)


def _on_frame(wire: Wire, frame: Json) -> None:
    if "method" not in frame:
        if call := wire.link.calls.get(frame["id"]):
            result = None if "error" in frame else required(frame["result"], dict)
            _REPLIES[call.kind](wire, call, result, optional(frame.get("error"), dict) or {})
            del wire.link.calls[frame["id"]]
        return
    method, params = frame["method"], frame.get("params") or {}
    if isinstance(frame.get("id"), int | str):
        requests.on_request(wire, frame["id"], method, params)
    elif (handler := _FROM_ANY_THREAD.get(method)) or (
        (handler := _FROM_OWN_THREAD.get(method)) and not wire.is_foreign(params)
    ):
        handler(wire, params)


def _on_unreadable(wire: Wire, head: bytes, kind: str, shown: str) -> None:
    """Records the frame, and leaves neither side waiting for it."""
    if wire.link.cwd is not None:  # before that, it is a wrapper script's chatter
        wire.observe(seen.Noted(None, wire.link.turn_id, items.unmodelled(wire, kind, shown)))
    if not (found := _LEADING_ID.match(head)):
        return
    frame_id = msgspec.json.decode(found.group(1))
    if b'"method"' in head[: found.end() + len(', "method"')]:
        requests.refuse(wire, frame_id, requests.INVALID_PARAMS, f"Moorage got an {kind}.")
    # An unread reply to a delivery is no refusal. The deadline and the history settle that.
    elif (call := wire.link.calls.pop(frame_id, None)) and call.kind not in ("start", "steer"):
        _REPLIES[call.kind](wire, call, None, {"message": f"its reply was an {kind}"})
