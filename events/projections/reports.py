"""One session as a row of the report."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from moorage.events.decider.schema import State
from moorage.events.model.checkpoints import Changes
from moorage.events.model.items import Approval, Item, Status, Turn
from moorage.events.model.reports import Declined, NextStep, ReportRow, Step, rank
from moorage.events.model.session import Session, Waiting
from moorage.events.model.tasks import Standing
from moorage.events.projections.declined import declined_unattended
from moorage.events.text.cutting import clip, one_line
from moorage.events.text.wording import ACTION_CHARS, SETUP_ITEM, name_of, short_id, what_is_asked

DECLINED_LISTED, AWAITED_CHARS = 5, 40

# A landing that a mere retry would not mend names the command that does.
_LAND = re.compile(r"`(?:moorage )?land\b[^`-]*(--into|--pr)?")


class Entry(NamedTuple):
    """What a row is made from that is quick to read. `prompt` is its own, or a thread's."""

    session: Session
    standing: Standing
    prompt: Waiting | None
    number: int


def may_be_open(session: Session) -> bool:
    """Whether it may belong in the report however old it is."""
    if session.landing and session.landing.state in ("held", "needsPerson", "open"):
        return True
    if session.halt:
        return True
    if session.task:
        return is_open(session, session.task.standing)
    return session.status.type == "active" or bool(session.goal and session.goal.resumes_at)


def is_open(session: Session, standing: Standing) -> bool:
    is_in_review = session.landing and session.landing.state == "open" and session.landing.url
    return standing.outcome in ("needsPerson", "running", "waiting") or bool(is_in_review)


def entry(session: Session, standing: Standing, prompt: Waiting | None, number: int) -> Entry:
    if prompt and standing.outcome != "needsPerson":
        reason = f"One of its threads asks: {what_is_asked(prompt.body)}"
        standing = Standing("needsPerson", _line(reason))
    return Entry(session, standing, prompt, number)


def rank_of_entry(own: Entry) -> tuple[int, bool, int]:
    kind = "retry" if own.standing.is_held_up else next_step(own, None).kind
    return rank(own.standing.outcome, kind, own.session.updated_at, own.number)


def next_step(own: Entry, changes: Changes | None) -> NextStep:
    session, standing, prompt, _ = own
    landing, goal, name = session.landing, session.goal, short_id(session.session_id)

    def run(kind: Step) -> NextStep:
        return NextStep(kind, f"moorage {kind} {name}")

    if prompt and isinstance(prompt.body, Approval):
        return NextStep("approve", f"moorage approve {prompt.id}")
    if prompt:
        answer = "retry" if prompt.item_id.startswith(SETUP_ITEM) else "TEXT"
        return NextStep("answer", f"moorage answer {prompt.id} {answer}")
    if halt := session.halt:
        is_raised = halt.needs_person and not halt.unpriced_model
        command = f"moorage configure {name} --max-cost USD"
        return NextStep("resume", command) if is_raised else run("show")
    match standing.outcome:
        case "waiting":
            return NextStep("queue", "moorage queue") if session.task else run("show")
        case "running":
            return run("attach")
        case "needsPerson" if landing and (named := _LAND.search(landing.reason or "")):
            option = {"--into": " --into BRANCH", "--pr": " --pr"}.get(named[1], "")
            return NextStep("land", f"moorage land {name}{option}")
        case "failed" if goal and goal.status == "budgetLimited":
            return NextStep("resume", f"moorage goal resume {name} --budget TOKENS")
        case "needsPerson" | "failed" | "cancelled":
            return run("retry")
    if landing and landing.url and landing.state in ("open", "landed"):
        return NextStep("open", landing.url)
    if changes and not changes.files:
        return run("show")
    is_over = landing and landing.state in ("open", "landed")
    if (session.worktree or session.clone) and not is_over:
        return run("land")
    return run("diff" if session.has_checkpoints else "show")


