"""From a new process to a usable conversation: handshake, thread, login, name, models."""

from __future__ import annotations

import msgspec

from moorage.actors.codecs import proposals
from moorage.actors.codecs.codex import settings, skills, spending
from moorage.actors.codecs.codex.wire import Call, Known, Mark, Opening, Wire
from moorage.actors.codecs.wire import Json, optional, required
from moorage.events.model import observations as seen
from moorage.events.model.conversation import (
    Capabilities,
    Choice,
    CodexHandle,
    Effort,
    Model,
    conversation_id,
)
from moorage.events.model.effects import Open
from moorage.events.model.settings import Settings

MAX_MODEL_PAGES = 50
# An old rollout names no model provider, and Codex does not fall back on the user's own.
NO_PROVIDER = "model provider “”"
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
    if call.ref == "thread" and needs_fork(opening.effect, error) and not opening.is_fork:
        opening.is_fork = True
        wire.call("thread/fork", resume_params(wire, opening.effect), call)
    elif (
        call.ref == "thread" and opening.effect.handle and NO_PROVIDER in str(error.get("message"))
    ):
        wire.call("config/read", {}, Call("open", "provider"))
    elif result is None:
        _fail(wire, f"Codex refused to open the conversation: {wire.reason(error.get('message'))}")
    elif call.ref == "initialize":
        wire.write({"method": "initialized"})
        _read_settings(wire, opening.effect)
    elif call.ref == "settings":
        known = wire.link.known = settings.known(result["config"], opening.effect.identity)
        wire.link.required_tools = settings.of_known_servers(opening.effect.required_tools, known)
        wire.observations += proposals.misspelt(opening.effect.required_tools, known.servers)
        _open_thread(wire, opening.effect)
    elif call.ref == "provider":
        named = {"modelProvider": result["config"].get("model_provider") or "openai"}
        wire.call("thread/resume", resume_params(wire, opening.effect) | named, Call("open", "old"))
    elif call.ref in ("thread", "old"):
        _thread_opened(wire, opening, result)
    elif call.ref == "account":
        is_a_plan = (result.get("account") or {}).get("type") == "chatgpt"
        wire.link.on_subscription = is_a_plan and bool(result.get("requiresOpenaiAuth"))
        if result.get("requiresOpenaiAuth") and not result.get("account"):
            _fail(wire, LOGGED_OUT)
        elif opening.effect.identity.is_reviewer:
            _name_thread(wire, opening)
        else:
            wire.call("config/read", {"cwd": opening.effect.identity.cwd}, Call("open", "summary"))
    elif call.ref == "summary":
        # Unasked, a model gives no account of its reasoning. The user's own choice stands.
        wire.link.asks_for_summaries = result["config"].get("model_reasoning_summary") is None
        _name_thread(wire, opening)
    elif call.ref == "name":
        _thread_named(wire, opening)
    else:
        _models_listed(wire, opening, result)


def _read_settings(wire: Wire, effect: Open) -> None:
    identity = effect.identity
    if identity.is_reviewer:
        wire.call("config/read", {}, Call("open", "settings"))
    elif effect.required_tools or identity.twin:
        wire.call("config/read", {"cwd": identity.twin or identity.cwd}, Call("open", "settings"))
    else:
        _open_thread(wire, effect)


def needs_fork(effect: Open, error: Json) -> bool:
    """Newer versions keep a thread on its model provider, but let a fork have another."""
    return effect.handle is not None and "model provider from" in str(error.get("message"))


def _params(wire: Wire, effect: Open) -> Json:
    link, denied = wire.link, (wire.around.private_folder, *effect.hidden)
    user = link.known or Known()
    limits = dict.fromkeys(effect.fixed, "read") | dict.fromkeys(denied, "deny")
    params = settings.thread_params(effect.identity, limits, user, link.required_tools)
    if effect.bridge and not link.mark.tools:
        params["config"] |= settings.bridged(effect.bridge)
    return params


def resume_params(wire: Wire, effect: Open) -> Json:
    assert effect.handle is not None
    return _params(wire, effect) | {
        "threadId": conversation_id(effect.handle),
        "excludeTurns": True,
    }


def _open_thread(wire: Wire, effect: Open) -> None:
    source, call = effect.branch.source if effect.branch else None, Call("open", "thread")
    wire.link.mark = msgspec.json.decode((source or effect).mark or "{}", type=Mark)
    if effect.handle:
        wire.call("thread/resume", resume_params(wire, effect), call)
    elif source:
        params = resume_params(wire, msgspec.structs.replace(effect, handle=source.handle))
        wire.call("thread/fork", params | {"lastTurnId": source.turn_id or None}, call)
    else:
        own = settings.dynamic_tools(effect.identity)
        wire.link.mark = Mark(tools=own is not None)
        more = {"historyMode": "paginated", "dynamicTools": own}
        wire.call("thread/start", _params(wire, effect) | more, call)


def know_settings(wire: Wire, effect: Open) -> None:
    link, identity = wire.link, effect.identity
    link.offers_network = settings.offers_network(identity.settings)
    link.settings = Settings(identity.settings.approval_policy, sandbox=identity.settings.sandbox)
    link.reviews_for = identity.parent_session_id if identity.is_reviewer else None


def _thread_opened(wire: Wire, opening: Opening, result: Json) -> None:
    effect = opening.effect
    opening.thread_id = required(result["thread"]["id"], str)
    model, effort = optional(result.get("model"), str), optional(result.get("reasoningEffort"), str)
    opening.default = Choice(model or "", effort)
    if effect.handle not in (None, CodexHandle(opening.thread_id)) and not opening.is_fork:
        _fail(wire, "Codex resumed another conversation than the stored one.")
    elif ignored := settings.ignored(effect.identity.settings, wire.link.required_tools, result):
        _fail(wire, f"Codex did not apply the session's {ignored}. Check its config.toml.")
    elif wire.link.thread_id:
        _name_thread(wire, opening)
    else:
        wire.link.thread_id = opening.thread_id
        wire.call("account/read", {}, Call("open", "account"))


def _name_thread(wire: Wire, opening: Opening) -> None:
    if opening.effect.handle and not opening.is_fork:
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
    know_settings(wire, opening.effect)
    wire.observe(seen.Cleared(CodexHandle(opening.thread_id)))
    wire.keep_mark()


def _models_listed(wire: Wire, opening: Opening, result: Json) -> None:
    opening.models += [_model(each) for each in result["data"] if not each.get("hidden")]
    opening.pages += 1
    if result.get("nextCursor") and opening.pages < MAX_MODEL_PAGES:
        wire.call("model/list", {"cursor": result["nextCursor"]}, Call("open", "models"))
        return
    default = opening.default
    if not default.model:
        default = Choice(next((model.id for model in opening.models if model.is_default), ""))
    wire.link.cwd, wire.link.opening = opening.effect.identity.cwd, None
    know_settings(wire, opening.effect)
    handle = CodexHandle(opening.thread_id)
    spending.use_model(wire, default.model)
    wire.observe(seen.Ready(handle, tuple(opening.models), default, Capabilities(rebinds=True)))
    wire.keep_mark()
    skills.ask(wire)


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
