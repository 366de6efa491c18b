"""After each turn, the commits in a worktree's own git folder are owed to the user's repository."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.branch import show
from moorage.events.decider.branch.types import (
    BranchDue,
    BranchFetched,
    BranchHandedOut,
    HandOutBranch,
)
from moorage.events.decider.output.types import NoteWritten
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model import effects
from moorage.events.model.items import Status
from moorage.events.model.slice import Point, Slice


def react(draft: Draft) -> None:
    identity = draft.state.lifecycle.identity
    if identity and identity.worktree and identity.worktree.may_commit and not identity.is_reviewer:
        last = (each for each in reversed(draft.events) if isinstance(each, TurnEnded | BranchDue))
        if isinstance(next(last, None), TurnEnded):
            draft.emit(BranchDue(draft.new_id("branch")))


def pending(state: State) -> Iterator[effects.Effect]:
    if state.branch_due and not state.lifecycle.deleting:
        yield HandOutBranch(state.branch_due, state.identity)


def on_reply(draft: Draft, _: HandOutBranch, reply: BranchFetched) -> None:
    draft.emit(BranchHandedOut(reply.trouble))
    if reply.trouble:
        text = f"The agent's commits are only in its worktree until the next turn: {reply.trouble}"
        draft.emit(NoteWritten(draft.new_id("note"), None, Status(text, "branch", "warning")))


def gate(state: State, point: Point) -> str | None:
    return "its branch to be fetched" if point == "idle" and state.branch_due else None


def evolve(due: str | None, event: Event, at: int) -> str | None:
    if isinstance(event, BranchDue):
        return event.id
    return None if isinstance(event, BranchHandedOut) else due


SLICE = Slice[State](
    "branch_due", evolve, react=react, pending=pending, on_reply=on_reply, gate=gate, show=show.SHOW
)