def brief_row(own: Entry) -> ReportRow:
    session, standing = own.session, own.standing
    reason = standing.reason
    if standing.outcome == "landed" and session.landing:
        reason = session.landing.reason
    elif standing.outcome == "running" and session.landing and session.landing.state == "sentBack":
        reason = _line(f"Sent back: {session.landing.reason}")
    elif standing.outcome == "running" and session.status.waiting_on:
        reason = _line(f"Waiting for {session.status.waiting_on}.")
    return ReportRow(
        session.session_id,
        name_of(session) or "New session",
        standing.outcome,
        next_step(own, None),
        session.agent,
        session.updated_at,
        own.number,
        reason,
        tokens=session.total_tokens,
        landing=session.landing,
        halt=session.halt,
        earlier_agents=session.earlier_agents,
        trigger=session.task.trigger if session.task else None,
    )


def waiting_for(row: ReportRow, other: Session, standing: Standing) -> ReportRow:
    """Its reason names that task by title, and if that has stopped, the next step is there."""
    name, title = short_id(other.session_id), clip(name_of(other), AWAITED_CHARS)
    row = replace(row, reason=row.reason and row.reason.replace(name, f"“{title}”"))
    if standing.outcome in ("failed", "cancelled"):
        return replace(row, next=NextStep("retry", f"moorage retry {name}", other.session_id))
    return row


def full_row(own: Entry, state: State, items: Sequence[Item], now_ms: int) -> ReportRow:
    """`items` are its journal, oldest first."""
    changes, (check, passed) = _changes(state), _check(state)
    refused = declined_unattended(items)
    return replace(
        brief_row(own),
        next=next_step(own, changes),
        changes=changes,
        check=check and _line(check),
        check_passed=passed,
        seconds=_worked_ms(items, now_ms) // 1000,
        declined=tuple(map(_shortened, refused[:DECLINED_LISTED])),
        declined_count=len(refused),
    )


def in_its_own_words(row: ReportRow, turn: Turn | None) -> ReportRow:
    """An agent that calls its goal blocked says why only in its answer."""
    words = turn.final.text.strip() if turn and turn.final else ""
    return replace(row, reason=_line(f"Its agent is blocked: {words}")) if words else row


def _changes(state: State) -> Changes | None:
    changes, landing = state.checkpoints.changes, state.landing.shown
    if landing and landing.state == "unchanged":
        return Changes(0, 0, 0)
    if state.turns.open and changes and not changes.files:  # its files are yet to be captured
        return None
    # A merge knows better: what the agent took in from the target is not its doing.
    if landing and landing.changes and landing.state in ("landed", "held"):
        return replace(landing.changes, deleted_tests=landing.deleted_tests)
    return changes


def _check(state: State) -> tuple[str | None, bool | None]:
    """The one that ran last, and whether it passed, if that is known."""
    landing, goal, before_push = state.landing.shown, state.goals.goal, state.pull.checked
    if landing and landing.how == "pr" and before_push:
        return before_push.command, before_push.passed
    if landing and landing.check and landing.check_passed is not None:
        return landing.check, landing.check_passed
    if goal and goal.check:
        if state.goals.current and state.goals.current.check_failure:
            return goal.check, False
        is_in_doubt = landing and landing.state == "needsPerson"
        return goal.check, (goal.status == "complete" and not is_in_doubt) or None
    return None, None


def _worked_ms(items: Sequence[Item], now_ms: int) -> int:
    turns = (item.body.turn_lifecycle for item in items if isinstance(item.body, Status))
    spans = ((t.started_at, now_ms if t.state == "running" else t.completed_at) for t in turns if t)
    return sum(max(0, end - start) for start, end in spans if start and end)


def _shortened(each: Declined) -> Declined:
    return replace(each, action=_line(each.action), reason=each.reason and _line(each.reason))


def _line(text: str) -> str:
    return clip(one_line(text), ACTION_CHARS)
