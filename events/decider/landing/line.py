"""A branch's line, in which landings take their turns. The first in it has the branch."""

from __future__ import annotations

from moorage.events.decider.landing import show
from moorage.events.decider.landing.types import JoinLine, LeaveLine, LineJoined, LineLeft
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.schema import LineDraft, LineState
from moorage.events.model.operation import OperationOpened
from moorage.events.model.slice import Slice
from moorage.events.model.stream import Restored


def join(draft: LineDraft, command: JoinLine) -> None:
    _take_out(draft, command.session_id)
    draft.emit(OperationOpened(command.operation, "other", 0))
    draft.emit(LineJoined(command.session_id, command.operation.id))
    if len(draft.state.waiting) == 1:
        operations.settle(draft, command.operation.id, None)


def leave(draft: LineDraft, command: LeaveLine) -> None:
    _take_out(draft, command.session_id)
    operations.acknowledge(draft, command.operation)


def restored(draft: LineDraft, _: Restored) -> None:
    """A restore calls off every landing."""
    for each in reversed(draft.state.waiting):
        _take_out(draft, each.session_id)


def _take_out(draft: LineDraft, session_id: str) -> None:
    before = draft.state.waiting
    if own := next((each for each in before if each.session_id == session_id), None):
        draft.emit(LineLeft(session_id))
        if len(before) > 1:  # either its own wait ends, or the next one's
            operations.settle(draft, (before[1] if own is before[0] else own).operation_id, None)


def evolve(waiting: tuple[LineJoined, ...], event: object, at: int) -> tuple[LineJoined, ...]:
    if isinstance(event, LineLeft):
        return tuple(each for each in waiting if each.session_id != event.session_id)
    return (*waiting, event) if isinstance(event, LineJoined) else waiting


SLICE = Slice[LineState](
    "waiting",
    evolve,
    inputs={JoinLine: join, LeaveLine: leave, Restored: restored},
    keeps_awake=lambda state: state.waiting,
    show=show.SHOW_LINE,
)
