"""From a new process to a usable conversation: instructions, login, sandbox, models."""

from __future__ import annotations

from msgspec.structs import replace

from moorage.actors.codecs import attachments, commands
from moorage.actors.codecs.claude import requests, spending
from moorage.actors.codecs.claude.wire import Control, Wire, own_id, permission_mode
from moorage.actors.codecs.wire import Json, optional, required
from moorage.events.model import observations as seen
from moorage.events.model.agent_commands import AgentCommand
from moorage.events.model.conversation import Capabilities, Choice, ClaudeHandle, Effort, Model
from moorage.events.model.effects import Open

LOGGED_OUT = "Claude Code is not logged in. Set ANTHROPIC_API_KEY; `moorage doctor` checks it."
_NO_ACCOUNT = {"tokenSource": "none", "apiProvider": "firstParty"}


def begin(wire: Wire, effect: Open) -> None:
    link, settings = wire.link, effect.identity.settings
    wire.begin_opening(effect)
    link.id, link.allows_network = own_id(effect), settings.sandbox.network_access
    link.is_sandboxed = settings.sandbox.mode != "danger-full-access"
    link.leaf = effect.handle.leaf_uuid if isinstance(effect.handle, ClaudeHandle) else None
    # Here and not as an argument, which has a size limit and which other users can read.
    text = attachments.system_text(settings.instructions, settings.launch_context)
    prompt: Json = {"appendSystemPrompt": text} if text else {}
    if effect.identity.is_reviewer:
        prompt = {"systemPrompt": [text]}
    wire.control("initialize", prompt | requests.hooks(link.required_tools), Control("initialize"))


def on_reply(wire: Wire, control: Control, result: Json, error: str | None) -> None:
    if wire.link.opening is None:
        return
    if control.kind == "settings":
        _become_ready(wire, optional(result.get("applied"), dict) or {})
    elif objection := error or _objection(wire.link.opening, result):
        wire.fail_opening(objection)
    else:
        spending.on_account(wire, optional(result.get("account"), dict) or {})
        wire.link.models = [
            (optional(each.get("resolvedModel"), str), _model(each)) for each in result["models"]
        ]
        commands.offer(wire, (_command(wire, each) for each in result.get("commands") or ()))
        wire.control("get_settings", {}, Control("settings"))


def _command(wire: Wire, listed: Json) -> AgentCommand | None:
    description = listed.get("menuDescription") or listed.get("description")
    return commands.read(wire, listed.get("name"), description, listed.get("argumentHint"))


def _objection(opening: Open, result: Json) -> str | None:
    settings = opening.identity.settings
    mode = permission_mode(opening.identity).replace("manual", "default")
    if result.get("account") == _NO_ACCOUNT:
        return LOGGED_OUT
    if result.get("current_permission_mode") != mode:
        return (
            "Claude Code did not apply the session's permission mode. `moorage doctor` may say why."
        )
    runs_commands = not opening.identity.is_reviewer
    is_confined = runs_commands and settings.sandbox.mode != "danger-full-access"
    if is_confined and not result.get("sandbox_enabled"):
        return "Claude Code did not apply the session's sandbox. `moorage doctor` may say why."
    return None


def _model(listed: Json) -> Model:
    levels = (required(each, str) for each in listed.get("supportedEffortLevels") or ())
    name = required(listed["value"], str)
    label = optional(listed.get("displayName"), str) or name
    return Model(name, label, False, tuple(Effort(each, each.capitalize()) for each in levels))


def _become_ready(wire: Wire, applied: Json) -> None:
    link, in_use = wire.link, optional(applied.get("model"), str)
    named = (model.id for resolved, model in link.models if in_use in (resolved, model.id))
    default = Choice(next(named, in_use or "default"), optional(applied.get("effort"), str))
    models = tuple(replace(m, is_default=m.id == default.model) for _, m in link.models)
    link.aliases = {model.id: resolved for resolved, model in link.models if resolved}
    spending.use_model(wire, link.aliases.get(default.model, in_use))
    link.ready, link.opening, link.models = True, None, []
    wire.observe(seen.Ready(wire.handle(), models, default, Capabilities(saves_late=True)))
