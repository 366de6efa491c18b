"""Keeping an agent in a mode that asks. Most start in one where they approve their own actions."""

from __future__ import annotations

from moorage.actors.codecs.acp import dialects
from moorage.actors.codecs.acp.wire import Call, Wire
from moorage.actors.codecs.wire import Json

MAX_CORRECTIONS = 3  # between two prompts, so that an agent that insists starts no loop
PRESENTATION = "provider-mode"


def _asking(wire: Wire) -> tuple[str, ...]:
    named, own = wire.link.asking_mode, wire.dialect.asking_modes
    return (named, *own[1:]) if named else own


def _is_offered(wire: Wire, mode: str) -> bool:
    return wire.link.mode is not None and mode in wire.link.mode.labels


def _offered(wire: Wire) -> str:
    mode = wire.link.mode
    return f"Its modes are: {', '.join(mode.labels)}." if mode else "It lists no modes."


def _setting(wire: Wire) -> str:
    return f"`asking_mode` under [agents.{wire.link.agent}] in config.toml"


def misnamed(wire: Wire) -> str | None:
    named = wire.link.asking_mode
    if named is None or _is_offered(wire, named):
        return None
    lacks = f"{wire.link.agent} has no mode {named!r}. {_offered(wire)}"
    return wire.reason(f"{lacks} Correct {_setting(wire)}.")


def request(wire: Wire, expecting: Call) -> bool:
    """Asks for the mode that asks. False if the agent is in it, or has none that is known."""
    link, mode, asking = wire.link, wire.link.mode, _asking(wire)
    if mode is None or not asking or mode.current in asking or not _is_offered(wire, asking[0]):
        return False
    named = {"sessionId": link.id}
    if mode.id:
        option = {"configId": mode.id, "value": asking[0]}
        wire.call("session/set_config_option", named | option, expecting)
    else:
        wire.call("session/set_mode", named | {"modeId": asking[0]}, expecting)
    return True


def on_reply(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    if result is not None and wire.link.mode:
        wire.link.mode.current = _asking(wire)[0]
    report(wire, wire.error_text(error) if result is None else None)


def report(wire: Wire, refusal: str | None = None) -> None:
    """Tells the user who approves. Under `never` nobody is meant to be asked."""
    link, mode = wire.link, wire.link.mode
    if link.unasked or (wire.dialect is dialects.OPENCODE and not link.asking_mode):
        return
    if mode and mode.current in _asking(wire):
        text = f"{link.agent} is in its mode {mode.current!r}, in which it asks for approvals."
        wire.say(text, PRESENTATION)
        return
    why = "Moorage knows no mode that makes it ask"
    if refusal:
        why = f"it refused the mode {_asking(wire)[0]!r} ({refusal})"
    now = f" It is in {mode.current!r}." if mode else ""
    advice = f"If it has one that asks, name that as {_setting(wire)}."
    text = f"{link.agent} may approve its own actions: {why}. {_offered(wire)}{now} {advice}"
    wire.warn(text, PRESENTATION)


def on_changed(wire: Wire, current: str) -> None:
    """By the agent's own doing. While it opens, the mode is yet to be set and shown."""
    link, mode = wire.link, wire.link.mode
    if mode is None or mode.current == current:
        return
    before, mode.current = mode.current, current
    is_being_set = any(call.kind == "mode" for call in link.calls.values())
    if link.opening or (is_being_set and current == _asking(wire)[0]):
        return
    text = f"{link.agent} went from its mode {before!r} to {current!r}"
    if current in _asking(wire):
        wire.say(f"{text}.", PRESENTATION)
        return
    wire.warn(f"{text}, in which it may approve its own actions.", PRESENTATION)
    if link.corrections < MAX_CORRECTIONS and request(wire, Call("mode")):
        link.corrections += 1
