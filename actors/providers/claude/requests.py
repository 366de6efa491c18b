"""What Claude Code asks of its client, as approvals and questions, and the answers to it."""

from __future__ import annotations

from moorage.actors.providers import asking
from moorage.actors.providers.claude import tools
from moorage.actors.providers.claude.wire import Wire
from moorage.actors.providers.conversation import Request, allows
from moorage.actors.providers.wire import Json, optional, required
from moorage.events.effects import Answer
from moorage.events.shapes import PENDING, Approval

NETWORK = "SandboxNetworkAccess"
NO_ANSWER = "Nobody is there to answer. Go on as you think best."
UNCONFINED = "It runs outside the sandbox."


def on_request(wire: Wire, frame: Json) -> None:
    name, asked = required(frame["request_id"], str), frame["request"]
    if name in wire.link.requests:
        return
    if asked["subtype"] == "can_use_tool":
        _on_tool(wire, name, asked)
    elif asked["subtype"] == "elicitation":
        detail = f"{asked.get('mcp_server_name')}: {asked.get('message')} {asked.get('url') or ''}"
        options = (asking.ACCEPT, asking.DECLINE, asking.CANCEL)
        shown = asking.shown(wire.redactor, detail.strip())
        body = Approval(asking.OTHER_ACTION, shown, options, PENDING)
        wire.raise_approval(name, Request({"elicitation": True}, False), body, elicitation=True)
    else:
        wire.refuse(name, "Moorage does not handle this request.")


def _on_tool(wire: Wire, name: str, asked: Json) -> None:
    link, given = wire.link, required(asked["input"], dict)
    tool = link.tools.get(asked.get("tool_use_id") or "")
    foreign = tool.foreign if tool else bool(asked.get("agent_id"))
    if asked["tool_name"] == tools.QUESTION:
        wire.ask_questions(name, Request({"input": given}, foreign), given["questions"])
        return
    if asked["tool_name"] == NETWORK and link.allows_network:
        _decide(wire, name, asking.ACCEPT.id, foreign=foreign)
        return
    leaves = UNCONFINED if link.is_sandboxed and given.get("dangerouslyDisableSandbox") else ""
    is_command = asked["tool_name"] == "Bash"
    reasons = [optional(given.get("description"), str) if is_command else None, leaves]
    reading = tools.read(asked["tool_name"], given, link.cwd)
    request, why = Request({}, foreign, leaves), "\n".join(filter(None, reasons))
    if option_id := wire.ask_approval(name, request, reading, tool, why):
        _decide(wire, name, option_id, foreign=foreign)


def answer(wire: Wire, effect: Answer) -> None:
    if (taken := wire.take_answer(effect)) is None:
        return
    name, request = taken
    if request.about.get("elicitation"):
        content: Json = {"content": {}} if allows(effect.option_id) else {}
        wire.respond(name, {"action": effect.option_id} | content)
    elif "input" not in request.about:
        _decide(wire, name, effect.option_id, foreign=request.foreign)
    elif request.answers:
        given = request.about["input"]
        answers = {given["questions"][at]["question"]: text for at, text in request.answers.items()}
        wire.respond(name, {"behavior": "allow", "updatedInput": given | {"answers": answers}})
    else:
        wire.respond(name, {"behavior": "deny", "message": NO_ANSWER})


def _decide(wire: Wire, name: str, option_id: str | None, *, foreign: bool) -> None:
    if allows(option_id):
        wire.respond(name, {"behavior": "allow"})
        return
    stops = option_id == asking.CANCEL.id
    if stops and not foreign:
        wire.link.stopping = True
    wire.respond(name, {"behavior": "deny", "message": wire.denial(), "interrupt": stops})
