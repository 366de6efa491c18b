"""From a new process to a usable conversation: handshake, thread, login, name, models."""

from __future__ import annotations

from moorage.actors.providers.codex.wire import Call, Opening, Wire
from moorage.actors.providers.wire import Json, optional, required
from moorage.events import observations as seen
from moorage.events.effects import Open
from moorage.events.shapes import Choice, CodexHandle, Effort, Model, Sandbox, Settings

PROFILE = "moorage"
MAX_MODEL_PAGES = 50
LOGGED_OUT = "Codex is not logged in. Run `codex login`; `moorage doctor` shows which codex."

_SANDBOX_TYPES = {
    "read-only": "readOnly",
    "workspace-write": "workspaceWrite",
    "danger-full-access": "dangerFullAccess",
}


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


def _open_thread(wire: Wire, effect: Open) -> None:
    params = thread_params(
        effect.identity.cwd, effect.identity.settings, wire.around.private_folder
    )
    if isinstance(effect.handle, CodexHandle):
        params |= {"threadId": effect.handle.thread_id, "excludeTurns": True}
        wire.call("thread/resume", params, Call("open", "thread"))
    else:
        wire.call("thread/start", params | {"historyMode": "paginated"}, Call("open", "thread"))


def thread_params(cwd: str, settings: Settings, private_folder: str) -> Json:
    """Every setting, every time: a resume forgets what it is not told."""
    config: Json = {
        "features.instant_interrupt": False,  # a steer must not cut the model's stream
        "features.default_mode_request_user_input": True,
        "suppress_unstable_features_warning": True,
    }
    params: Json = {
        "cwd": cwd,
        "approvalPolicy": settings.approval_policy,
        "approvalsReviewer": "user",
        "developerInstructions": settings.instructions,
        "modelProvider": settings.model_provider,
        "config": config,
    }
    if settings.sandbox.mode == "danger-full-access":
        params["sandbox"] = "danger-full-access"
    else:
        config["default_permissions"] = PROFILE
        config[f"permissions.{PROFILE}"] = _profile(settings.sandbox, private_folder)
    if _offers_network(settings):
        config["features.request_permissions_tool"] = True
    if settings.command_env is not None:
        config["shell_environment_policy"] = {"inherit": "none", "set": settings.command_env}
    return params


def _offers_network(settings: Settings) -> bool:
    """Under a profile with a denied path, even an approved command stays off the network.

    So the model needs a way to ask for the network by itself.
    """
    sandbox = settings.sandbox
    shut = sandbox.mode != "danger-full-access" and not sandbox.network_access
    return shut and settings.approval_policy == "on-request"


def _profile(sandbox: Sandbox, private_folder: str) -> Json:
    writes = sandbox.mode == "workspace-write"
    filesystem = dict.fromkeys(sandbox.writable_roots if writes else (), "write")
    if sandbox.exclude_slash_tmp:
        filesystem[":slash_tmp"] = "read"
    if sandbox.exclude_tmpdir_env_var:
        filesystem[":tmpdir"] = "read"
    return {
        "extends": ":workspace" if writes else ":read-only",
        "filesystem": filesystem | {private_folder: "deny"},
        "network": {"enabled": sandbox.network_access},
    }


def _thread_opened(wire: Wire, opening: Opening, result: Json) -> None:
    effect = opening.effect
    opening.thread_id = required(result["thread"]["id"], str)
    model, effort = optional(result.get("model"), str), optional(result.get("reasoningEffort"), str)
    opening.default = Choice(model or "", effort)
    if isinstance(effect.handle, CodexHandle) and effect.handle.thread_id != opening.thread_id:
        _fail(wire, "Codex resumed another conversation than the stored one.")
    elif ignored := _ignored_setting(effect.identity.settings, result):
        _fail(wire, f"Codex did not apply the session's {ignored}. Check its config.toml.")
    elif wire.link.thread_id:
        _name_thread(wire, opening)
    else:
        wire.link.thread_id = opening.thread_id
        wire.call("account/read", {}, Call("open", "account"))


def _ignored_setting(settings: Settings, result: Json) -> str | None:
    wanted, sandbox = settings.sandbox, result.get("sandbox") or {}
    sandboxed = wanted.mode != "danger-full-access"
    profile = (result.get("activePermissionProfile") or {}).get("id")
    applied = {
        "approval policy": result.get("approvalPolicy") == settings.approval_policy,
        "approvals reviewer": result.get("approvalsReviewer") == "user",
        "sandbox": sandbox.get("type") == _SANDBOX_TYPES[wanted.mode],
        "permissions": not sandboxed or profile == PROFILE,
        "network setting": not sandboxed
        or wanted.network_access
        or not sandbox.get("networkAccess"),
        "model provider": settings.model_provider in (None, result.get("modelProvider")),
    }
    return next((name for name, holds in applied.items() if not holds), None)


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
    wire.link.cwd, wire.link.opening = opening.effect.identity.cwd, None
    wire.link.offers_network = _offers_network(opening.effect.identity.settings)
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
