"""A bisection has a worktree of its own, so the session may go on meanwhile.

making ──▶ setup ──▶ laying ⇄ testing ──▶ removing ──▶ done
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.bisecting import searching, show
from moorage.events.decider.bisecting.types import (
    Bisect,
    BisectionBegan,
    BisectionStepped,
    BisectionStopped,
    ScratchReady,
    Search,
    StopBisecting,
    TurnTried,
    WorkOnScratch,
)
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.settings.honouring import sandbox_for_setup
from moorage.events.model import effects, refusals
from moorage.events.model.checkpoints import Trial
from moorage.events.model.refusals import Refusal
from moorage.events.model.slice import Slice
from moorage.events.model.stream import Restored

OUTPUT_CHARS = 2000
STOPPED = "The bisection was stopped."


def is_under_way(state: State) -> bool:
    return state.bisecting is not None and state.bisecting.step != "done"


def begin(draft: Draft, command: Bisect) -> Refusal | None:
    if is_under_way(draft.state):
        advice = "Wait for it, or end it with `moorage bisect SESSION --stop`."
        return Refusal(refusals.CONFLICT, f"The session is being bisected already. {advice}")
    draft.emit(BisectionBegan(command.operation.id, command.plan))
    assert draft.state.bisecting is not None
    operations.done(draft, command.operation, searching.report(draft.state.bisecting, ()))
    return None


def stop(draft: Draft, _: object = None) -> None:
    own = draft.state.bisecting
    if own and own.step in ("setup", "testing"):
        draft.emit(BisectionStepped("removing", error=STOPPED))
    elif own and own.step in ("making", "laying") and not own.is_stopping:
        draft.emit(BisectionStopped())


def react(draft: Draft) -> None:
    if draft.state.lifecycle.hold in ("closing", "shutdown"):
        stop(draft)


def pending(state: State) -> Iterator[effects.Effect]:
    if (own := state.bisecting) is None or own.step == "done" or state.shelf is None:
        return
    plan, name = own.plan, f"bisect-{own.id[-8:]}-{own.steps}"
    scratch = replace(plan.scratch, epoch=state.identity.epoch)  # by which sweeps spare its runs
    if own.step == "setup" and plan.setup and scratch.worktree and scratch.setup:
        top = replace(scratch, cwd=scratch.worktree.path)
        sandbox = sandbox_for_setup(scratch, network=scratch.setup.network)
        yield effects.Run(
            name, top, plan.setup, own.since, plan.setup_timeout_s, sandbox, caches=True
        )
    elif own.step == "testing":
        sandbox = sandbox_for_setup(scratch, network=False)
        yield effects.Run(name, scratch, plan.command, own.since, plan.timeout_s, sandbox)
    else:
        leaves = own.is_stopping or state.lifecycle.deleting
        capture = dict(plan.names).get(own.turn if own.turn is not None else -1, plan.names[-1][1])
        yield WorkOnScratch(name, scratch, state.shelf, leaves, own.step, capture)


def on_reply(draft: Draft, _: effects.Effect, reply: effects.Result) -> None:
    own = draft.state.bisecting
    assert own is not None
    if own.step == "removing":
        draft.emit(BisectionStepped("done"))
    elif error := STOPPED if own.is_stopping else _trouble(own, reply):
        draft.emit(BisectionStepped("removing", error=error))
    elif own.step == "laying":
        draft.emit(BisectionStepped("testing", own.turn))
    elif own.step == "making" and own.plan.setup:
        draft.emit(BisectionStepped("setup"))
    else:
        trials = own.trials
        if own.turn is not None and isinstance(reply, effects.Ran):
            trials += (Trial(own.turn, reply.exit_code or 0, reply.output[-OUTPUT_CHARS:]),)
            draft.emit(TurnTried(trials[-1]))
        turn = searching.next_turn([turn for turn, _ in own.plan.names], trials)
        draft.emit(BisectionStepped("removing" if turn is None else "laying", turn))


def _trouble(own: Search, reply: effects.Result) -> str | None:
    if isinstance(reply, ScratchReady):
        return reply.error
    assert isinstance(reply, effects.Ran)
    output = reply.output[-OUTPUT_CHARS:]
    if own.step == "setup" and reply.exit_code != 0:
        return f"The set-up failed in the worktree for bisecting:\n{output}"
    return f"Turn {own.turn} got no verdict:\n{output}" if reply.exit_code is None else None


def evolve(own: Search | None, event: Event, at: int) -> Search | None:
    match event:
        case BisectionBegan(bisection_id, plan):
            return Search(bisection_id, plan, since=at)
        case BisectionStepped(step, turn, error) if own:
            stepped = replace(own, step=step, turn=turn, since=at, steps=own.steps + 1)
            return replace(stepped, error=own.error or error, is_stopping=False)
        case TurnTried(trial) if own:
            return replace(own, trials=(*own.trials, trial))
        case BisectionStopped() if own:
            return replace(own, is_stopping=True)
    return own


SLICE = Slice[State](
    "bisecting",
    evolve,
    inputs={Bisect: begin, StopBisecting: stop},
    before={Restored: stop},
    react=react,
    pending=pending,
    on_reply=on_reply,
    show=show.SHOW,
)
