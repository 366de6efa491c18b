"""Turns: knowing whether one runs, interrupting it, and closing all that it leaves open."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.agent_process.types import AgentEnded
from moorage.events.decider.approvals.types import PromptRaised, PromptSettled
from moorage.events.decider.context.types import ContextWasReset, UsageCounted
from moorage.events.decider.delivery.types import MessagesAccepted
from moorage.events.decider.fallback.types import AgentReplaced
from moorage.events.decider.imports.types import PastImported
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.output.types import (
    MessageWritten,
    NoteWritten,
    TextAppended,
    ToolAbandoned,
    ToolWritten,
)
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.spending.types import Spent
from moorage.events.decider.turns import show
from moorage.events.decider.turns.types import (
    Cancel,
    Certainty,
    FlagsChanged,
    InterruptRequested,
    OpenTurn,
    RefreshSet,
    SteeringRefused,
    TurnConfirmed,
    TurnEnded,
    TurnIdentified,
    Turns,
    TurnStarted,
)
from moorage.events.model import effects
from moorage.events.model import observations as seen
from moorage.events.model.edits import message_item_id
from moorage.events.model.items import Final, Resolution, Status, Turn, TurnError
from moorage.events.model.results import Cancelled
from moorage.events.model.session import Flag
from moorage.events.model.slice import Slice
from moorage.events.model.spending import NO_COST, cost_of
from moorage.events.model.usage import add
from moorage.events.text.wording import PLAN_ITEM

# Far more than a model can say at once. It bounds a message and an answer, which are read whole.
MAX_UNBROKEN_CHARS = 4 * 2**20
FLOODED = TurnError("The agent wrote over 4 Mi characters with no tool call.", "outputLimit")
ENDED_IDS_KEPT = 32
EARLY_ITEMS_KEPT = 256

_WORK = {MessageWritten, ToolWritten, UsageCounted, Spent}


def cancel(draft: Draft, command: Cancel) -> None:
    turn = draft.state.turns.open
    note = Status("Stop requested", presentation="cancel")
    if stops := is_stopped_by(draft.state, command):
        if turn and turn.interrupt != "enforced":
            draft.emit(NoteWritten(draft.new_id("note"), turn.id, note))
            interrupt(draft, enforced=True)
        elif turn is None and not draft.state.process.stopping_subagents:
            draft.emit(NoteWritten(draft.new_id("note"), None, note))
        agent_process.stop_subagents(draft)
    operations.done(draft, command.operation, Cancelled(command.turn_id, stops))


def is_stopped_by(state: State, command: Cancel) -> bool:
    turn = state.turns.open
    return turn.id == command.turn_id if turn else command.subagents and state.process.awaited


def is_flooded(turn: OpenTurn | None) -> bool:
    return turn is not None and turn.unbroken_chars > MAX_UNBROKEN_CHARS


def stop_a_flood(draft: Draft) -> None:
    if (turn := draft.state.turns.open) and is_flooded(turn) and turn.interrupt != "enforced":
        interrupt(draft, enforced=True)


def interrupt(draft: Draft, *, enforced: bool) -> None:
    """An enforced interrupt costs the agent its process if the turn does not end in time."""
    draft.emit(InterruptRequested(enforced))
    if (turn := draft.state.turns.open) and turn.certainty == "unnamed":
        refresh(draft)


def refresh(draft: Draft) -> None:
    draft.emit(RefreshSet(draft.new_id("read")))


def begin(
    draft: Draft, turn_id: str, certainty: Certainty, user_item_id: str | None = None
) -> None:
    """Notes that `turn_id` runs: as a new turn, or as the true name of the open one."""
    turn = draft.state.turns.open
    if turn_id in draft.state.turns.ended_ids:
        return
    if turn and turn.id != turn_id and turn.certainty in ("confirmed", "inferred"):
        finish(draft, seen.TurnFinished(turn.id, None))
        turn = None
    if turn is None:
        started = Turn(turn_id, "running", user_item_id=user_item_id, started_at=draft.now_ms)
        draft.emit(TurnStarted(draft.new_id("turn"), started, certainty))
        return
    user_item_id = turn.lifecycle.user_item_id or user_item_id
    known = replace(turn.lifecycle, turn_id=turn_id, user_item_id=user_item_id)
    if known != turn.lifecycle:
        relabelled = turn.early_items if turn.id != turn_id else ()
        draft.emit(TurnIdentified(turn.item_id, known, relabelled))
    if certainty == "confirmed" and turn.certainty != "confirmed":
        draft.emit(TurnConfirmed())


def owner(draft: Draft, turn_id: str | None, *, in_flight: bool) -> str | None:
    """The turn that an item belongs to. One that is in flight proves that a turn runs."""
    turns = draft.state.turns
    if turn_id in turns.ended_ids:
        return turn_id
    if turns.open:
        return turns.open.id
    if in_flight:
        turn_id, named = turn_id or draft.new_id("unnamed"), turn_id is not None
        begin(draft, turn_id, "inferred" if named else "unnamed")
    return turn_id


def observe(draft: Draft, observation: seen.TurnObservation) -> None:
    turns = draft.state.turns
    turn = turns.open
    match observation:
        case seen.TurnBegan(turn_id, message_id):
            begin(draft, turn_id, "confirmed", message_id and message_item_id(message_id))
        case seen.TurnFinished(turn_id) if turn and turn_id not in turns.ended_ids:
            if turn_id in (None, turn.id) or turn.certainty in ("promised", "unnamed"):
                finish(draft, observation)
        case seen.StatusChanged(active, flags):
            _set_flags(draft, flags)
            if not active and turn and turn.certainty in ("inferred", "unnamed"):
                finish(draft, seen.TurnFinished(turn.id, None))
        case seen.StatusRead():
            _reconcile(draft, observation)


def _set_flags(draft: Draft, flags: tuple[Flag, ...]) -> None:
    if flags != draft.state.turns.flags:
        draft.emit(FlagsChanged(flags))


def _reconcile(draft: Draft, read: seen.StatusRead) -> None:
    turn, latest = draft.state.turns.open, read.latest
    if read.read_id == draft.state.turns.refresh_id:
        draft.emit(RefreshSet(None))
    if read.active is None or read.about != (turn.item_id if turn else None):
        return
    if read.active and latest and latest.turn_id and latest.status is None:
        begin(draft, latest.turn_id, "confirmed")
    elif not read.active and turn:
        is_ours = latest is not None and latest.turn_id == turn.id
        finish(draft, latest if latest and is_ours else seen.TurnFinished(turn.id, None))


def read_status(state: State, read_id: str) -> effects.ReadStatus:
    turn = state.turns.open
    # An agent may still call itself idle just after it has promised a turn.
    about = turn.item_id if turn and turn.certainty != "promised" else None
    return effects.ReadStatus(read_id, about)


def finish(draft: Draft, end: seen.TurnFinished) -> None:
    turn = draft.state.turns.open
    assert turn is not None
    stopped = turn.interrupt is not None or draft.state.process.phase == "stopping"
    ended = replace(turn.lifecycle, state="interrupted", completed_at=draft.now_ms)
    if draft.state.denials.tripped:
        ended = replace(ended, outcome="cancellation", error=draft.state.denials.error)
    elif is_flooded(turn):
        ended = replace(ended, outcome="failure", error=FLOODED)
    elif end.status == "failed":
        error = _with_advice(end.error or TurnError("The turn failed."), end.limit, draft.state)
        ended = replace(ended, outcome="failure", error=error)
    elif end.status == "interrupted" or (end.status is None and stopped):
        ended = replace(ended, outcome="cancellation")
    else:
        final = Final("", turn.answer) if turn.answer else None
        ended = replace(ended, state="completed", outcome="success", final=final)
    limit = end.limit if ended.outcome == "failure" else None
    _close(draft, turn, ended, limit)
    if limit and limit.new_key and draft.state.lifecycle.can.resume:
        agent_process.stop(draft, "unload")


def _with_advice(error: TurnError, limit: seen.Limit | None, state: State) -> TurnError:
    if limit is None or limit.kind != "login" or "Log in with" in error.message:
        return error
    advice = f"Log in to {state.identity.agent} again, or mend its key. `moorage doctor` checks it."
    # It comes first, since lists show only the start of a reason.
    return replace(error, message=f"{advice} The error: {error.message}")


def _close(draft: Draft, turn: OpenTurn, ended: Turn, limit: seen.Limit | None = None) -> None:
    prompts = [prompt for prompt in draft.state.approvals.open if prompt.turn_id == turn.id]
    unapproved = {getattr(prompt.body, "tool_item_id", None) for prompt in prompts}
    for work in draft.state.work:
        if work.turn_id == turn.id and not work.abandoned:
            runs = work.is_command and work.item_id not in unapproved
            draft.emit(ToolAbandoned(work.item_id, runs and ended.outcome != "cancellation"))
    for prompt in prompts:
        cancel_prompt(draft, prompt.item_id)
    draft.emit(TurnEnded(turn.item_id, replace(ended, usage=turn.usage, cost=turn.cost), limit))


def cancel_prompt(draft: Draft, item_id: str) -> None:
    draft.emit(PromptSettled(item_id, Resolution("cancelled", None, None, draft.now_ms)))


def react(draft: Draft) -> None:
    """Without an agent nothing runs, and nobody waits for an answer."""
    process = draft.state.process
    if process.phase != "none":
        return
    if turn := draft.state.turns.open:
        if not process.end_seen:
            _close(draft, turn, replace(turn.lifecycle, state="unverifiable"))
        elif process.error is None:
            finish(draft, seen.TurnFinished(turn.id, "interrupted"))
        else:
            error = TurnError(process.error, "agentExited")
            finish(draft, seen.TurnFinished(turn.id, "failed", error))
    for work in draft.state.work:
        draft.emit(ToolAbandoned(work.item_id))
    prompts = draft.state.approvals
    is_closed = draft.state.lifecycle.hold in ("closing", "closed")
    for prompt in prompts.open if is_closed else prompts.blocking:
        if is_closed or not prompt.item_id.startswith(PLAN_ITEM):  # which any agent can carry out
            cancel_prompt(draft, prompt.item_id)


def pending(state: State) -> Iterator[effects.Effect]:
    if state.process.phase != "ready":
        return
    if state.turns.refresh_id:
        yield read_status(state, state.turns.refresh_id)
    if (turn := state.turns.open) is None:
        return
    if turn.certainty == "promised":
        yield effects.Timer(f"confirm:{turn.item_id}", "request")
    elif turn.interrupt and turn.certainty != "unnamed":
        yield effects.Interrupt(f"interrupt:{turn.item_id}:{turn.id}", turn.id)
    if turn.interrupt == "enforced":
        yield effects.Timer(f"cancel:{turn.item_id}", "cancel")


def on_timer(draft: Draft, timer: effects.Timer) -> None:
    if timer.kind == "cancel":
        agent_process.stop(draft, "cancel")
    else:
        draft.emit(TurnConfirmed())
        refresh(draft)


def evolve(turns: Turns, event: Event, at: int) -> Turns:
    if type(event) is TextAppended:  # these come first, since they are nearly all of a log
        return _with_text(turns, event)
    match event:
        case _ if type(event) in _WORK:
            if turns.open is None:
                return turns
            has_output = turns.has_output or type(event) in (MessageWritten, ToolWritten)
            return replace(turns, open=_with_work(turns.open, event), has_output=has_output)
        case ContextWasReset(handle=fresh) if fresh is not None:
            return replace(turns, has_output=False)
        case AgentReplaced():
            return replace(turns, has_output=False)
        case TurnStarted(item_id, lifecycle, certainty):
            early = (lifecycle.user_item_id,) if lifecycle.user_item_id else ()
            opened = OpenTurn(item_id, lifecycle, certainty, early_items=early)
            return replace(turns, open=opened, latest_item_id=item_id, started=turns.started + 1)
        case TurnEnded(turn=ended):
            ended_ids = (*turns.ended_ids, ended.turn_id)[-ENDED_IDS_KEPT:]
            return replace(turns, open=None, ended_ids=ended_ids, flags=())
        case FlagsChanged(flags):
            return replace(turns, flags=flags)
        case RefreshSet(read_id):
            return replace(turns, refresh_id=read_id)
        case AgentEnded():
            return replace(turns, refresh_id=None, flags=())
        case PastImported(entries):
            ids = [e.item_id for e in entries if getattr(e.body, "turn_lifecycle", None)]
            return replace(turns, latest_item_id=ids[-1]) if ids else turns
    if turns.open is None:
        return turns
    return replace(turns, open=_evolve_open(turns.open, event))


def _evolve_open(turn: OpenTurn, event: Event) -> OpenTurn:
    match event:
        case TurnConfirmed():
            return replace(turn, certainty="confirmed", early_items=())
        case TurnIdentified(turn=known):
            certainty = "inferred" if turn.certainty == "unnamed" else turn.certainty
            steerable = turn.steerable or known.turn_id != turn.id
            return replace(turn, lifecycle=known, certainty=certainty, steerable=steerable)
        case InterruptRequested(enforced):
            return replace(turn, interrupt="enforced" if enforced else turn.interrupt or "asked")
        case SteeringRefused():
            return replace(turn, steerable=False)
        case MessagesAccepted(message_ids, turn_id=turn.id):
            return _with_items(turn, *map(message_item_id, message_ids))
        case NoteWritten(item_id, turn.id) | PromptRaised(item_id, turn.id):
            return _with_items(turn, item_id)
    return turn


def _with_text(turns: Turns, event: TextAppended) -> Turns:
    if (turn := turns.open) is None or event.turn_id != turn.lifecycle.turn_id:
        return turns
    if event.item_id not in turn.streaming:
        turn = _with_message(turn, event.item_id, event.role, event.phase)
        turn = replace(turn, streaming=(*turn.streaming, event.item_id)[-EARLY_ITEMS_KEPT:])
    turn = replace(turn, unbroken_chars=turn.unbroken_chars + len(event.text))
    return replace(turns, open=turn, has_output=True)


def _with_work(turn: OpenTurn, event: Event) -> OpenTurn:
    match event:
        case MessageWritten(item_id, turn.id, body, was=was):
            if was in turn.streaming:
                answer = tuple(item_id if each == was else each for each in turn.answer)
                return replace(turn, streaming=_without(turn.streaming, was), answer=answer)
            if item_id not in turn.streaming:
                turn = replace(turn, unbroken_chars=turn.unbroken_chars + len(body.text))
                return _with_message(turn, item_id, body.role, body.phase)
            answer = _without(turn.answer, item_id) if body.phase == "commentary" else turn.answer
            return replace(turn, streaming=_without(turn.streaming, item_id), answer=answer)
        case ToolWritten(item_id, turn.id, first=True):
            chars = turn.unbroken_chars if is_flooded(turn) else 0
            return replace(_with_items(turn, item_id), answer=(), unbroken_chars=chars)
        case UsageCounted(added):
            return replace(turn, usage=add(turn.usage, added) if turn.usage else added)
        case Spent(charge):
            return replace(turn, cost=(turn.cost or NO_COST) + cost_of(charge))
    return turn


def _with_message(turn: OpenTurn, item_id: str, role: str, phase: str | None) -> OpenTurn:
    turn = _with_items(turn, item_id)
    if role == "reasoning":
        return replace(turn, answer=())
    if role == "assistant" and phase != "commentary" and item_id not in turn.answer:
        return replace(turn, answer=(*turn.answer, item_id))
    return turn


def _with_items(turn: OpenTurn, *item_ids: str) -> OpenTurn:
    if turn.certainty == "confirmed":
        return turn
    early = tuple(dict.fromkeys((*turn.early_items, *item_ids)))
    return replace(turn, early_items=early[:EARLY_ITEMS_KEPT])


def _without(ids: tuple[str, ...], item_id: str | None) -> tuple[str, ...]:
    return tuple(other for other in ids if other != item_id)


SLICE = Slice[State](
    "turns",
    evolve,
    folds_frequent=(TextAppended, NoteWritten, *_WORK),
    inputs={Cancel: cancel, seen.TurnObservation: observe},
    react=react,
    pending=pending,
    on_timer=on_timer,
    show=show.SHOW,
)
