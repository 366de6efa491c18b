"""What Codex asks of its client, as approvals and questions, and the answers to it."""

from __future__ import annotations

import msgspec
from msgspec.structs import replace

from moorage.actors.codecs import (
    asked_changes,
    asking,
    calls,
    host_tools,
    jsonrpc,
    proposals,
    wants,
)
from moorage.actors.codecs.asking import ACCEPT, ALWAYS, DECLINE, OTHER_ACTION, TITLES
from moorage.actors.codecs.codex import items
from moorage.actors.codecs.codex.wire import Entry, Request, Wire
from moorage.actors.codecs.wire import Json, optional, required
from moorage.events.model import observations as seen
from moorage.events.model.effects import Answer, Reply
from moorage.events.model.items import PENDING, Approval, Option, Question
from moorage.events.model.reviews import BEYOND_SANDBOX, Action
from moorage.events.model.rules import Wanted
from moorage.events.task_tools.tools import NAMESPACE
from moorage.events.text.cutting import as_json

SETTLED_REQUESTS_KEPT = 32

_EXTRAS = ("networkApprovalContext", "additionalPermissions", "grantRoot")


def on_request(wire: Wire, request_id: int | str, method: str, params: Json) -> None:
    if as_json(request_id) in (*wire.link.requests, *wire.link.settled_requests):
        return  # a resume repeats those that are pending
    match method:
        case "item/commandExecution/requestApproval":
            body = _approval(wire, params, TITLES["command"], params.get("command"))
            action = _action(wire, params, "shell", {"command": params.get("command")})
            is_known = params.get("command") or params.get("networkApprovalContext")
            request, wanted = Request(request_id, "decision"), _of_command(params, action.directory)
            _ask(wire, request, params, body, action if is_known else None, wanted)
        case "item/fileChange/requestApproval":
            body, tool = _approval(wire, params, TITLES["edit"], None), _tool(wire, params)
            changes = tool.changes if tool else None
            action = _action(wire, params, "apply_patch", {"changes": changes})
            request, files = Request(request_id, "decision"), changes or []
            body = asked_changes.added(wire.around, body, files, action.directory)
            wanted = wants.of_changes(files, action.directory)
            wanted = replace(wanted, partial=bool(params.get("grantRoot")))
            _ask(wire, request, params, body, action if changes else None, wanted)
        case "item/permissions/requestApproval":
            more = {name: value for name, value in params["permissions"].items() if value}
            body = _approval(
                wire,
                params,
                OTHER_ACTION,
                f"Let commands {_permissions(more)}",
                (ACCEPT, ALWAYS, DECLINE),
            )
            lasting = {"for_all_commands_of_this_turn": more}
            action = replace(_action(wire, params, "request_permissions", {}), permissions=lasting)
            wanted = Wanted(action.directory, tool=action.tool)
            _ask(wire, Request(request_id, "permissions", more), params, body, action, wanted)
        case "mcpServer/elicitation/request":
            _on_elicitation(wire, Request(request_id, "elicitation"), params)
        case "item/tool/requestUserInput":
            _ask_questions(wire, request_id, params)
        case "item/tool/call" if params.get("namespace") == NAMESPACE:
            call = (params.get("callId"), params.get("tool"), params.get("arguments"))
            wire.observe(host_tools.called(as_json(request_id), *call))
        case _:
            refuse(
                wire, request_id, jsonrpc.METHOD_NOT_FOUND, "Moorage does not handle this request."
            )


def _of_command(params: Json, directory: str) -> Wanted:
    connection = optional(params.get("networkApprovalContext"), dict)
    wanted = wants.of_connection(connection, directory) if connection else Wanted(directory)
    # Another kind types into a program that already runs, or must have a person's answer.
    is_partial = wanted.partial or params.get("kind") not in (None, "command")
    return replace(wanted, command=optional(params.get("command"), str), partial=is_partial)


def refuse(wire: Wire, request_id: int | str, code: int, message: str) -> None:
    wire.write({"id": request_id, "error": {"code": code, "message": message}})


def _on_elicitation(wire: Wire, request: Request, params: Json) -> None:
    link, server, meta = wire.link, params.get("serverName"), params.get("_meta") or {}
    detail = f"{server}: {params.get('message')} {params.get('url') or ''}".strip()
    body = _approval(wire, params, OTHER_ACTION, detail, asking.JUST_ONCE)
    said = {name: params.get(name) for name in ("serverName", "message", "url", "requestedSchema")}
    action, is_required = Action("elicitation", said, link.cwd or ""), False
    is_call = meta.get("codex_approval_kind") == "mcp_tool_call"
    if is_call:
        reading = calls.mcp(server, str(meta.get("tool_name")), meta.get("tool_params"))
        wanted = items.mcp_key(params, reading)
        tool = next((each for each in link.items.values() if each.mcp_key == wanted), None)
        given = as_json(wire.redactor.value(reading.input)) if reading.input else ""
        shown = asking.shown(wire.redactor, f"{detail}\n{given}".strip())
        body = replace(body, detail=shown, tool_item_id=tool.item_id if tool else None)
        action = Action(reading.name, reading.input, link.cwd or "")
        is_required = not {server, reading.name}.isdisjoint(link.required_tools)
    if link.required_tools and link.settings.approval_policy == "never" and not is_required:
        # It asks only because others must, so it gets what Codex would have done unasked.
        runs = is_call and link.settings.sandbox.mode == "danger-full-access"
        wire.write({"id": request.id, "result": _elicited(ACCEPT.id if runs else DECLINE.id)})
    else:
        tool_call = Wanted(action.directory, tool=action.tool) if is_call else None
        _ask(wire, request, params, body, action, tool_call, is_required=is_required)


