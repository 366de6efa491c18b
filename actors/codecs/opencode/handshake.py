"""From a new server to a usable conversation: the user's rules, the models, the session."""

from __future__ import annotations

import posixpath
from fnmatch import fnmatchcase

from msgspec.structs import replace

from moorage.actors.codecs import attachments, commands, proposals, troubles
from moorage.actors.codecs.opencode import program, reviewer
from moorage.actors.codecs.opencode.wire import Call, Wire, path_of
from moorage.actors.codecs.wire import Json, count, optional, required
from moorage.events.model import observations as seen
from moorage.events.model.conversation import Choice, Effort, Model, conversation_id
from moorage.events.model.effects import Open
from moorage.events.task_tools.tools import NAMESPACE

NO_MODEL = "OpenCode offers no model. Run `opencode auth login`; `moorage doctor` checks it."


def begin(wire: Wire, effect: Open) -> None:
    settings = effect.identity.settings
    wire.begin_opening(effect)
    wire.link.system = attachments.system_text(settings.instructions, settings.launch_context)
    if effect.identity.is_reviewer:
        wire.link.is_reviewer, wire.link.cwd = True, reviewer.folder(wire.around.private_folder)
    if wire.link.ready:
        _create(wire, effect)
    else:
        wire.call("GET", "/config", None, Call("open", "config"), private=True)


def on_reply(wire: Wire, call: Call, status: int, body: object) -> None:
    link, effect = wire.link, wire.link.opening
    if effect is None:
        return
    if call.ref == "resume" and status == 404 and effect.may_start_over:
        _create(wire, effect)
    elif call.ref == "move":
        _moved(wire, effect, succeeded=status < 300)
    elif status != 200:
        wire.fail_opening(f"OpenCode did not open the conversation: {wire.complaint(body)}")
    elif call.ref == "config":
        config = required(body, dict)
        link.rules = _session_rules(optional(config.get("permission"), dict) or {}, effect)
        link.keyed_providers = reviewer.keyed_providers(config) if link.is_reviewer else []
        link.servers = [NAMESPACE, *(config.get("mcp") or ())]
        wire.observations += proposals.misspelt(effect.required_tools, link.servers)
        link.default = Choice(optional(config.get("model"), str) or "")
        if effect.bridge:
            server = {"name": NAMESPACE, "config": {"type": "local", "command": effect.bridge}}
            wire.call("POST", "/mcp", server, Call("servers"))
        wire.call("GET", "/config/providers", None, Call("open", "models"), private=True)
    elif call.ref == "models":
        _models_listed(wire, effect, required(body, dict))
    elif call.ref == "source":
        _fork(wire, effect, required(body, list))
    elif call.ref == "fork":
        link.id = required(required(body, dict)["id"], str)
        wire.call("GET", wire.own_path("message"), None, Call("open", "copied"), private=True)
    elif call.ref == "copied":
        _check_fork(wire, effect, required(body, list))
    elif call.ref == "resume" and effect.identity.was_moved:
        _follow(wire, required(body, dict))
    elif call.ref in ("resume", "moved"):
        _resumed(wire, required(body, dict))
    else:
        _opened(wire, required(required(body, dict)["id"], str))


def on_servers(wire: Wire, call: Call, status: int, body: object) -> None:
    """The reply to adding ours says how every one stands."""
    for name, server in (optional(body, dict) or {}).items() if status == 200 else ():
        if server["status"] not in ("connected", "disabled"):
            wire.observe(
                troubles.server_failed(wire, name, server.get("error") or server["status"])
            )


def _session_rules(permission: Json, effect: Open) -> list[Json]:
    """The last match wins: the host's beat any that the session came with, and the user's those."""
    if effect.identity.is_reviewer:
        return [reviewer.NO_TOOLS]
    rules = [
        {"permission": name, "pattern": pattern, "action": action}
        for name, rule in permission.items()
        for pattern, action in (rule if isinstance(rule, dict) else {"*": rule}).items()
    ]
    ours = [rule for rule in rules if rule["permission"][1:].endswith(program.OURS)]
    patterns = program.required_patterns(effect.required_tools)
    ours += [
        rule
        for rule in rules
        if rule["action"] == "deny" and any(fnmatchcase(rule["permission"], p) for p in patterns)
    ]
    return ours + [
        rule | {"permission": tool}
        for rule in rules
        for tool in program.ASKED_FOR
        if rule["permission"] == tool or (rule["permission"], rule["action"]) == ("*", "deny")
        if not (effect.identity.held_to and rule["action"] == "allow")
    ]


