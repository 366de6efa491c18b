"""What Claude Code asks of its client, as approvals and questions, and the answers to it."""

from __future__ import annotations

import re

from moorage.actors.codecs import asking, proposals, wants
from moorage.actors.codecs.claude import tools, turns
from moorage.actors.codecs.claude.wire import Wire
from moorage.actors.codecs.conversation import Request, Tool, allows
from moorage.actors.codecs.wire import Json, optional, required
from moorage.events.model.effects import Answer
from moorage.events.model.items import PENDING, Approval
from moorage.events.model.reviews import Action

NETWORK = "SandboxNetworkAccess"
NO_ANSWER = "Nobody is there to answer. Go on as you think best."
UNCONFINED = "It runs outside the sandbox."
PLAN_TITLE = "Go ahead with this plan?"
HOOK = "PreToolUse"
HOOK_TIMEOUT_S = 2_000_000  # about the longest that its timers take; then the call is refused


def hooks(required_tools: tuple[str, ...]) -> Json:
    """A rule would make it ask too, but not inside its code review, where a hook still does."""
    names = [
        f"{re.escape(proposals.plain_name(server))}__{re.escape(proposals.plain_name(tool))}"
        if tool
        else f"{re.escape(proposals.plain_name(server))}__.*"
        for server, tool in proposals.servers_and_tools(required_tools)
    ]
    hook = {"matcher": f"^mcp__({'|'.join(names)})$", "hookCallbackIds": ["required"]}
    return {"hooks": {HOOK: [hook | {"timeout": HOOK_TIMEOUT_S}]}} if names else {}


def on_request(wire: Wire, frame: Json) -> None:
    name, asked = required(frame["request_id"], str), frame["request"]
    if name in wire.link.requests:
        return
    if asked["subtype"] == "can_use_tool":
        _on_tool(wire, name, asked)
    elif asked["subtype"] == "hook_callback":
        hooked = asked["input"]
        _on_tool(wire, name, hooked | {"input": hooked["tool_input"]}, is_hook=True)
    elif asked["subtype"] == "elicitation":
        detail = f"{asked.get('mcp_server_name')}: {asked.get('message')} {asked.get('url') or ''}"
        shown = asking.shown(wire.redactor, detail.strip())
        body = Approval(asking.OTHER_ACTION, shown, asking.JUST_ONCE, PENDING)
        request = Request({"elicitation": True}, False)
        action = Action("elicitation", asked, wire.link.cwd)
        wire.raise_approval(name, request, body, action, elicitation=True)
    else:
        wire.refuse(name, "Moorage does not handle this request.")


def _on_tool(wire: Wire, name: str, asked: Json, *, is_hook: bool = False) -> None:
    link, given = wire.link, required(asked["input"], dict)
    tool = link.tools.get(asked.get("tool_use_id") or "")
    foreign = tool.foreign if tool else bool(asked.get("agent_id"))
    if asked["tool_name"] == tools.QUESTION:
        wire.ask_questions(name, Request({"input": given}, foreign), given["questions"])
        return
    if asked["tool_name"] == tools.END_OF_PLAN:
        _on_plan(wire, name, Request({}, foreign), given, tool)
        return
    if asked["tool_name"] == NETWORK and link.allows_network:
        _decide(wire, name, Request({}, foreign), asking.ACCEPT.id)
        return
    leaves = UNCONFINED if link.is_sandboxed and given.get("dangerouslyDisableSandbox") else ""
    is_command = asked["tool_name"] == "Bash"
    reasons = [optional(given.get("description"), str) if is_command else None, leaves]
    reading = tools.read(asked["tool_name"], given, link.cwd)
    request = Request({}, foreign, leaves, is_required=is_hook)
    why = "\n".join(filter(None, reasons))
    action = Action(reading.name if is_hook else asked["tool_name"], given, link.cwd)
    if is_command:
        arguments = {key: value for key, value in given.items() if key != "description"}
        action = Action(reading.name, arguments, link.cwd, leaves or None, reasons[0])
    wanted = wants.of_connection(given, link.cwd) if asked["tool_name"] == NETWORK else None
    if option_id := wire.ask_approval(name, request, reading, tool, why, action, wanted):
        _decide(wire, name, request, option_id)


def _on_plan(wire: Wire, name: str, request: Request, given: Json, tool: Tool | None) -> None:
    """It entered plan mode by itself, and leaving gives it no more than it had before."""
    if wire.link.unasked:
        _decide(wire, name, request, asking.ACCEPT.id)
        return
    plan = asking.shown(wire.redactor, optional(given.get("plan"), str)) or "It has written none."
    body = Approval(PLAN_TITLE, plan, asking.JUST_ONCE, PENDING, tool.item_id if tool else None)
    action = Action(tools.END_OF_PLAN, given, wire.link.cwd)
    wire.raise_approval(name, request, body, action, elicitation=True)


def answer(wire: Wire, effect: Answer) -> None:
    if (taken := wire.take_answer(effect)) is None:
        return
    name, request = taken
    if request.about.get("elicitation"):
        content: Json = {"content": {}} if allows(effect.option_id) else {}
        wire.respond(name, {"action": effect.option_id} | content)
    elif "input" not in request.about:
        _decide(wire, name, request, effect.option_id, effect.reason)
    elif request.answers:
        given = request.about["input"]
        answers = {given["questions"][at]["question"]: text for at, text in request.answers.items()}
        wire.respond(name, {"behavior": "allow", "updatedInput": given | {"answers": answers}})
    else:
        wire.respond(name, {"behavior": "deny", "message": NO_ANSWER})


def _decide(
    wire: Wire, name: str, request: Request, option_id: str | None, reason: str | None = None
) -> None:
    stops, denial = option_id == asking.CANCEL.id, wire.denial(reason)
    if request.is_required:
        wire.respond(name, _hook_reply(None if allows(option_id) else denial))
        if stops and wire.link.turn_id:
            turns.interrupt(wire)
    elif allows(option_id):
        wire.respond(name, {"behavior": "allow"})
    else:
        wire.link.stopping |= stops and not request.foreign
        wire.respond(name, {"behavior": "deny", "message": denial, "interrupt": stops})


def _hook_reply(denial: str | None) -> Json:
    decision = {"hookEventName": HOOK, "permissionDecision": "deny" if denial else "allow"}
    return {"hookSpecificOutput": decision | {"permissionDecisionReason": denial or "Allowed."}}


def refuse_unread(wire: Wire, name: str, why: str) -> None:
    """An error from a hook would let its call run, and nobody knows if this is one."""
    if wire.link.required_tools:
        wire.respond(name, _hook_reply(why) | {"behavior": "deny", "message": why})
    else:
        wire.refuse(name, why)
