"""What Codex asks of its client, as approvals and questions, and the answers to it."""

from __future__ import annotations

from moorage.actors.providers import asking, jsonrpc
from moorage.actors.providers.asking import ACCEPT, ALWAYS, CANCEL, DECLINE, OTHER_ACTION, TITLES
from moorage.actors.providers.codex import items
from moorage.actors.providers.codex.wire import Request, Wire
from moorage.actors.providers.wire import Json, optional, required
from moorage.events import observations as seen
from moorage.events.bounds import as_json
from moorage.events.effects import Answer
from moorage.events.shapes import PENDING, Approval, Option, Question

SETTLED_REQUESTS_KEPT = 32


def on_request(wire: Wire, request_id: int | str, method: str, params: Json) -> None:
    if as_json(request_id) in (*wire.link.requests, *wire.link.settled_requests):
        return  # a resume repeats those that are pending
    match method:
        case "item/commandExecution/requestApproval":
            body = _approval(wire, params, TITLES["command"], params.get("command"))
            _ask(wire, Request(request_id, "decision"), params, body)
        case "item/fileChange/requestApproval":
            body = _approval(wire, params, TITLES["edit"], None)
            _ask(wire, Request(request_id, "decision"), params, body)
        case "item/permissions/requestApproval":
            wanted = {name: value for name, value in params["permissions"].items() if value}
            body = _approval(
                wire, params, OTHER_ACTION, _permissions(wanted), (ACCEPT, ALWAYS, DECLINE)
            )
            _ask(wire, Request(request_id, "permissions", wanted), params, body)
        case "mcpServer/elicitation/request":
            detail = (
                f"{params.get('serverName')}: {params.get('message')} {params.get('url') or ''}"
            )
            body = _approval(wire, params, OTHER_ACTION, detail.strip(), (ACCEPT, DECLINE, CANCEL))
            _ask(wire, Request(request_id, "elicitation"), params, body)
        case "item/tool/requestUserInput":
            _ask_questions(wire, request_id, params)
        case _:
            refuse(
                wire, request_id, jsonrpc.METHOD_NOT_FOUND, "Moorage does not handle this request."
            )


def refuse(wire: Wire, request_id: int | str, code: int, message: str) -> None:
    wire.write({"id": request_id, "error": {"code": code, "message": message}})


def _approval(
    wire: Wire,
    params: Json,
    title: str,
    detail: object,
    options: tuple[Option, ...] = asking.OPTIONS,
) -> Approval:
    own_id = params.get("itemId")
    tool = wire.link.items.get(items.key(wire, params, own_id)) if own_id else None
    reasons = [optional(params.get("reason"), str)]
    for name in ("networkApprovalContext", "additionalPermissions", "grantRoot"):
        if params.get(name):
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
    ]
    return f"Let commands {', '.join(named)}"


def _ask(wire: Wire, request: Request, params: Json, body: Approval) -> None:
    name = as_json(request.id)
    wire.link.requests[name] = request
    elicitation = request.kind == "elicitation"
    wire.observe(seen.Asked(name, wire.turn_of(params), body, elicitation, wire.is_foreign(params)))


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
        result = {"action": option} | ({"content": {}} if option == ACCEPT.id else {})
    else:
        result = {"decision": option}
    _settle(wire, name)
    wire.write({"id": request.id, "result": result})


def _settle(wire: Wire, name: str) -> None:
    del wire.link.requests[name]
    wire.link.settled_requests = [*wire.link.settled_requests, name][-SETTLED_REQUESTS_KEPT:]


def on_resolved(wire: Wire, params: Json) -> None:
    name = as_json(params["requestId"])
    if request := wire.link.requests.get(name):
        _settle(wire, name)
        for each in [f"{name}\n{question}" for question in request.unanswered] or [name]:
            wire.observe(seen.Withdrawn(each))
