"""One step of the ACP codec: routing effects and frames to their handlers."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from moorage.actors import bridge
from moorage.actors.codecs import jsonrpc
from moorage.actors.codecs.acp import (
    handshake,
    joining,
    modes,
    prompts,
    requests,
    spending,
    unreported,
    updates,
)
from moorage.actors.codecs.acp.wire import Call, Link, Wire
from moorage.actors.codecs.codec import CodecInput, Step
from moorage.actors.codecs.dispatcher import Dispatcher
from moorage.actors.codecs.surroundings import Surroundings
from moorage.actors.codecs.wire import Json, count, optional
from moorage.events.model import effects

NAME_WITHIN_BYTES = 512
_GROWS = re.compile(rb'"sessionUpdate": ?"(\w+_chunk|tool_call_update(?=.*"in_progress"))"')


def _on_ping(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    if call.read:
        wire.report_status(call.read)


_REPLIES: dict[str, Callable[[Wire, Call, Json | None, Json], None]] = {
    "open": handshake.on_reply,
    "opening mode": handshake.on_mode_set,
    "mode": modes.on_reply,
    "option": prompts.on_option_set,
    "prompt": prompts.on_reply,
    "compact": prompts.on_compact_reply,
    "ping": _on_ping,
}


def delta_name(line: bytes) -> str | None:
    found = _GROWS.search(line, 0, NAME_WITHIN_BYTES)
    return found[1].decode() if found else None


class Acp(Dispatcher[Wire]):
    def step(self, link: bytes | None, inputs: Sequence[CodecInput], around: Surroundings) -> Step:
        return super().step(link, joining.joined(inputs), around)

    def on_effect(self, wire: Wire, effect: effects.AgentEffect) -> None:
        match effect:
            case effects.Open():
                handshake.begin(wire, effect)
            case effects.Deliver():
                prompts.deliver(wire, effect)
            case effects.LookUp():
                prompts.look_up(wire, effect)
            case effects.Answer():
                requests.answer(wire, effect)
            case effects.Interrupt(turn_id=turn_id) if turn_id == wire.link.turn_id:
                requests.stop_turn(wire)
            case effects.StopSubagents():
                requests.stop_sub_agents(wire)
            case effects.ReadStatus():
                wire.call("_moorage/ping", {}, Call("ping", read=effect))  # any reply will do
            case effects.Compact():
                prompts.compact(wire)

    def on_bridged(self, wire: Wire, frame: Json) -> None:
        if told := (frame.get("call") or {}).get(bridge.HOOK):
            unreported.on_hook(wire, told)
        else:
            super().on_bridged(wire, frame)

    def on_frame(self, wire: Wire, frame: Json) -> None:
        if "method" not in frame:
            if call := wire.link.calls.get(frame["id"]):
                error = frame.get("error")
                result = None if error else optional(frame.get("result"), dict) or {}
                _REPLIES[call.kind](wire, call, result, optional(error, dict) or {})
                del wire.link.calls[frame["id"]]
        elif isinstance(frame.get("id"), int | str):
            requests.on_request(wire, frame["id"], frame["method"], frame.get("params") or {})
        elif frame["method"] == "session/update":
            updates.on_update(wire, frame["params"])
            requests.ask_those_now_known(wire)
        elif frame["method"] == "_claude/sdkMessage":
            spending.on_claudes_message(wire, frame["params"])
        elif frame["method"] == "_auth/status_update":
            spending.on_login(wire, frame["params"])

    def on_unreadable(self, wire: Wire, head: bytes, kind: str, shown: str) -> None:
        wire.note(wire.unmodelled(kind, shown))
        frame_id, is_request = jsonrpc.identify(head)
        if frame_id is not None and is_request:
            wire.refuse(frame_id, jsonrpc.INVALID_PARAMS, f"Moorage got an {kind}.")
        elif call := wire.link.calls.pop(count(frame_id), None):
            _REPLIES[call.kind](wire, call, None, {"message": f"its reply was an {kind}"})


step = Acp(Wire, Link).step
