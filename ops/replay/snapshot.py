"""A session's state at one moment, in words."""

from __future__ import annotations

from moorage.events.decider.schema import State
from moorage.events.model.items import text_of
from moorage.events.projections.summary import summarize, waiting
from moorage.events.text.cutting import clip, one_line
from moorage.events.text.wording import context_of, goal_status, status_of, what_is_asked

GIST_CHARS = 200


def in_words(state: State) -> dict[str, str]:
    session, child, turn = summarize(state).session, state.process, state.turns.open
    process = f"{child.phase}, process {child.pid}" if child.pid else child.phase
    choice = state.lifecycle.options.current
    messages = (f"{m.stage}: {text_of(m.blocks)}" for m in state.delivery.messages)
    words = {
        "Status": status_of(session),
        "Agent": f"{'not running' if child.phase == 'none' else process}, fence {child.fence}",
        "Last error": child.error or "",
        "Model": " ".join(filter(None, (choice.model, choice.effort))),
        "Turn": f"{turn.id}{', being interrupted' if turn.interrupt else ''}" if turn else "",
        "Open tool calls": str(len(state.work) or ""),
        "Waiting": "\n".join(_gist(f"{w.id}: {what_is_asked(w.body)}") for w in waiting(state)),
        "Under review": "\n".join(
            _gist(what_is_asked(p.body)) for p in state.approvals.open if not p.needs_person
        ),
        "Goal": _gist(goal_status(session.goal).text) if session.goal else "",
        "Undelivered": "\n".join(map(_gist, messages)),
        "Tokens": f"{state.context.total.total_tokens:,}",
        "Context": context_of(session.context),
    }
    return {name: value for name, value in words.items() if value}


def _gist(text: str) -> str:
    return clip(one_line(text), GIST_CHARS)
