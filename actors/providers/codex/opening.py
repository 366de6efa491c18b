"""From a new process to a usable conversation: handshake, thread, login, name, models."""

from __future__ import annotations

from moorage.actors.providers import proposals
from moorage.actors.providers.codex import settings
from moorage.actors.providers.codex.wire import Call, Known, Opening, Wire
from moorage.actors.providers.wire import Json, optional, required
from moorage.events import observations as seen
from moorage.events.effects import Open
from moorage.events.shapes import Choice, CodexHandle, Effort, Model, Settings, conversation_id

MAX_MODEL_PAGES = 50
LOGGED_OUT = "Codex is not logged in. Run `codex login`; `moorage doctor` shows which codex."


def begin(wire: Wire, effect: Open) -> None:
    wire.link.opening = Opening(effect)
    if wire.link.thread_id:
        _open_thread(wire, effect)
        return
    client = {"name": "moorage", "title": "Moorage", "version": "1"}
    params = {"clientInfo": client, "capabilities": {"experimentalApi": True}}
    wire.call("initialize", params, Call("open", "initialize"))


def on_reply(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    opening = wire.link.opening
    if opening is None:
        return
    if result is None:
        _fail(wire, f"Codex refused to open the conversation: {wire.reason(error.get('message'))}")
    elif call.ref == "initialize":
        wire.write({"method": "initialized"})
        _read_settings(wire, opening.effect)
    elif call.ref == "settings":
        known = wire.link.known = settings.known(result["config"], opening.effect.identity.settings)
        wire.link.required_tools = settings.of_known_servers(opening.effect.required_tools, known)
        wire.observations += proposals.misspelt(opening.effect.required_tools, known.servers)
        _open_thread(wire, opening.effect)
    elif call.ref == "thread":
        _thread_opened(wire, opening, result)
    elif call.ref == "account":
        if result.get("requiresOpenaiAuth") and not result.get("account"):
            _fail(wire, LOGGED_OUT)
        else:
            _name_thread(wire, opening)
    elif call.ref == "name":
        _thread_named(wire, opening)
    else:
        _models_listed(wire, opening, result)


def _read_settings(wire: Wire, effect: Open) -> None:
    identity = effect.identity
    if identity.is_reviewer:
        wire.call("config/read", {}, Call("open", "settings"))
    elif effect.required_tools:
        wire.call("config/read", {"cwd": identity.cwd}, Call("open", "settings"))
    else:
        _open_thread(wire, effect)


def _open_thread(wire: Wire, effect: Open) -> None:
    link, folder = wire.link, wire.around.private_folder
    params = settings.thread_params(
        effect.identity, folder, link.known or Known(), link.required_tools
    )
    if isinstance(effect.handle, CodexHandle):
        params |= {"threadId": effect.handle.thread_id, "excludeTurns": True}
        wire.call("thread/resume", params, Call("open", "thread"))
    elif effect.branch and (source := effect.branch.source):
        params |= {"threadId": conversation_id(source.handle), "lastTurnId": source.turn_id}
        wire.call("thread/fork", params | {"excludeTurns": True}, Call("open", "thread"))
    else:
        wire.call("thread/start", params | {"historyMode": "paginated"}, Call("open", "thread"))


def _thread_opened(wire: Wire, opening: Opening, result: Json) -> None:
    effect = opening.effect
    opening.thread_id = required(result["thread"]["id"], str)
    model, effort = optional(result.get("model"), str), optional(result.get("reasoningEffort"), str)
    opening.default = Choice(model or "", effort)
    if isinstance(effect.handle, CodexHandle) and effect.handle.thread_id != opening.thread_id:
        _fail(wire, "Codex resumed another conversation than the stored one.")
    elif ignored := settings.ignored(effect.identity.settings, wire.link.required_tools, result):
        _fail(wire, f"Codex did not apply the session's {ignored}. Check its config.toml.")
    elif wire.link.thread_id:
        _name_thread(wire, opening)
    else:
        wire.link.thread_id = opening.thread_id
        wire.call("account/read", {}, Call("open", "account"))


def _name_thread(wire: Wire, opening: Opening) -> None:
    if opening.effect.handle:
        _thread_named(wire, opening)
        return
    # A thread with no turn can be resumed only once it has a name.
    params = {
        "threadId": opening.thread_id,
        "name": f"Moorage {opening.effect.identity.session_id}",
    }
    wire.call("thread/name/set", params, Call("open", "name"))


def _thread_named(wire: Wire, opening: Opening) -> None:
    link = wire.link
    if link.thread_id == opening.thread_id:
        wire.call("model/list", {}, Call("open", "models"))
        return
    wire.call_thread("thread/unsubscribe", {})
    link.thread_id, link.turn_id, link.opening = opening.thread_id, None, None
    wire.observe(seen.Cleared(CodexHandle(opening.thread_id)))


def _models_listed(wire: Wire, opening: Opening, result: Json) -> None:
    opening.models += [_model(each) for each in result["data"] if not each.get("hidden")]
    opening.pages += 1
    if result.get("nextCursor") and opening.pages < MAX_MODEL_PAGES:
        wire.call("model/list", {"cursor": result["nextCursor"]}, Call("open", "models"))
        return
    default = opening.default
    if not default.model:
        default = Choice(next((model.id for model in opening.models if model.is_default), ""))
    link, identity = wire.link, opening.effect.identity
    link.cwd, link.opening = identity.cwd, None
    link.offers_network = settings.offers_network(identity.settings)
    link.settings = Settings(identity.settings.approval_policy, sandbox=identity.settings.sandbox)
    link.reviews_for = identity.parent_session_id if identity.is_reviewer else None
    handle = CodexHandle(opening.thread_id)
    wire.observe(seen.Ready(handle, tuple(opening.models), default))


def _model(listed: Json) -> Model:
    efforts = tuple(
        Effort(value, value.capitalize(), optional(each.get("description"), str))
        for each in listed.get("supportedReasoningEfforts") or ()
        if (value := required(each["reasoningEffort"], str))
    )
    model_id = required(listed["model"], str)
    label = optional(listed.get("displayName"), str) or model_id
    default_effort = optional(listed.get("defaultReasoningEffort"), str)
    return Model(model_id, label, bool(listed.get("isDefault")), efforts, default_effort)


def _fail(wire: Wire, cause: str) -> None:
    was_ready = wire.link.cwd is not None
    wire.link.opening = None
    wire.observe(seen.CommandFailed(cause) if was_ready else seen.LaunchFailed(cause, lasting=True))
