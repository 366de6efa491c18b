"""What an ACP agent asks of its client, as approvals and questions, and the answers to it."""

from __future__ import annotations

from fnmatch import fnmatchcase

from moorage.actors.codecs import asking, calls, host_tools, jsonrpc, proposals
from moorage.actors.codecs.acp import dialects, prompts, subagents, tools, updates, wanted
from moorage.actors.codecs.acp.wire import Wire
from moorage.actors.codecs.conversation import Request, allows
from moorage.actors.codecs.opencode.program import required_patterns
from moorage.actors.codecs.wire import Json, digest, optional, required
from moorage.events.model.effects import Answer
from moorage.events.task_tools.tools import NAMESPACE
from moorage.events.text.cutting import as_json

# What codex-acp asks for beside a command. A standing approval of the command alone lacks them.
_GRANTS = ("url", "additionalPermissions")


def on_request(wire: Wire, request_id: int | str, method: str, params: Json) -> None:
    if method != "session/request_permission":
        wire.refuse(request_id, jsonrpc.METHOD_NOT_FOUND, "Moorage does not handle this request.")
        return
    link, call, session = wire.link, params["toolCall"], params.get("sessionId")
    call_id = required(call["toolCallId"], str)
    # By kind, since the ids are the agent's own. Never for good, which it might write to disk.
    offered = {each["kind"]: each["optionId"] for each in reversed(params["options"])}
    about = {"id": request_id, "yes": offered.get("allow_once"), "no": offered.get("reject_once")}
    owner = session if session in link.sub_agents else link.drafts.get(call_id, {}).get("foreign")
    if link.stopping or not (link.turn_id or owner) or call_id in link.ended_calls:
        wire.cancel_request(request_id)
        return
    if about["yes"] is None:
        wire.note(wire.unmodelled("a request that cannot be allowed just once", params))
        _decide(wire, about, asking.DECLINE.id)
        return
    about["call"] = call_id
    prompts.prove(wire)
    # An empty input does not replace one that is known.
    given = call.get("rawInput") or (None if call_id in link.drafts else call.get("rawInput"))
    draft = tools.merged(wire, call | {"status": None, "rawInput": given, "foreign": owner})
    if link.offer.asks_early and call_id not in link.tools and not tools.has_input(draft):
        link.early[call_id] = (request_id, params)
    else:
        _ask(wire, params, draft, Request(about, bool(owner) or session != link.id))


def _ask(wire: Wire, params: Json, draft: Json, request: Request) -> None:
    link, about, call = wire.link, request.about, params["toolCall"]
    server, tool_name = _mcp_call(wire, params, draft)
    given = optional(draft.get("rawInput"), dict) or {}
    is_apart = server is not None and tool_name is None  # from the call that it is for
    if server is not None and is_apart:
        wire.forget_call(about["call"])
        tool, reading = None, calls.mcp(server, "(a tool)", given.get("description"))
    else:
        tool, reading = updates.begin_tool(wire, about["call"], draft), tools.read(wire, draft)
    request.is_required = _is_required(link.required_tools, reading, server, tool_name)
    request.is_vague = is_apart or tools.is_vague(wire, draft)
    if grants := {key: given[key] for key in _GRANTS if key in given}:
        request.standing_key = digest(grants)
    link.asked += 1  # an agent may use a request's id again
    name = f"{link.asked} {as_json(about['id'])}"
    # Unless the bridge has started, a server of that name is somebody else's.
    is_hosts = link.bridge == "started" and server == NAMESPACE
    if is_hosts and (is_apart or tool_name in host_tools.NAMES) and not request.is_required:
        _decide(wire, about, asking.ACCEPT.id)
    elif wire.dialect is dialects.QWEN and (questions := tools.meta_of(call).get("qwenQuestions")):
        wire.ask_questions(name, request, questions)
    else:
        why, asked = _why(call, reading, given), wanted.of_request(wire, draft, reading)
        if option_id := wire.ask_approval(name, request, reading, tool, why, wanted=asked):
            _decide(wire, about, option_id)


def _mcp_call(wire: Wire, params: Json, draft: Json) -> tuple[str | None, str | None]:
    """The server and the tool that this very request is for."""
    named = tools.server_and_tool(wire.dialect, params["toolCall"])
    if tools.meta_of(params).get("is_mcp_tool_approval"):  # codex-acp's says no more than that
        named = draft.get("mcp")
        if named is None:  # of several calls of one server, it cannot tell which is meant
            return required(draft["rawInput"]["serverName"], str), None
    return (named[0], named[1]) if named else (None, None)


def _is_required(
    names: tuple[str, ...], reading: calls.Reading, server: str | None, tool: str | None
) -> bool:
    """Agents join a server's name to a tool's in ways that cannot be undone, so both are joined."""
    if server is not None and tool is None:
        return any(server == each for each, _ in proposals.servers_and_tools(names))
    joined = reading.name.removeprefix("mcp_") if server is None else f"{server}_{tool}"
    plain = proposals.plain_name(joined).replace("__", "_")
    return any(fnmatchcase(plain, each.replace("__", "_")) for each in required_patterns(names))


def _why(call: Json, reading: calls.Reading, given: Json) -> str | None:
    if reading.category not in ("command", "edit"):
        return None  # its whole input is shown
    return tools.words_in(call.get("content") or []) or optional(given.get("description"), str)


def ask_those_now_known(wire: Wire) -> None:
    for call_id in [each for each in wire.link.early if each in wire.link.tools]:
        request_id, params = wire.link.early.pop(call_id)
        on_request(wire, request_id, "session/request_permission", params)


def answer(wire: Wire, effect: Answer) -> None:
    if not (taken := wire.take_answer(effect)):
        return
    request = taken[1]
    if "\n" in effect.request:  # a question, whose answer may be any words
        answers = {str(index): text for index, text in request.answers.items()}
        _decide(wire, request.about, asking.ACCEPT.id, answers=answers)
        return
    if effect.option_id == asking.CANCEL.id:
        stop_turn(wire)
    _decide(wire, request.about, effect.option_id)


def _decide(wire: Wire, about: Json, option_id: str | None, **more: object) -> None:
    chosen = None if wire.link.stopping else about["yes" if allows(option_id) else "no"]
    if chosen is None:
        wire.cancel_request(about["id"])
    else:
        outcome = {"outcome": "selected", "optionId": chosen}
        wire.send({"id": about["id"], "result": {"outcome": outcome, **more}})


def stop_turn(wire: Wire) -> None:
    link = wire.link
    link.stopping = link.turn_id is not None
    wire.send({"method": "session/cancel", "params": {"sessionId": link.id}})
    stop_sub_agents(wire)


def stop_sub_agents(wire: Wire) -> None:
    subagents.stop_all(wire)
    wire.cancel_requests()
