"""The steps of one try at landing by merge.

    prepare ─▶ join ─▶ merge ─▶ make ─▶ setup ─▶ check ─▶ advance ─▶ leave ─▶ clear
                         ▲        ▲       │        │         │
                         │        └─ clear ◀─ it fails       │ the branch has moved
                         └────────── clear ◀─────────────────┘

After a failure, the untouched target is tested too, to see whose fault that is.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.landing import words
from moorage.events.decider.landing.types import (
    Advance,
    ClearScratch,
    Course,
    Ending,
    JoinLine,
    LandingRestarted,
    LandingStepped,
    LeaveLine,
    MakeScratch,
    MergeWork,
    PrepareLanding,
    StepTaken,
    Try,
)
from moorage.events.decider.schema import Draft, State
from moorage.events.decider.settings.honouring import sandbox_for_setup
from moorage.events.model import effects, envelope
from moorage.events.model.identity import Identity
from moorage.events.model.landing import LandingPlan
from moorage.events.model.operation import hosts_operation
from moorage.events.model.places import LOCAL

MAX_LOSSES = 5
BROKEN_FOR_MS = 3_600_000  # then the same commit is tested again, since the cause may lie outside


def line_of(identity: Identity, course: Course) -> str:
    machine = None if course.is_on_host else identity.node
    return f"line:{envelope.digest([machine, course.scratch.repository, course.into])[:16]}"


def _home(identity: Identity, own: Try, course: Course) -> Identity:
    """The session as it would be in the scratch worktree."""
    start = (own.merge.target if own.failure else own.merge.commit) if own.merge else ""
    top = identity.worktree.path if identity.worktree else identity.cwd
    cwd, tree = course.scratch.path + identity.cwd.removeprefix(top), course.scratch
    home = replace(identity, cwd=cwd, worktree=replace(tree, start=start))
    if not course.is_on_host:
        return home
    return replace(home, placement=None, location=replace(home.location, execution_host_id=LOCAL))


def pending(state: State, plan: LandingPlan, own: Try) -> Iterator[effects.Effect]:
    name, identity, asked = f"{own.id}-{own.steps}", state.identity, state.landing.asked
    if (course := own.course) is None:
        yield PrepareLanding(
            name, identity, plan, words.title(state), bool(asked and asked.is_parents)
        )
        return
    home = _home(identity, own, course)
    if own.step in ("join", "leave"):
        operation = hosts_operation("host", own.since, identity.epoch, name)
        command = (JoinLine if own.step == "join" else LeaveLine)(operation, identity.session_id)
        yield effects.Tell(name, line_of(identity, course), command)
    elif own.step == "merge":
        is_recent = own.since - state.landing.broken_at < BROKEN_FOR_MS
        broken, is_approved = state.landing.broken, bool(asked and asked.is_approved)
        given = (words.title(state), plan.squash, is_approved, broken if is_recent else None)
        yield MergeWork(name, identity, home, course, *given)
    elif own.step == "advance" and own.merge:
        yield Advance(name, home, course.into, own.merge)
    elif own.step in ("make", "clear"):
        yield (MakeScratch if own.step == "make" else ClearScratch)(name, home)
    elif state.lifecycle.hold != "shutdown":
        yield _run(name, home, own, course)


def _run(name: str, home: Identity, own: Try, course: Course) -> effects.Run:
    if own.step == "setup":
        # An agent that made a thread must not reach the network through that thread's set-up.
        sandbox = sandbox_for_setup(home, network=not home.depth)
        top, timeout_s = replace(home, cwd=course.scratch.path), course.setup_timeout_s
        return effects.Run(
            name, top, course.setup or "", own.since, timeout_s, sandbox, caches=True
        )
    sandbox = sandbox_for_setup(home, network=False)
    return effects.Run(name, home, course.check or "", own.since, course.check_timeout_s, sandbox)


def take(draft: Draft, own: Try, reply: effects.Result) -> Ending | None:
    """Takes the next step. Once there is none, it returns how the try has ended."""
    taken = reply if isinstance(reply, StepTaken) else StepTaken(reply.effect_id)
    if own.step == "clear" and own.ending:
        return own.ending
    if own.step == "prepare":
        draft.emit(LandingStepped("join", taken.course, most_attempts=taken.most_attempts))
        return taken.ending
    assert own.course is not None
    if isinstance(reply, effects.Ran):
        _take_run(draft, own, own.course, reply)
    elif own.step == "leave":
        draft.emit(LandingStepped("clear"))
    elif isinstance(reply, effects.Replied) and reply.refusal:
        end(draft, Ending("held", reply.refusal.message))
    elif own.step == "advance" and taken.ending:
        passed = True if own.course.check else None
        end(draft, replace(taken.ending, check_passed=passed))
    elif taken.ending:
        draft.emit(LandingStepped("leave", merge=taken.merge, ending=taken.ending))
    elif own.step == "advance":
        draft.emit(LandingRestarted("moved"))
    elif own.step == "merge":
        draft.emit(LandingStepped("make" if own.course.check else "advance", merge=taken.merge))
    elif own.step == "make":
        draft.emit(LandingStepped("setup" if own.course.setup else "check"))
    else:
        draft.emit(LandingStepped("make" if own.failure else "merge"))
    return None


def _take_run(draft: Draft, own: Try, course: Course, ran: effects.Ran) -> None:
    assert own.merge is not None
    is_setup = own.step == "setup"
    timeout_s = course.setup_timeout_s if is_setup else course.check_timeout_s
    was_killed = ran.exit_code is None or ran.exit_code < 0
    if was_killed and draft.now_ms - own.since < timeout_s * 1000 and own.losses < MAX_LOSSES:
        draft.emit(LandingRestarted("lost"))
    elif ran.exit_code != 0 and own.failure:
        end(draft, words.broken(course, own.merge, ran, is_setup=is_setup))
    elif ran.exit_code != 0:
        failure = words.failed(course, own.merge, ran, is_setup=is_setup)
        draft.emit(LandingStepped("clear", failure=failure))
    elif is_setup:
        draft.emit(LandingStepped("check"))
    elif own.failure:
        end(draft, own.failure)
    else:
        draft.emit(LandingStepped("advance"))


def end(draft: Draft, ending: Ending) -> None:
    draft.emit(LandingStepped("leave", ending=ending))


def evolve(own: Try, event: LandingStepped | LandingRestarted, at: int) -> Try:
    own = replace(own, steps=own.steps + 1, since=at)
    if isinstance(event, LandingRestarted):
        return replace(own, step="clear", failure=None, losses=own.losses + (event.why == "lost"))
    return replace(
        own,
        step=event.step,
        course=event.course or own.course,
        merge=event.merge or own.merge,
        failure=event.failure or own.failure,
        ending=event.ending or own.ending,
        most_attempts=event.most_attempts or own.most_attempts,
    )
