"""What an ACP agent asks of its client, as approvals, and the answers to it."""

from __future__ import annotations

from fnmatch import fnmatchcase

from moorage.actors.providers import asking, jsonrpc
from moorage.actors.providers.acp import prompts, tools, updates
from moorage.actors.providers.acp.wire import Wire
from moorage.actors.providers.conversation import Request, allows
from moorage.actors.providers.opencode.program import required_patterns
from moorage.actors.providers.wire import Json, required
from moorage.events.bounds import as_json
from moorage.events.effects import Answer


def on_request(wire: Wire, request_id: int | str, method: str, params: Json) -> None:
    if method != "session/request_permission":
        wire.refuse(request_id, jsonrpc.METHOD_NOT_FOUND, "Moorage does not handle this request.")
        return
    link, call = wire.link, params["toolCall"]
    # By kind, since the ids are the agent's own. Never for good, which it might write to disk.
    offered = {each["kind"]: each["optionId"] for each in reversed(params["options"])}
    about = {"id": request_id, "yes": offered.get("allow_once"), "no": offered.get("reject_once")}
    if link.stopping or link.turn_id is None or call["toolCallId"] in link.ended_calls:
        wire.cancel_request(request_id)
        return
    if about["yes"] is None:
        wire.note(wire.unmodelled("a request that cannot be allowed just once", params))
        _decide(wire, about, asking.DECLINE.id)
        return
    about["call"] = call_id = required(call["toolCallId"], str)
    prompts.prove(wire)
    draft = tools.merged(
        link.drafts, call | {"status": None, "rawInput": call.get("rawInput") or None}
    )
    if link.offer.asks_early and call_id not in link.tools and not tools.has_input(draft):
        link.early[call_id] = (request_id, params)
        return
    tool = updates.begin_tool(wire, call_id, draft)
    request, reading = (
        Request(about, params.get("sessionId") != link.id),
        tools.read(draft, link.cwd),
    )
    patterns = required_patterns(link.required_tools)
    request.is_required = any(fnmatchcase(reading.name, each) for each in patterns)
    link.asked += 1  # an agent may use a request's id again
    name = f"{link.asked} {as_json(request_id)}"
    if option_id := wire.ask_approval(name, request, reading, tool, None):
        _decide(wire, about, option_id)


def ask_those_now_known(wire: Wire) -> None:
    for call_id in [each for each in wire.link.early if each in wire.link.tools]:
        request_id, params = wire.link.early.pop(call_id)
        on_request(wire, request_id, "session/request_permission", params)


def answer(wire: Wire, effect: Answer) -> None:
    if taken := wire.take_answer(effect):
        if effect.option_id == asking.CANCEL.id:
            stop_turn(wire)
        _decide(wire, taken[1].about, effect.option_id)


def _decide(wire: Wire, about: Json, option_id: str | None) -> None:
    chosen = None if wire.link.stopping else about["yes" if allows(option_id) else "no"]
    if chosen is None:
        wire.cancel_request(about["id"])
    else:
        outcome = {"outcome": "selected", "optionId": chosen}
        wire.send({"id": about["id"], "result": {"outcome": outcome}})


def stop_turn(wire: Wire) -> None:
    link = wire.link
    link.stopping = link.turn_id is not None
    wire.send({"method": "session/cancel", "params": {"sessionId": link.id}})
    wire.cancel_requests()
