"""Handing messages to Claude Code, and proving what became of them."""

from __future__ import annotations

from moorage.actors.codecs.claude import spending, transcript
from moorage.actors.codecs.claude.wire import STEM_CHARS, Command, Control, Sent, Wire, uuid_of
from moorage.actors.codecs.wire import Json
from moorage.events.model import observations as seen
from moorage.events.model.effects import Deliver
from moorage.events.model.items import ContextCommand, text_of
from moorage.events.text.wording import changes_since

CODE_REVIEW = "/code-review"


def deliver(wire: Wire, effect: Deliver) -> None:
    link = wire.link
    if effect.steer_turn_id:
        _write(wire, effect)
    elif effect.model != link.model:
        link.held = effect
        wire.control("set_model", {"model": effect.model}, Control("model"))
    elif effect.effort != link.effort:
        link.held = effect
        settings = {"effortLevel": effect.effort}
        wire.control("apply_flag_settings", {"settings": settings}, Control("effort"))
    else:
        _write(wire, effect)


def on_option_set(wire: Wire, control: Control, error: str | None) -> None:
    link = wire.link
    effect, link.held = link.held, None
    if effect is None:
        return
    if error:
        wire.observe(seen.AttemptRefused(effect.id, "rejected", error))
        return
    if control.kind == "model":
        link.model, link.window = effect.model, None
        spending.use_model(wire, link.aliases.get(effect.model or "", effect.model))
    else:
        link.effort = effect.effort
    deliver(wire, effect)


def _write(wire: Wire, effect: Deliver) -> None:
    if (parts := wire.parts_to_send(effect)) is None:
        return
    content = [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image", "source": {"type": "base64", **part._asdict()}}
        for part in parts
    ]
    own = uuid_of(effect.message_id, effect.id)
    wire.link.sent[own] = Sent(effect.id, effect.message_id, effect.steer_turn_id is not None)
    if effect.code_review or effect.command:
        what = (
            changes_since(effect.review_since)
            if effect.review_since
            else "uncommitted changes only"
        )
        wire.write(_user(own, effect.command.line if effect.command else f"{CODE_REVIEW} {what}"))
        return
    # Without `client_composed`, a leading / would run a command and an @ would inline a file.
    wire.write(_user(own, content) | {"client_composed": True})


def _user(own: str, content: object) -> Json:
    return {"type": "user", "uuid": own, "message": {"role": "user", "content": content}}


def run_command(wire: Wire, kind: ContextCommand, effect_id: str) -> None:
    wire.link.command = Command(kind, uuid_of(effect_id))
    wire.write(_user(wire.link.command.uuid, f"/{kind}"))


def on_lifecycle(wire: Wire, frame: Json) -> None:
    link, own, state = wire.link, frame["command_uuid"], frame["state"]
    if link.command and link.command.uuid == own:
        if state == "started":
            link.command.started = True
        elif state != "queued":  # it ended with no result
            link.command = None
            wire.observe(seen.CommandFailed("Claude Code dropped the command."))
    elif sent := link.sent.get(own):
        if state == "queued":
            if sent.is_steer:
                wire.observe(seen.SteerTaken(sent.attempt_id))
            return
        del link.sent[own]
        if state == "started":
            _accept(wire, own, sent)
        elif not sent.is_steer:
            wire.observe(seen.AttemptRefused(sent.attempt_id, "busy", "Claude Code dropped it."))
        look_up(wire)


def _accept(wire: Wire, own: str, sent: Sent) -> None:
    """A steer that finds no place in its turn opens the next, and a start may join a turn."""
    link = wire.link
    receipt, link.leaf = seen.Receipt(link.turn_id or own, wire.item_id(own)), own
    if sent.is_steer:
        wire.observe(seen.Echoed(sent.message_id, receipt))
    else:
        wire.observe(seen.StartAccepted(sent.attempt_id, receipt))
    if link.turn_id is None:
        wire.begin_turn(own, sent.message_id)


def look_up(wire: Wire) -> None:
    """It waits while Claude Code holds one of the messages in its queue, and may yet run it."""
    link, lookup = wire.link, wire.link.lookup
    if lookup is None or any(each.message_id in lookup.message_ids for each in link.sent.values()):
        return
    link.lookup = None
    wanted = {uuid_of(each)[:STEM_CHARS]: at for at, each in enumerate(lookup.message_ids)}
    found: dict[str, seen.Receipt] = {}
    try:
        for own, text in transcript.prompts(wire.around.saved_rows(link.id)):
            if (at := wanted.get(own[:STEM_CHARS])) is None:
                continue
            # Messages that waited together are saved as one, under the last one's uuid.
            earlier = zip(lookup.message_ids[:at], lookup.blocks, strict=False)
            merged = [name for name, blocks in earlier if text_of(blocks) in text]
            receipt = seen.Receipt(None, wire.item_id(own))
            found = dict.fromkeys([*merged, lookup.message_ids[at]], receipt) | found
    except OSError:
        wire.observe(seen.LookedUp(lookup.id, found, complete=False))
    else:
        wire.observe(seen.LookedUp(lookup.id, found, complete=True))
