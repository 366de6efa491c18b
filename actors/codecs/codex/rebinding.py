"""Giving a loaded thread other settings, a request to each step."""

from __future__ import annotations

from moorage.actors.codecs.codex import handshake, settings, subagents
from moorage.actors.codecs.codex.wire import Call, Wire
from moorage.actors.codecs.wire import Json, required
from moorage.events.decider.settings.bindings import new_instructions
from moorage.events.model import observations as seen
from moorage.events.model.conversation import CodexHandle, conversation_id
from moorage.events.model.effects import Rebind

_DETACHED = ("unsubscribed", "notSubscribed", "notLoaded")


def begin(wire: Wire, effect: Rebind) -> None:
    link, wanted, call = wire.link, effect.opening, Call("rebind", effect.id)
    assert wanted.handle is not None
    link.rebinding, link.thread_id = effect, conversation_id(wanted.handle)
    match effect.step:
        case "inspect":
            wire.call_thread("thread/read", {"includeTurns": False}, call)
        case "detach":
            link.unloaded = False
            subagents.stop(wire)  # they would go on with the old settings
            wire.call_thread("thread/unsubscribe", {}, call)
        case "resume":
            wire.call("thread/resume", handshake.resume_params(wire, wanted), call)
        case "acknowledge":
            text = new_instructions(wanted.identity.settings.instructions)
            item = {"role": "developer", "content": [{"type": "input_text", "text": text}]}
            wire.call_thread("thread/inject_items", {"items": [{"type": "message"} | item]}, call)


def on_reply(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    effect = wire.link.rebinding
    if effect is None or effect.id != call.ref:
        return
    if effect.step == "resume" and handshake.needs_fork(effect.opening, error) and not call.about:
        params = handshake.resume_params(wire, effect.opening)
        wire.call("thread/fork", params, Call("rebind", effect.id, "fork"))
        return
    if result is None:
        wire.observe(seen.Stepped(effect.id, wire.reason(error.get("message"))))
    elif effect.step == "inspect":
        wire.observe(_inspected(wire, effect, result["thread"]))
    elif effect.step == "resume":
        wire.observe(_resumed(wire, effect, result, is_fork=call.about is not None))
    elif effect.step == "detach" and result.get("status") not in _DETACHED:
        wire.observe(seen.Stepped(effect.id, "Codex did not let go of the conversation."))
    else:
        wire.link.unloaded |= result.get("status") == "notLoaded"
        wire.observe(seen.Stepped(effect.id))
    wire.link.rebinding = None


def _status(thread: Json) -> str:
    status = thread["status"]
    return required(status if isinstance(status, str) else status["type"], str)


def _inspected(wire: Wire, effect: Rebind, thread: Json) -> seen.Inspected:
    status, can_rebind = _status(thread), thread.get("historyMode") == "paginated"
    wire.link.unloaded = status == "notLoaded"
    if wire.link.unloaded:
        return seen.Inspected(effect.id, "notLoaded", can_rebind)
    return seen.Inspected(effect.id, "active" if status == "active" else "idle", can_rebind)


def _resumed(wire: Wire, effect: Rebind, result: Json, *, is_fork: bool) -> seen.Stepped:
    link, wanted = wire.link, effect.opening.identity.settings
    if wanted.model_provider not in (None, result.get("modelProvider")):
        return seen.Stepped(effect.id, retained="provider")
    # No reply shows the environment. But Codex takes it whenever it loads a thread, and only then.
    if not (link.unloaded or is_fork):
        return seen.Stepped(effect.id, retained="environment")
    if ignored := settings.ignored(wanted, link.required_tools, result):
        return seen.Stepped(effect.id, f"Codex did not apply the {ignored}.")
    if (status := _status(result["thread"])) not in ("idle", "active"):
        return seen.Stepped(effect.id, f"Codex left the conversation in the state {status}.")
    link.thread_id, link.unloaded = required(result["thread"]["id"], str), False
    handshake.know_settings(wire, effect.opening)
    return seen.Stepped(effect.id, handle=CodexHandle(link.thread_id) if is_fork else None)
