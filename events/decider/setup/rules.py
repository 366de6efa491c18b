"""A new workspace's set-up. The agent starts only once it has succeeded, or has been waived.

    due ──▶ running ──▶ done
    ▲ │ ▲      │
    │ ▼ └─── stuck ──▶ skipping ──▶ done
    untrusted ───────────▲

When the agent's start is called off, whatever is not done is due again.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.agent_process.types import AgentDelayed, AgentEnded
from moorage.events.decider.approvals.types import HOSTS_OWN, PromptRaised, PromptSettled
from moorage.events.decider.lifecycle.types import SessionCreated
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.settings.honouring import sandbox_for_setup
from moorage.events.decider.setup import prompts, show
from moorage.events.decider.setup.types import (
    RETRY_ONLINE,
    SKIP,
    ProjectRead,
    ReadProject,
    Setup,
    SetupBegan,
    SetupDue,
    SetupEnded,
    SetupPrinted,
    SetupStuck,
    SetupWaived,
    TrustAsked,
)
from moorage.events.decider.turns import rules as turns
from moorage.events.decider.workspace import rules as workspace
from moorage.events.decider.workspace.types import WorktreeMade
from moorage.events.model import effects
from moorage.events.model.identity import Identity
from moorage.events.model.items import Resolution
from moorage.events.model.places import Delay
from moorage.events.model.slice import Point, Slice

STEP = "set-up"
_AWAITED = {
    "untrusted": "a person to trust its set-up",
    "running": "its set-up",
    "stuck": "a person, since its set-up failed",
}


def _is_open(state: State) -> bool:
    return state.setup.stage not in ("none", "done") and state.process.phase != "none"


def _has_its_turn(state: State) -> bool:
    return _is_open(state) and not (workspace.gate(state, "start") or state.rewinding.is_laying)


def gate(state: State, point: Point) -> str | None:
    return "its set-up" if point in ("start", "idle") and _is_open(state) else None


def _at_the_top(identity: Identity) -> Identity:
    return replace(identity, cwd=identity.worktree.path) if identity.worktree else identity


def pending(state: State) -> Iterator[effects.Effect]:
    own = state.setup
    if not (_has_its_turn(state) and state.process.phase == "starting"):
        return
    name, identity = f"setup-{own.steps}", state.identity
    if own.stage == "due":
        yield ReadProject(name, identity, accept=own.project)
    elif own.stage == "untrusted" and own.project:
        yield ReadProject(name, identity, watch=own.project.name)
    elif own.stage == "running" and (run := own.run):
        sandbox, top = sandbox_for_setup(identity, network=own.network), _at_the_top(identity)
        given = effects.Run(name, top, run.command, own.began_at, run.timeout_s, sandbox)
        yield replace(given, caches=True, streams=True)


def on_reply(draft: Draft, _: effects.Effect, reply: effects.Result) -> None:
    own = draft.state.setup
    if isinstance(reply, ProjectRead):
        _take_project(draft, reply)
    elif isinstance(reply, effects.Printed) and own.item_id:
        if unseen := reply.text[max(0, own.printed - reply.start) :]:
            draft.emit(SetupPrinted(own.item_id, unseen))
    elif isinstance(reply, effects.Ran):
        _end(draft, reply.exit_code)
        if reply.exit_code != 0:
            _get_stuck(draft, prompts.failure(reply))


def _take_project(draft: Draft, read: ProjectRead) -> None:
    own, project = draft.state.setup, read.project
    if own.stage == "untrusted" and own.item_id:
        if project == own.project:
            return
        if project and own.project and project == replace(own.project, trusted=True):
            draft.emit(PromptSettled(own.item_id, _trusted_elsewhere(draft)))
        else:
            turns.cancel_prompt(draft, own.item_id)
    if project is None:
        _get_stuck(draft, f"The set-up cannot be read. {read.error}")
    elif project.commands.setup is None:
        draft.emit(SetupWaived())
    elif project.trusted:
        cwd = _at_the_top(draft.state.identity).cwd
        draft.emit(SetupBegan(draft.new_id("setup"), project.commands.setup, cwd, read.timeout_s))
    else:
        item_id = draft.new_id("setup")
        draft.emit(TrustAsked(item_id, project))
        draft.emit(PromptRaised(item_id, None, HOSTS_OWN, prompts.to_trust(project)))


def _trusted_elsewhere(draft: Draft) -> Resolution:
    return Resolution("resolved", "accept", "host", draft.now_ms)


def _end(draft: Draft, exit_code: int | None) -> None:
    own = draft.state.setup
    assert own.item_id is not None
    draft.emit(SetupEnded(own.item_id, exit_code, max(0, draft.now_ms - own.began_at)))


def _get_stuck(draft: Draft, why: str) -> None:
    """Even a headless session waits: its agent would do poor work, and nobody would know why."""
    state, item_id = draft.state, draft.new_id("setup")
    sandbox = sandbox_for_setup(state.identity, network=state.setup.network)
    question = prompts.what_now(why, had_network=sandbox.is_open or sandbox.network_access)
    draft.emit(SetupStuck(item_id))
    draft.emit(PromptRaised(item_id, None, HOSTS_OWN, question))


def react(draft: Draft) -> None:
    if draft.state.setup.stage == "running" and draft.state.process.phase != "starting":
        _end(draft, None)
    if draft.state.setup.stage == "skipping":
        draft.emit(SetupWaived(skipped=True))
    state, before = draft.state, draft.state.process.delay
    if _has_its_turn(state) and state.process.phase == "stopping":
        draft.emit(AgentEnded(None))  # there is no process to stop
    elif state.setup.stage in _AWAITED and state.process.phase == "starting":
        # As with a clone, callers are answered now, and not kept waiting for the agent.
        if before != (delay := Delay("clone", _AWAITED[state.setup.stage], STEP)):
            draft.emit(AgentDelayed(delay))
    elif state.setup.stage == "done" and before and before.step == STEP:
        draft.emit(AgentDelayed(None))


def evolve(own: Setup, event: Event, at: int) -> Setup:
    if isinstance(event, SessionCreated):
        wanted = event.identity.setup
        is_its = wanted and wanted.session_id == event.identity.session_id
        return Setup("due", network=wanted.network) if wanted and is_its else own
    if own.stage == "none":
        return Setup("due", network=event.network) if isinstance(event, SetupDue) else own
    then = Setup("due", own.steps + 1, network=own.network)
    match event:
        case TrustAsked(item_id, project):
            return replace(then, stage="untrusted", item_id=item_id, project=project)
        case SetupBegan(item_id):
            return replace(then, stage="running", item_id=item_id, run=event, began_at=at)
        case SetupPrinted(text=text):
            return replace(own, printed=own.printed + len(text))
        case SetupEnded(exit_code=0) | SetupWaived():
            return replace(then, stage="done")
        case SetupStuck(item_id):
            return replace(then, stage="stuck", item_id=item_id)
        case PromptSettled(item_id, resolution) if item_id == own.item_id:
            return _answered(own, then, resolution.selected_option_id)
        case SetupEnded() | WorktreeMade():  # one that is made again is set up again
            return then
        case AgentEnded() if own.stage == "due":
            return replace(then, project=own.project)
    return own


def _answered(own: Setup, then: Setup, option_id: str | None) -> Setup:
    if option_id in (SKIP, "decline"):
        return replace(then, stage="skipping")
    if option_id == "accept":
        return replace(then, project=own.project)
    return replace(then, network=own.network or option_id == RETRY_ONLINE)


SLICE = Slice[State](
    "setup", evolve, react=react, pending=pending, on_reply=on_reply, gate=gate, show=show.SHOW
)
