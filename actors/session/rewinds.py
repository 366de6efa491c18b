"""What a rewind or a fork with its own files needs. These block, and raise LaunchError."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from moorage.actors.codecs.registry import CODECS
from moorage.actors.errors import LaunchError
from moorage.actors.machine import rewound_worktrees
from moorage.actors.machine.checkpoints import capturing, store
from moorage.actors.runtime.shared import Runtime
from moorage.actors.session import forks
from moorage.events.decider.checkpoints import finding
from moorage.events.decider.imports import forking
from moorage.events.decider.lifecycle.types import Create
from moorage.events.decider.rewinding import planning, words
from moorage.events.decider.rewinding.types import Destination, RewindInPlace
from moorage.events.decider.schema import State
from moorage.events.model.checkpoints import Digest, Kept
from moorage.events.model.identity import Copy
from moorage.events.model.operation import Operation
from moorage.events.model.refusals import Refusal
from moorage.events.model.stream import DIRECTORY
from moorage.events.task_tools import bounds
from moorage.events.text.wording import NO_CHECKPOINTS, short_id
from moorage.storage import checkpoints, index, log, queries

T = TypeVar("T")
Env = Mapping[str, str] | None


def _given(outcome: T | Refusal) -> T:
    if isinstance(outcome, Refusal):
        raise LaunchError(outcome.message)
    return outcome


def _find(
    runtime: Runtime, session_id: str, turn: int, *, in_place: bool
) -> tuple[State, Sequence[Kept], Copy, Destination]:
    with runtime.store.read() as txn:
        journal, loaded = queries.pages(txn, session_id).journal, log.load(txn, session_id.lower())
        state, kept, end = loaded.state, checkpoints.kept(txn, loaded), journal.sequence + 1
        found = _given(finding.turn(kept, turn))
        items = (row.item for row in journal.rows_below(end))
        copy = _given(planning.copy_until(state, kept, turn, end, items))
    assert state.shelf is not None
    if found.capture.name not in runtime.machine(state.identity).do(store.names, state.shelf):
        raise store.GoneError
    digest = None
    is_in_reach = in_place or CODECS[state.identity.provider].forks_elsewhere
    if copy.point and not (is_in_reach and planning.can_cut(state, copy.point)):
        digest, copy = _digest(runtime, copy), replace(copy, point=None)
    since_turn = state.checkpoints.next_turn + 1 if in_place else turn
    return state, kept, copy, planning.destination(state, found, digest, since_turn)


def _digest(runtime: Runtime, copy: Copy) -> str:
    return words.digest(each.body for each in forks.entries(runtime.store, copy))


def to_new_session(
    runtime: Runtime, original_id: str, turn: int, session_id: str, operation: Operation, env: Env
) -> Create:
    state, kept, copy, to = _find(runtime, original_id, turn, in_place=False)
    taken = [each for each in kept if each.moment.turn <= turn]
    create = forking.creation(state, copy, taken, session_id, "client", operation)
    assert create.inherits is not None
    said = f"Rewound from session {short_id(state.identity.session_id)} to turn {turn}."
    inherits = replace(create.inherits, digest=to.digest, notes=(said, *to.notes))
    return _in_worktree(
        runtime, replace(create, inherits=inherits), to.name, taken[-1].capture.head, env
    )


def with_own_files(runtime: Runtime, create: Create, env: Env) -> Create:
    """A fork, in a worktree that has its original's files as they are now."""
    if create.inherits is None:
        raise LaunchError(f"A fork's worktree is made from a checkpoint. {NO_CHECKPOINTS}")
    identity, name = create.identity, f"fork-{create.identity.epoch}"
    now = runtime.machine(identity).do(
        capturing.capture, identity, create.inherits.source, name, None
    )
    if (copy := create.copy) and copy.point and not CODECS[identity.provider].forks_elsewhere:
        digest = Digest(_digest(runtime, copy), create.inherits.kept[-1].moment.turn)
        notes = (words.fresh_conversation(identity.agent),)
        inherits = replace(create.inherits, digest=digest, notes=notes)
        create = replace(create, copy=replace(copy, point=None), inherits=inherits)
    return _in_worktree(runtime, create, name, now.head, env)


def _in_worktree(runtime: Runtime, create: Create, name: str, head: str | None, env: Env) -> Create:
    before, inherits = create.identity, create.inherits
    assert inherits is not None
    given = None if before.placement else env  # a node is sent no keys
    identity = runtime.machine(before).do(rewound_worktrees.planned, before, given, head)
    notes, start = inherits.notes, identity.worktree.start if identity.worktree else ""
    notes += (words.other_commit(head, start),) if head and head != start else ()
    if not CODECS[before.provider].forks_elsewhere:
        inherits = replace(inherits, kept=tuple(map(planning.out_of_reach, inherits.kept)))
    inherits = replace(inherits, lay=name, moved_from=before.cwd, notes=notes)
    return replace(create, identity=replace(identity, was_moved=True), inherits=inherits)


def in_place(runtime: Runtime, session_id: str, turn: int, operation: Operation) -> RewindInPlace:
    state, kept, _, to = _find(runtime, session_id, turn, in_place=True)
    _check_alone(runtime, state)
    heads = {each.moment.turn: each.capture.head for each in kept if each.capture.name}
    if (head := heads[turn]) and head != heads[max(heads)]:
        to = replace(to, notes=(*to.notes, words.head_stays(head)))
    return RewindInPlace(operation, to)


def _check_alone(runtime: Runtime, state: State) -> None:
    own = state.identity
    assert own.checkout is not None
    with runtime.store.read() as txn:
        keys = set(index.starting_with(txn, DIRECTORY, f"{own.checkout.top}/"))
        rows = (queries.find(txn, key) for key in sorted(keys - {own.session_id.lower()}))
        others = [row.summary.session for row in rows if row]
    for other in others:
        is_there = f"{other.cwd}/".startswith(f"{own.checkout.top}/") and other.node == own.node
        if is_there and bounds.is_running(other):
            advice = "Wait for it, interrupt it, or rewind without --in-place."
            raise LaunchError(
                f"Session {short_id(other.session_id)} works in {other.cwd}. {advice}"
            )