def _elicited(option: str | None) -> Json:
    return {"action": option} | ({"content": {}} if option == ACCEPT.id else {})


def _tool(wire: Wire, params: Json) -> Entry | None:
    own_id = params.get("itemId")
    return wire.link.items.get(wire.item_key(params, own_id)) if own_id else None


def _action(wire: Wire, params: Json, tool: str, arguments: Json) -> Action:
    extras = {name: params[name] for name in _EXTRAS if params.get(name)}
    if wire.link.settings.sandbox.mode != "danger-full-access":
        extras |= BEYOND_SANDBOX
    cwd = optional(params.get("cwd"), str) or wire.link.cwd or ""
    return Action(tool, arguments, cwd, extras or None, optional(params.get("reason"), str))


def _approval(
    wire: Wire,
    params: Json,
    title: str,
    detail: object,
    options: tuple[Option, ...] = asking.OPTIONS,
) -> Approval:
    tool, reasons = _tool(wire, params), [optional(params.get("reason"), str)]
    for name in _EXTRAS:
        if name == "additionalPermissions" and params.get(name):
            reasons.append(f"It also asks to {_permissions(params[name])}.")
        elif params.get(name):
            reasons.append(f"It also asks for {name}: {as_json(params[name])}")
    reason = asking.shown(wire.redactor, " ".join(filter(None, reasons)))
    shown = (
        asking.shown(wire.redactor, optional(detail, str))
        or (tool.detail if tool else None)
        or reason
    )
    return Approval(title, shown, options, PENDING, tool.item_id if tool else None, reason)


def _permissions(wanted: Json) -> str:
    named = [
        "use the network"
        if (name, value) == ("network", {"enabled": True})
        else f"{name} {as_json(value)}"
        for name, value in wanted.items()
        if value
    ]
    return ", ".join(named)


def _ask(
    wire: Wire,
    request: Request,
    params: Json,
    body: Approval,
    action: Action | None,
    wanted: Wanted | None,
    *,
    is_required: bool = False,
) -> None:
    name, turn_id, foreign = as_json(request.id), wire.turn_of(params), wire.is_foreign(params)
    proposal = proposals.propose(wire.redactor, action) if action else proposals.unknown(name)
    if wanted:
        proposal.wanted = wants.bounded(wanted)
        body = replace(body, wanted=wants.shown(wire.redactor, wanted))
    request.proposal, terms = proposal, proposal.terms(required=is_required)
    wire.link.requests[name] = request
    wire.observe(seen.Asked(name, turn_id, body, request.kind == "elicitation", foreign, terms))


def _ask_questions(wire: Wire, request_id: int | str, params: Json) -> None:
    name = as_json(request_id)
    questions = {required(each["id"], str): _question(wire, each) for each in params["questions"]}
    if not questions:
        raise ValueError("no questions")
    wire.link.requests[name] = Request(request_id, "questions", unanswered=list(questions))
    for question_id, body in questions.items():
        foreign = wire.is_foreign(params)
        wire.observe(
            seen.Asked(f"{name}\n{question_id}", wire.turn_of(params), body, foreign=foreign)
        )


def _question(wire: Wire, asked: Json) -> Question:
    return asking.question(wire.redactor, asked, asked["id"], takes_text=bool(asked.get("isOther")))


def answer(wire: Wire, effect: Answer) -> None:
    name, _, question_id = effect.request.partition("\n")
    wire.observe(seen.AnswerSent(effect.request))
    if (request := wire.link.requests.get(name)) is None:
        return
    option = effect.option_id
    result: Json
    if request.kind == "questions":
        request.unanswered = [each for each in request.unanswered if each != question_id]
        request.answers[question_id] = [] if option is None else [option]
        if request.unanswered:
            return
        result = {"answers": {each: {"answers": given} for each, given in request.answers.items()}}
    elif request.kind == "permissions":
        granted = request.permissions if option in (ACCEPT.id, ALWAYS.id) else {}
        result = {"permissions": granted, "scope": "session" if option == ALWAYS.id else "turn"}
    elif request.kind == "elicitation":
        result = _elicited(option)
    else:
        result = {"decision": option}
    _settle(wire, name)
    wire.write({"id": request.id, "result": result})


def reply(wire: Wire, effect: Reply) -> None:
    link, content = wire.link, [{"type": "inputText", "text": effect.text}]
    result = {"success": not effect.failed, "contentItems": content}
    link.settled_requests = [*link.settled_requests, effect.request][-SETTLED_REQUESTS_KEPT:]
    wire.write({"id": msgspec.json.decode(effect.request), "result": result})
    wire.observe(seen.ReplySent(effect.request))


def _settle(wire: Wire, name: str) -> None:
    del wire.link.requests[name]
    wire.link.settled_requests = [*wire.link.settled_requests, name][-SETTLED_REQUESTS_KEPT:]


def on_resolved(wire: Wire, params: Json) -> None:
    name = as_json(params["requestId"])
    if request := wire.link.requests.get(name):
        _settle(wire, name)
        for each in [f"{name}\n{question}" for question in request.unanswered] or [name]:
            wire.observe(seen.Withdrawn(each))
