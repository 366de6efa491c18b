"""Sub-agents that have sessions of their own. Each is shown as a call, and may outlast its turn."""

from __future__ import annotations

from moorage.actors.codecs import calls
from moorage.actors.codecs.acp import texts
from moorage.actors.codecs.acp.wire import SubAgent, Wire
from moorage.actors.codecs.wire import Json, keep_newest, optional, required
from moorage.events.model import observations as seen
from moorage.events.text.cutting import clip

MAX_SUB_AGENTS = 256
MAX_WORDS_CHARS = 4096


def on_update(wire: Wire, update: Json) -> None:
    link, own = wire.link, required(update["sessionId"], str)
    sub_agent = link.sub_agents.setdefault(own, SubAgent())
    keep_newest(link.sub_agents, MAX_SUB_AGENTS)
    sub_agent.title = clip(optional(update.get("title"), str) or sub_agent.title, MAX_WORDS_CHARS)
    sub_agent.task = clip(
        optional(update.get("description"), str) or sub_agent.task, MAX_WORDS_CHARS
    )
    if not (state := update.get("state")):
        return
    works = state["state"] in ("running", "requires_action")
    if works == sub_agent.works:
        return
    sub_agent.works = works
    if works:
        texts.end(wire)
        given = {"name": sub_agent.title or "sub-agent", "description": sub_agent.task}
        wire.begin_tool(own, calls.other("agent", given), foreign=True)
    else:
        _end(wire, own, state)
    any_works = any(each.works for each in link.sub_agents.values())
    wire.observe(seen.Background(any_works, awaited=any_works))


def _end(wire: Wire, own: str, state: Json) -> None:
    for call_id in [
        name for name, draft in wire.link.drafts.items() if draft.get("foreign") == own
    ]:
        wire.forget_call(call_id)
        wire.cancel_requests(call_id)
        wire.finish_tool(call_id, calls.Result(True, "Its sub-agent stopped before it had ended."))
    stop, error = state.get("stopReason") or state["state"], optional(state.get("error"), dict)
    if stop in ("end_turn", "idle"):
        wire.finish_tool(own, calls.Result(failed=False))
    else:
        why = wire.error_text(error) if error else f"It stopped, with the reason {stop!r}."
        wire.finish_tool(own, calls.Result(True, why))


def stop_all(wire: Wire) -> None:
    for own, sub_agent in wire.link.sub_agents.items():
        if sub_agent.works:
            wire.send({"method": "session/cancel", "params": {"sessionId": own}})
