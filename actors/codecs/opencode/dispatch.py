"""One step of the OpenCode codec: routing effects, replies and events to their handlers."""

from __future__ import annotations

import re
from collections.abc import Callable

from moorage.actors.codecs import jsonrpc
from moorage.actors.codecs.dispatcher import Dispatcher
from moorage.actors.codecs.opencode import delivery, handshake, parts, requests, turns
from moorage.actors.codecs.opencode.wire import Call, Link, Wire
from moorage.actors.codecs.wire import Json, count
from moorage.events.model import effects
from moorage.events.model import observations as seen

_QUIET = re.compile(rb'\{"quiet":"([\w. ]+)"')
_REQUEST_ID = re.compile(rb'\{"type":"(permission|question)\.asked","properties":\{"id":"(\w+)"')


def _on_ping(wire: Wire, call: Call, status: int, body: object) -> None:
    if call.read and status == 200:
        wire.report_status(call.read)
    elif call.read:
        wire.observe(seen.StatusRead(call.read.id, call.read.about, None))


_REPLIES: dict[str, Callable[[Wire, Call, int, object], None]] = {
    "open": handshake.on_reply,
    "servers": handshake.on_servers,
    "commands": handshake.on_commands,
    "prompt": delivery.on_posted,
    "check": delivery.on_checked,
    "lookup": delivery.on_looked_up,
    "compact": turns.on_compact_reply,
    "ping": _on_ping,
}
_EVENTS: dict[str, Callable[[Wire, Json], None]] = {
    "message.updated": turns.on_message,
    "message.part.updated": parts.on_part,
    "message.part.delta": parts.on_delta,
    "session.status": turns.on_status,
    "session.error": turns.on_error,
    "session.compacted": turns.on_compacted,
    "permission.asked": requests.on_permission,
    "question.asked": requests.on_question,
    "permission.replied": requests.on_settled,
    "question.replied": requests.on_settled,
    "question.rejected": requests.on_settled,
}


def delta_name(line: bytes) -> str | None:
    found = _QUIET.match(line)
    return found[1].decode() if found else None


class OpenCode(Dispatcher[Wire]):
    def on_effect(self, wire: Wire, effect: effects.AgentEffect) -> None:
        match effect:
            case effects.Open():
                handshake.begin(wire, effect)
            case effects.Deliver():
                delivery.deliver(wire, effect)
            case effects.LookUp():
                delivery.look_up(wire, effect)
            case effects.Answer():
                requests.answer(wire, effect)
            case effects.Interrupt(turn_id=turn_id) if turn_id == wire.link.turn_id:
                requests.stop_turn(wire)
            case effects.ReadStatus():
                wire.call("GET", "/global/health", None, Call("ping", read=effect), apart=True)
            case effects.Compact():
                turns.compact(wire, effect)

    def on_frame(self, wire: Wire, frame: Json) -> None:
        if "id" not in frame:
            if handler := _EVENTS.get(frame["type"]):
                handler(wire, frame["properties"])
        elif call := wire.link.calls.get(frame["id"]):
            _REPLIES[call.kind](wire, call, frame["status"], frame["body"])
            del wire.link.calls[frame["id"]]

    def on_unreadable(self, wire: Wire, head: bytes, kind: str, shown: str) -> None:
        if not _QUIET.match(shown[:64].encode()):
            wire.note(wire.unmodelled(kind, shown))
        if call := wire.link.calls.pop(count(jsonrpc.identify(head)[0]), None):
            _REPLIES[call.kind](wire, call, 0, {"message": f"its reply was an {kind}"})
        elif asked := _REQUEST_ID.match(head) or _REQUEST_ID.match(shown[:256].encode()):
            requests.reject(wire, asked[1].decode(), asked[2].decode())


step = OpenCode(Wire, Link).step
