"""One step of the Claude Code codec: routing effects and frames to their handlers."""

from __future__ import annotations

import re
from collections.abc import Callable

from moorage.actors.codecs.claude import delivery, handshake, output, requests, turns
from moorage.actors.codecs.claude.wire import Control, Link, Wire
from moorage.actors.codecs.claude_usage import on_rate_limit
from moorage.actors.codecs.dispatcher import Dispatcher
from moorage.actors.codecs.wire import Json, optional
from moorage.events.model import effects

NAME_WITHIN_BYTES = 160
# The settings hold the user's own variables, so that reply is not kept either.
_COUNTED = re.compile(rb'"(content_block_delta|thinking_tokens)"|"request_id":"(get_settings)-')
_REQUEST_ID = re.compile(rb'\{(?:"type": ?"control_request", ?)?"request_id": ?"([\w-]{1,64})"')

_FRAMES: dict[str, Callable[[Wire, Json], None]] = {
    "stream_event": output.on_stream_event,
    "assistant": output.on_assistant,
    "user": output.on_tool_results,
    "command_lifecycle": delivery.on_lifecycle,
    "result": turns.on_result,
    "system": turns.on_system,
    "rate_limit_event": lambda wire, frame: on_rate_limit(wire, frame["rate_limit_info"]),
    "control_request": requests.on_request,
    "control_cancel_request": lambda wire, frame: wire.withdraw(frame["request_id"]),
}


def delta_name(line: bytes) -> str | None:
    found = _COUNTED.search(line, 0, NAME_WITHIN_BYTES)
    return (found[1] or found[2]).decode() if found else None


class Claude(Dispatcher[Wire]):
    def on_effect(self, wire: Wire, effect: effects.AgentEffect) -> None:
        match effect:
            case effects.Open() if wire.link.ready:
                delivery.run_command(wire, "clear", effect.id)
            case effects.Open():
                handshake.begin(wire, effect)
            case effects.Deliver():
                delivery.deliver(wire, effect)
            case effects.LookUp():
                wire.link.lookup = effect
                delivery.look_up(wire)
            case effects.Answer():
                requests.answer(wire, effect)
            case effects.Interrupt(turn_id=turn_id) if turn_id == wire.link.turn_id:
                turns.interrupt(wire)
            case effects.StopSubagents():
                for task_id in wire.link.subagents:
                    wire.control("stop_task", {"task_id": task_id})
            case effects.ReadStatus():
                wire.control("ping", {}, Control("ping", effect))  # any reply will do
            case effects.Compact():
                delivery.run_command(wire, "compact", effect.id)

    def on_frame(self, wire: Wire, frame: Json) -> None:
        if frame["type"] == "control_response":
            self._on_reply(wire, frame["response"])
        elif handler := _FRAMES.get(frame["type"]):
            handler(wire, frame)

    def _on_reply(self, wire: Wire, reply: Json) -> None:
        if (control := wire.link.controls.pop(reply["request_id"], None)) is None:
            return
        error = wire.reason(reply.get("error")) if reply["subtype"] != "success" else None
        if control.read:
            wire.report_status(control.read)
        elif control.kind in ("initialize", "settings"):
            handshake.on_reply(wire, control, optional(reply.get("response"), dict) or {}, error)
        else:
            delivery.on_option_set(wire, control, error)

    def on_unreadable(self, wire: Wire, head: bytes, kind: str, shown: str) -> None:
        wire.note(wire.unmodelled(kind, shown))
        if found := _REQUEST_ID.match(head):
            requests.refuse_unread(wire, found[1].decode(), f"Moorage got an {kind}.")


step = Claude(Wire, Link).step
