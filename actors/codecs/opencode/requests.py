"""What OpenCode asks of its client, as approvals and questions, and the answers to it."""

from __future__ import annotations

from fnmatch import fnmatchcase

from msgspec.structs import replace

from moorage.actors.codecs import asking, calls, wants
from moorage.actors.codecs.conversation import MAX_OPEN_THINGS, Request, Tool, allows
from moorage.actors.codecs.opencode import program
from moorage.actors.codecs.opencode.wire import Wire, path_of
from moorage.actors.codecs.wire import Json, keep_newest, optional, required
from moorage.events.model.effects import Answer
from moorage.events.model.rules import Wanted


def _reading(asked: Json, cwd: str) -> calls.Reading:
    details = asked.get("metadata") or {}
    match asked["permission"], details:
        case "bash", {"command": str(command)}:
            return calls.command(command, cwd)
        case "edit", {"filepath": str(path)}:
            paths = [each["filePath"] for each in details.get("files") or ()] or [path]
            diff = str(details.get("diff") or "").partition("\n@@")
            changes = [{"path": each, "kind": "update", "diff": ""} for each in paths]
            changes[0]["diff"] = "".join(diff[1:]).lstrip("\n")
            return calls.edit(changes, cwd)
    return calls.other(asked["permission"], {"patterns": asked.get("patterns"), **details})


def _wanted(request: Json, reading: calls.Reading, tool: Tool | None, cwd: str) -> Wanted:
    """A request lacks a command's folder, and one to leave the project says nothing of what for."""
    asked = wants.of_call(reading.category, reading.name, reading.input, cwd)
    moved = wants.opencodes_files(request.get("metadata") or {})
    asked = replace(asked, paths=tuple(dict.fromkeys((*asked.paths, *moved))))
    if tool is None or tool.is_huge:
        return replace(asked, partial=reading.category not in asking.TITLES)
    given = tool.call.input if tool.whole_input is None else tool.whole_input
    called = wants.of_call(tool.call.category, tool.call.name, given, cwd)
    paths = tuple(dict.fromkeys((*called.paths, *asked.paths)))
    # `doom_loop` asks whether a call may be made yet again, which no rule for the call answers.
    differs = request["permission"] == "doom_loop" or asked.command not in (None, called.command)
    return replace(called, paths=paths, partial=differs)


def on_permission(wire: Wire, asked: Json) -> None:
    """The server is this session's alone, so another conversation on it is a sub-agent's."""
    link, name = wire.link, required(asked["id"], str)
    if name in link.requests:
        return
    conversation = required(asked["sessionID"], str)
    request = Request({"kind": "permission", "in": conversation}, conversation != link.id)
    reading = _reading(asked, link.cwd)
    call_id = optional((asked.get("tool") or {}).get("callID"), str) or ""
    if call_id and reading.category in asking.TITLES:  # the request can overtake its call
        wire.begin_tool(call_id, reading, foreign=request.foreign)
    tool, patterns = link.tools.get(call_id), program.required_patterns(link.required_tools)
    request.is_required = any(fnmatchcase(asked["permission"], each) for each in patterns)
    if tool and tool.call.category == "mcp":  # the request holds no more than its name
        given = tool.call.input if tool.whole_input is None else tool.whole_input
        reading = calls.mcp(None, tool.call.name, given)
    if link.stopping:
        reject(wire, "permission", name)
    elif call_id and tool is None:
        link.early[name] = asked
        keep_newest(link.early, MAX_OPEN_THINGS)
    else:
        wanted = _wanted(asked, reading, tool, link.cwd)
        if option_id := wire.ask_approval(name, request, reading, tool, None, wanted=wanted):
            _decide(wire, name, conversation, option_id)


def on_call_known(wire: Wire, call_id: str) -> None:
    early = wire.link.early
    for name in [name for name, asked in early.items() if asked["tool"]["callID"] == call_id]:
        on_permission(wire, early.pop(name))


def on_question(wire: Wire, asked: Json) -> None:
    name, questions = required(asked["id"], str), asked["questions"]
    if wire.link.stopping:
        reject(wire, "question", name)
    elif name not in wire.link.requests:
        about = {"kind": "question", "count": len(questions)}
        wire.ask_questions(name, Request(about, asked["sessionID"] != wire.link.id), questions)


def on_settled(wire: Wire, event: Json) -> None:
    wire.withdraw(event["requestID"])
    for waiting in (wire.link.denials, wire.link.reasons, wire.link.early):
        waiting.pop(event["requestID"], None)
    _release_denials(wire)


def answer(wire: Wire, effect: Answer) -> None:
    if (taken := wire.take_answer(effect)) is None:
        return
    name, request = taken
    if request.about["kind"] == "permission":
        wire.link.reasons |= {name: effect.reason} if effect.reason else {}
        _decide(wire, name, request.about["in"], effect.option_id)
        return
    given = (request.answers.get(index) for index in range(request.about["count"]))
    answers = [[] if each is None else [each] for each in given]
    wire.call("POST", path_of("question", name, "reply"), {"answers": answers})


def _decide(wire: Wire, name: str, conversation: str, option_id: str | None) -> None:
    if allows(option_id):
        # Never "always", which would beat the rules that deny.
        wire.call("POST", path_of("permission", name, "reply"), {"reply": "once"})
    else:
        wire.link.denials[name] = conversation
    if option_id == asking.CANCEL.id:
        stop_turn(wire)
    _release_denials(wire)


def _release_denials(wire: Wire) -> None:
    """One rejection rejects all that is open in its conversation, so it waits for their answers."""
    link = wire.link
    undecided = {request.about.get("in") for request in link.requests.values()}
    released = [name for name, where in link.denials.items() if where not in undecided]
    reasons = "\n\n".join(link.reasons.pop(name) for name in released if name in link.reasons)
    for name in released:
        del link.denials[name]
        body = {"reply": "reject", "message": wire.denial(reasons)}  # with none, the turn would end
        wire.call("POST", path_of("permission", name, "reply"), body)


def reject(wire: Wire, kind: str, name: str) -> None:
    if kind == "question":
        wire.call("POST", path_of("question", name, "reject"))
    else:
        wire.call("POST", path_of("permission", name, "reply"), {"reply": "reject"})


def stop_turn(wire: Wire) -> None:
    """Requests are rejected first. An abort leaves them listed, to hit the next turn's."""
    link = wire.link
    link.stopping = link.turn_id is not None
    held = [*link.denials, *link.early]
    link.denials, link.reasons, link.early = {}, {}, {}
    for name in held:
        reject(wire, "permission", name)
    for name, request in list(link.requests.items()):
        reject(wire, request.about["kind"], name)
        wire.withdraw(name)
    wire.call("POST", wire.own_path("abort"))
