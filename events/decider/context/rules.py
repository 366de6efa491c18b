"""The agent's context: how many tokens it has used, and compacting or clearing it."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.agent_process.types import AgentEnded, AgentLaunched
from moorage.events.decider.context import show
from moorage.events.decider.context.types import (
    CommandBegan,
    CommandEnded,
    CommandQueued,
    Context,
    ContextWasReset,
    OpenCommand,
    ResetContext,
    UsageCounted,
)
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.imports.types import ImportEnded
from moorage.events.decider.lifecycle import rules as lifecycle
from moorage.events.decider.lifecycle.types import BranchChosen
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.turns import rules as turns
from moorage.events.decider.turns.types import InterruptRequested, TurnEnded
from moorage.events.model import effects, refusals
from moorage.events.model import observations as seen
from moorage.events.model.items import ContextCommand, ContextReset
from moorage.events.model.refusals import Refusal
from moorage.events.model.results import CommandOutcome
from moorage.events.model.slice import Slice
from moorage.events.model.usage import ContextUse, Usage, add, increase
from moorage.events.text import money
from moorage.events.text.cutting import quoted
from moorage.events.text.wording import FROM_HOST


def reset(draft: Draft, command: ResetContext) -> Refusal | None:
    if refusal := objection(draft.state, command.command) or lifecycle.release_hold(draft):
        return refusal
    operations.begin(draft, command.operation, "other")
    draft.emit(CommandQueued(command.operation.id, command.command))
    return None


def objection(state: State, command: ContextCommand) -> Refusal | None:
    if running := state.context.command:
        return Refusal(refusals.CONFLICT, f"A {running.command} is already under way.")
    if command == "compact" and not state.lifecycle.can.compact:
        message = f"{state.identity.agent} cannot compact its context. It can be cleared."
        return Refusal(refusals.INVALID, message)
    return _at_cap(state) if command == "compact" else None


def _at_cap(state: State) -> Refusal | None:
    halt = state.caps.halt
    return Refusal(refusals.INVALID, money.why_halted(halt)) if halt else None


def observe(draft: Draft, observation: seen.ContextObservation) -> None:
    context, turn = draft.state.context, draft.state.turns.open
    running = context.command if context.command and context.command.phase == "running" else None
    match observation:
        case seen.UsageReported():
            _count(draft, observation)
        case seen.UsageAdded(added, use) if added.total_tokens or use not in (None, context.use):
            draft.emit(UsageCounted(added, context.reported, use or context.use))
        case seen.Compacted():
            asked = context.compaction_overdue or (running and running.command == "compact")
            compaction = ContextReset("compact", "manual" if asked else "auto")
            draft.emit(
                ContextWasReset(draft.new_id("reset"), turn.id if turn else None, compaction)
            )
        case seen.Cleared(handle):
            clearing = ContextReset("clear", "manual")
            draft.emit(ContextWasReset(draft.new_id("reset"), None, clearing, handle))
        case seen.CommandFailed(cause) if running:
            end(draft, CommandOutcome(running.command, "unknown", cause))


def _count(draft: Draft, report: seen.UsageReported) -> None:
    context = draft.state.context
    added = increase(context.reported, report.total)
    # A new agent counts on from what the last one saved, which may be less than it reported.
    reported = add(context.reported, added) if context.reported_by_this_child else report.total
    use = context.use
    if report.context_tokens:
        window = report.context_window
        use = ContextUse(report.context_tokens, window, "reported" if window else "estimated")
    if (reported, use) != (context.reported, context.use) or not context.reported_by_this_child:
        draft.emit(UsageCounted(added, reported, use))


def end(draft: Draft, outcome: CommandOutcome | Refusal, *, overdue: bool = False) -> None:
    command = draft.state.context.command
    assert command is not None
    draft.emit(CommandEnded(overdue))
    if command.then is None:
        operations.settle(draft, command.operation_id, outcome)
    elif command.then and not draft.state.lifecycle.hold:
        trouble = outcome.message if isinstance(outcome, Refusal) else outcome.error
        message_id = draft.new_name("compacted")
        delivery.tell(draft, message_id, after_compaction(command.then, trouble))


def react(draft: Draft) -> None:
    state, command, turn = draft.state, draft.state.context.command, draft.state.turns.open
    if command is None:
        return
    if command.phase == "queued":
        _begin_when_quiet(draft, command.command)
    elif command.phase == "done":
        if turn is None:
            end(draft, CommandOutcome(command.command, "completed"))
    elif state.process.phase == "none":
        cause = state.process.error or "The agent was stopped."
        end(draft, CommandOutcome(command.command, "unknown", cause))
    elif turn is None and (ended := _ended_turn(draft)):
        cause = ended.turn.error.message if ended.turn.error else "The compaction was interrupted."
        end(draft, CommandOutcome(command.command, "unknown", cause))


def _ended_turn(draft: Draft) -> TurnEnded | None:
    """A turn that ended since the command began: an agent may compact in a turn of its own."""
    for event in reversed(draft.events):
        if isinstance(event, CommandBegan):
            break
        if isinstance(event, TurnEnded):
            return event
    return None


def _begin_when_quiet(draft: Draft, kind: ContextCommand) -> None:
    state, turn = draft.state, draft.state.turns.open
    if state.lifecycle.hold or state.process.phase == "unproved":
        end(draft, Refusal(refusals.CONFLICT, "The agent was stopped meanwhile."))
    elif agent_process.has_given_up(state.process):
        end(draft, Refusal(refusals.PROVIDER_UNAVAILABLE, state.process.error or ""))
    elif kind == "compact" and (refusal := _at_cap(state)):
        end(draft, refusal)
    elif turn and not turn.interrupt:
        turns.interrupt(draft, enforced=False)
    elif state.process.phase == "ready" and not (
        turn or state.delivery.attempt or state.outgoing("doubtful")
    ):
        may_clear = kind == "clear" and not state.bindings.is_under_way
        if state.bindings.is_in_force or may_clear:
            draft.emit(CommandBegan())


def pending(state: State) -> Iterator[effects.Effect]:
    command = state.context.command
    if command is None or state.process.phase != "ready":
        return
    name = f"{command.phase}:{command.operation_id}:{state.process.fence}"
    compacting = command.phase == "running" and command.command == "compact"
    if compacting:
        yield effects.Compact(name, state.lifecycle.model)
    elif command.phase == "running":
        yield agent_process.open_effect(state, name, resume=False)
    yield effects.Timer(f"deadline:{name}", "compact" if compacting else "request")


def on_timer(draft: Draft, timer: effects.Timer) -> None:
    command = draft.state.context.command
    assert command is not None
    if command.phase == "queued":
        end(draft, Refusal(refusals.CONFLICT, "The running turn did not end in time."))
    elif command.phase == "done":
        end(draft, CommandOutcome(command.command, "completed"))
    else:
        cause = f"The agent did not confirm the {command.command} in time."
        end(draft, CommandOutcome(command.command, "unknown", cause), overdue=True)
        if command.command == "clear":
            # Otherwise the conversation could be swapped later, under a running turn.
            agent_process.stop(draft, "fault", cause)


def evolve(context: Context, event: Event, at: int) -> Context:
    command = context.command
    match event:
        case UsageCounted(added, reported, use):
            counted = replace(context, total=add(context.total, added), reported=reported, use=use)
            return replace(counted, reported_by_this_child=True)
        case AgentEnded():
            return replace(context, reported_by_this_child=False, compaction_overdue=False)
        case BranchChosen(branch):
            return replace(context, inherited=branch.source.reported if branch.source else Usage())
        case AgentLaunched() if context.inherited:
            start = context.inherited
            return Context(context.total, start, reported_at_point=start, command=command)
        case ImportEnded(usage=usage) if usage:
            # It was spent elsewhere, so no turn of ours counts it.
            return replace(context, reported=usage, reported_at_point=usage)
        case CommandQueued(operation_id, kind, then):
            return replace(context, command=OpenCommand(operation_id, kind, then=then))
        case InterruptRequested(enforced=True) if command and command.then:
            return replace(context, command=replace(command, then=""))
        case TurnEnded(turn=turn) if turn.outcome == "success":
            return replace(context, reported_at_point=context.reported)
        case CommandBegan() if command:
            return replace(context, command=replace(command, phase="running"))
        case CommandEnded(overdue):
            return replace(context, command=None, compaction_overdue=overdue)
        case ContextWasReset(reset=done):
            if command and command.phase == "running" and command.command == done.kind:
                command = replace(command, phase="done")
            reported = Usage() if done.kind == "clear" else context.reported
            return replace(
                context, use=None, command=command, reported=reported, compaction_overdue=False
            )
    return context


def after_compaction(note: str, trouble: str | None) -> str:
    how = f"could not be compacted: {quoted(trouble)}" if trouble else "has been compacted."
    return f"{FROM_HOST} Your context {how}\nCarry on. Your own note to yourself: {quoted(note)}"


SLICE = Slice[State](
    "context",
    evolve,
    folds_frequent=(UsageCounted,),
    inputs={ResetContext: reset, seen.ContextObservation: observe},
    react=react,
    pending=pending,
    on_timer=on_timer,
    show=show.SHOW,
)