def _models_listed(wire: Wire, effect: Open, listed: Json) -> None:
    link = wire.link
    for provider in listed["providers"]:
        for own_id, model in provider["models"].items():
            name = f"{provider['id']}/{own_id}"
            efforts = tuple(Effort(each, each.capitalize()) for each in model.get("variants") or ())
            link.models.append(
                Model(name, optional(model.get("name"), str) or name, False, efforts)
            )
            link.windows[name] = count((model.get("limit") or {}).get("context"))
            link.priced += [name] if (model.get("cost") or {}).get("output") else []
    preferred = (f"{name}/{model}" for name, model in (listed.get("default") or {}).items())
    link.default = Choice(link.default.model or next(preferred, ""))
    if not link.models:
        wire.fail_opening(NO_MODEL)
    elif effect.handle:
        path = path_of("session", conversation_id(effect.handle))
        wire.call("GET", path, None, Call("open", "resume"))
    elif effect.branch and effect.branch.source:
        _read_source(wire, effect)
    else:
        _create(wire, effect)


def _source(effect: Open) -> tuple[str, str | None]:
    assert effect.branch is not None
    assert effect.branch.source is not None
    source = effect.branch.source
    return conversation_id(source.handle), source.mark if source.turn_id else None


def _read_source(wire: Wire, effect: Open) -> None:
    path = path_of("session", _source(effect)[0], "message")
    wire.call("GET", path, None, Call("open", "source"), private=True)


def _fork(wire: Wire, effect: Open, messages: list[Json]) -> None:
    """It copies what is before a message, so it needs the one that follows the last to keep."""
    (source, last), ids = _source(effect), [each["info"]["id"] for each in messages]
    if last and last not in ids:
        wire.fail_opening("OpenCode no longer has the turn to fork from.")
        return
    length = wire.link.fork_length = ids.index(last) + 1 if last else len(ids)
    body = {"messageID": ids[length]} if length < len(ids) else {}
    wire.call("POST", path_of("session", source, "fork"), body, Call("open", "fork"))


def _check_fork(wire: Wire, effect: Open, copied: list[Json]) -> None:
    if len(copied) > wire.link.fork_length:  # the source went on meanwhile
        wire.call("DELETE", wire.own_path())
        _read_source(wire, effect)
    else:
        wire.call("GET", wire.own_path(), None, Call("open", "resume"))


def _create(wire: Wire, effect: Open) -> None:
    # With no title, OpenCode would spend a request to the model on making one up.
    body = {"title": f"Moorage {effect.identity.session_id}", "permission": wire.link.rules}
    wire.call("POST", "/session", body, Call("open", "session"))


def _follow(wire: Wire, session: Json) -> None:
    """OpenCode keeps a conversation's directory itself, and so must be told of a move."""
    if posixpath.normpath(session["directory"]) == wire.link.cwd:
        _resumed(wire, session)
        return
    wire.link.id = required(session["id"], str)
    body = {"sessionID": wire.link.id, "destination": {"directory": wire.link.cwd}}
    wire.call("POST", "/experimental/control-plane/move-session", body, Call("open", "move"))


def _moved(wire: Wire, effect: Open, *, succeeded: bool) -> None:
    if succeeded:
        wire.call("GET", wire.own_path(), None, Call("open", "moved"))
    elif effect.may_start_over:
        _create(wire, effect)
    else:
        advice = "Move the session there, or go on without the conversation after `moorage clear`."
        wire.fail_opening(f"OpenCode moves a conversation only within its repository. {advice}")


def _resumed(wire: Wire, session: Json) -> None:
    link, rules = wire.link, wire.link.rules
    if posixpath.normpath(session["directory"]) != link.cwd:
        wire.fail_opening(f"That conversation works in {session['directory']}, not in {link.cwd}.")
    elif rules and (session.get("permission") or [])[-len(rules) :] != rules:
        path = path_of("session", session["id"])
        wire.call("PATCH", path, {"permission": rules}, Call("open", "session"))
    else:
        _opened(wire, required(session["id"], str))


def _opened(wire: Wire, session_id: str) -> None:
    link = wire.link
    link.id, link.opening = session_id, None
    if link.ready:
        wire.observe(seen.Cleared(wire.handle()))
        return
    models = tuple(replace(each, is_default=each.id == link.default.model) for each in link.models)
    link.ready, link.models = True, []
    wire.use_model(None)
    wire.observe(seen.Ready(wire.handle(), models, link.default))
    if not link.is_reviewer:
        wire.call("GET", "/command", None, Call("commands"), apart=True, private=True)


def on_commands(wire: Wire, call: Call, status: int, body: object) -> None:
    if status == 200:
        listed = required(body, list)
        commands.offer(wire, (commands.read(wire, e["name"], e.get("description")) for e in listed))
