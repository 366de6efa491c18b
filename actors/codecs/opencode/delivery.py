"""Handing prompts to OpenCode. Only a stored message is proof; an HTTP status is none."""

from __future__ import annotations

from moorage.actors.codecs import attachments
from moorage.actors.codecs.opencode import reviewer
from moorage.actors.codecs.opencode.wire import Call, Run, Search, Sent, Wire
from moorage.actors.codecs.wire import Json, digest, optional
from moorage.events.model import observations as seen
from moorage.events.model.agent_commands import PickedCommand
from moorage.events.model.effects import Deliver, LookUp
from moorage.events.text.wording import changes_since

LOOKUP_TIMEOUT_S = 5
# An error event may be about something else, with the message about to be stored.
CHECK_AFTER_ERROR_S = 1


def _own_id(wire: Wire, message_id: str) -> str:
    """OpenCode's ids are global, so it differs between conversations."""
    return f"msg_{digest(wire.link.id, message_id)[:26]}"


def _part_id(own_id: str, index: int) -> str:
    return f"prt_{own_id[4:26]}{index:04}"  # parts are read back in the order of their ids


def model_of(wire: Wire, name: str | None) -> Json:
    provider, _, model = (name or wire.link.default.model).partition("/")
    return {"providerID": provider, "modelID": model}


def deliver(wire: Wire, effect: Deliver) -> None:
    link = wire.link
    if (parts := wire.parts_to_send(effect)) is None:
        return
    if not effect.steer_turn_id:
        wire.use_model(effect.model)
        link.prompt_options = {"model": model_of(wire, effect.model)}
        link.prompt_options |= {"variant": effect.effort} if effect.effort else {}
    if link.is_reviewer:
        takes_key = link.prompt_options["model"]["providerID"] in link.keyed_providers
        link.prompt_options["agent"] = reviewer.KEYED_AGENT if takes_key else reviewer.AGENT
    own_id = _own_id(wire, effect.message_id)
    part_ids = [_part_id(own_id, index) for index in range(len(parts))]
    link.sent = Sent(effect.id, effect.message_id, own_id, part_ids, bool(effect.steer_turn_id))
    reviewed = changes_since(effect.review_since) if effect.review_since else ""
    if picked := PickedCommand("review", reviewed) if effect.code_review else effect.command:
        body = {"command": picked.name, "arguments": picked.arguments, "messageID": own_id}
        body["model"], call = effect.model or link.default.model, Call("prompt", effect.id)
        link.sent.part_ids = []  # it names the one part itself, and replies at the turn's end
        wire.call("POST", wire.own_path("command"), body, call, apart=True, timeout=None)
        return
    named = [_part(part) | {"id": name} for part, name in zip(parts, part_ids, strict=True)]
    post(wire, own_id, named, Call("prompt", effect.id))


def _part(part: str | attachments.Image) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    url = f"data:{part.media_type};base64,{part.data}"
    return {"type": "file", "mime": part.media_type, "url": url}


def post(wire: Wire, own_id: str, parts: list[Json], expecting: Call | None = None) -> None:
    system = {"system": wire.link.system} if wire.link.system else {}
    body = {"messageID": own_id, "parts": parts} | wire.link.prompt_options | system
    wire.call("POST", wire.own_path("prompt_async"), body, expecting)


def on_echo(wire: Wire, part: Json) -> None:
    sent = wire.link.sent
    if sent and (part["sessionID"], part["messageID"]) == (wire.link.id, sent.own_id):
        sent.part_ids = sent.part_ids or [part["id"]]
        if part["id"] == sent.part_ids[-1]:
            _accept(wire, sent)


def _accept(wire: Wire, sent: Sent) -> None:
    link = wire.link
    link.sent = None
    first_part = next(iter(sent.part_ids), sent.own_id)
    receipt = seen.Receipt(link.turn_id or sent.own_id, wire.item_id(first_part))
    if sent.is_steer:
        wire.observe(seen.Echoed(sent.message_id, receipt))
        wire.observe(seen.SteerTaken(sent.attempt_id))
    else:
        wire.observe(seen.StartAccepted(sent.attempt_id, receipt))
    if link.run:
        link.run.unanswered = sent.own_id
    else:
        link.run = Run()
        wire.begin_turn(sent.own_id, sent.message_id)


def on_posted(wire: Wire, call: Call, status: int, body: object) -> None:
    sent = wire.link.sent
    if sent and sent.attempt_id == call.ref and not 200 <= status < 300:
        check(wire, wire.complaint(body) if status else None)


def check(wire: Wire, refusal: str | None) -> None:
    """With no `refusal` from OpenCode, the request may still arrive, so absence proves nothing."""
    if sent := wire.link.sent:
        call, path = Call("check", sent.attempt_id, refusal), wire.own_path("message", sent.own_id)
        wire.call("GET", path, None, call, after=CHECK_AFTER_ERROR_S, timeout=LOOKUP_TIMEOUT_S)


def _holds(status: int, body: object, own_id: str) -> bool | None:
    """None if the reply shows nothing. A message whose parts were never stored is not there."""
    message = optional(body, dict) or {}
    if status == 200 and (optional(message.get("info"), dict) or {}).get("id") == own_id:
        return bool(message.get("parts"))
    return False if status == 404 and message.get("name") == "NotFoundError" else None


def on_checked(wire: Wire, call: Call, status: int, body: object) -> None:
    sent = wire.link.sent
    if sent is None or sent.attempt_id != call.ref:
        return
    holds = _holds(status, body, sent.own_id)
    if holds:
        _accept(wire, sent)
    elif holds is False and call.cause:
        wire.link.sent = None
        wire.observe(seen.AttemptRefused(sent.attempt_id, "rejected", call.cause))


def look_up(wire: Wire, effect: LookUp) -> None:
    wire.link.search = Search(effect.id, list(effect.message_ids))
    for message_id in effect.message_ids:
        path = wire.own_path("message", _own_id(wire, message_id))
        wire.call("GET", path, None, Call("lookup", message_id), timeout=LOOKUP_TIMEOUT_S)


def on_looked_up(wire: Wire, call: Call, status: int, body: object) -> None:
    search, own_id = wire.link.search, _own_id(wire, call.ref)
    if search is None or call.ref not in search.left:
        return
    holds = _holds(status, body, own_id)
    if holds:
        search.found[call.ref] = seen.Receipt(None, wire.item_id(_part_id(own_id, 0)))
    search.complete = search.complete and holds is not None
    search.left.remove(call.ref)
    if not search.left:
        wire.link.search = None
        wire.observe(seen.LookedUp(search.id, search.found, search.complete))
