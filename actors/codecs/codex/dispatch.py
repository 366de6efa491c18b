"""One step of the Codex codec: routing effects and frames to their handlers."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from moorage.actors.codecs import jsonrpc, todos
from moorage.actors.codecs.codex import (
    handshake,
    items,
    reasons,
    rebinding,
    requests,
    skills,
    spending,
    subagents,
    turns,
    unreported,
)
from moorage.actors.codecs.codex.wire import Call, Link, Wire
from moorage.actors.codecs.dispatcher import Dispatcher
from moorage.actors.codecs.wire import Json, count, optional, required
from moorage.events.model import effects
from moorage.events.model import observations as seen

DELTA_NAME_WITHIN_BYTES = 128
_DELTA = re.compile(rb'^\{(?:"\w+": ?"?[\w.]*"?, ?)*"method": ?"([\w/]*[dD]elta)"')
# Nor are these kept: the settings hold the user's own variables, and a hook's words are JSON within
# JSON, where a secret is hard to see.
_PRIVATE = re.compile(rb'\{(?:"id": ?\d+, ?"result": ?\{|"method": ?)"(config|hook/\w+)"')

_REPLIES: dict[str, Callable[[Wire, Call, Json | None, Json], None]] = {
    "open": handshake.on_reply,
    "start": turns.on_delivery_reply,
    "steer": turns.on_delivery_reply,
    "history": turns.on_history,
    "status": turns.on_status,
    "latest": turns.on_latest_turn,
    "terminals": turns.on_terminals,
    "rebind": rebinding.on_reply,
    "output": turns.on_output_reply,
    "compact": turns.on_compact_reply,
    "skills": skills.on_listed,
}


def _on_subagents_usage(wire: Wire, params: Json) -> None:
    unreported.flush(wire, params)
    spending.on_usage(wire, params)
    subagents.on_usage(wire, params)


def _on_subagents_end(wire: Wire, params: Json) -> None:
    unreported.flush(wire, params)
    spending.read_compaction(wire, params, is_last_try=True)
    subagents.on_turn_completed(wire, params)


# A sub-agent's tool calls and approvals concern the user too, but not its talk.
_FROM_ANY_THREAD: dict[str, Callable[[Wire, Json], None]] = {
    "item/started": items.on_started,
    "item/completed": items.on_completed,
    "item/commandExecution/outputDelta": items.on_output,
    "item/commandExecution/terminalInteraction": unreported.on_typed,
    "serverRequest/resolved": requests.on_resolved,
    "hook/completed": reasons.on_hook,
    "mcpServer/startupStatus/updated": reasons.on_server_status,
    "model/rerouted": reasons.on_rerouted,
}
_FROM_A_SUBAGENT: dict[str, Callable[[Wire, Json], None]] = {
    "turn/started": subagents.on_turn_started,
    "turn/completed": _on_subagents_end,
    "thread/tokenUsage/updated": _on_subagents_usage,
    "thread/closed": subagents.on_closed,
}
_FROM_OWN_THREAD: dict[str, Callable[[Wire, Json], None]] = {
    "item/agentMessage/delta": partial(items.on_text, item_type="agentMessage"),
    "item/reasoning/summaryTextDelta": partial(items.on_text, item_type="reasoning"),
    "turn/started": turns.on_started,
    "turn/completed": turns.on_completed,
    "thread/status/changed": turns.on_status_changed,
    "thread/tokenUsage/updated": turns.on_usage,
    "thread/settings/updated": spending.on_settings,
    "thread/compacted": partial(items.on_compacted, form="notice"),
    "account/rateLimits/updated": spending.on_rate_limits,
    "turn/plan/updated": lambda wire, params: todos.listed(wire, params["plan"], "step"),
    "skills/changed": lambda wire, params: skills.ask(wire),
    "error": reasons.on_error,
    "warning": reasons.on_warning,
}


def delta_name(line: bytes) -> str | None:
    found = _DELTA.search(line, 0, DELTA_NAME_WITHIN_BYTES) or _PRIVATE.match(line)
    return found[1].decode() if found else None


class Codex(Dispatcher[Wire]):
    def on_effect(self, wire: Wire, effect: effects.AgentEffect) -> None:
        match effect:
            case effects.Open():
                handshake.begin(wire, effect)
            case effects.Deliver():
                turns.deliver(wire, effect)
            case effects.LookUp():
                turns.look_up(wire, effect)
            case effects.Answer():
                requests.answer(wire, effect)
            case effects.Interrupt():
                turns.interrupt(wire, effect.turn_id)
            case effects.StopSubagents():
                subagents.stop(wire)
            case effects.ReadStatus():
                turns.read_status(wire, effect)
            case effects.Rebind():
                rebinding.begin(wire, effect)
            case effects.Reply():
                requests.reply(wire, effect)
            case effects.Compact():
                wire.call_thread("thread/compact/start", {}, Call("compact"))

    def on_frame(self, wire: Wire, frame: Json) -> None:
        if "method" not in frame:
            if call := wire.link.calls.get(frame["id"]):
                result = None if "error" in frame else required(frame["result"], dict)
                _REPLIES[call.kind](wire, call, result, optional(frame.get("error"), dict) or {})
                del wire.link.calls[frame["id"]]
            return
        method, params = frame["method"], frame.get("params") or {}
        if isinstance(frame.get("id"), int | str):
            requests.on_request(wire, frame["id"], method, params)
            return
        own = _FROM_A_SUBAGENT if wire.is_foreign(params) else _FROM_OWN_THREAD
        if handler := _FROM_ANY_THREAD.get(method) or own.get(method):
            handler(wire, params)

    def on_unreadable(self, wire: Wire, head: bytes, kind: str, shown: str) -> None:
        if wire.link.cwd is not None:  # before that, it is a wrapper script's chatter
            wire.observe(seen.Noted(None, wire.link.turn_id, wire.unmodelled(kind, shown)))
        frame_id, is_request = jsonrpc.identify(head)
        if frame_id is None:
            return
        if is_request:
            requests.refuse(wire, frame_id, jsonrpc.INVALID_PARAMS, f"Moorage got an {kind}.")
        # An unread reply to a delivery is no refusal. The deadline and the history settle that.
        elif (call := wire.link.calls.pop(count(frame_id), None)) and call.kind not in (
            "start",
            "steer",
            "output",
        ):
            _REPLIES[call.kind](wire, call, None, {"message": f"its reply was an {kind}"})


step = Codex(Wire, Link).step
