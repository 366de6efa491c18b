"""Planning a bisection, and the runner that keeps its worktree."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from moorage.actors.errors import LaunchError
from moorage.actors.machine import rewound_worktrees, scratch_worktrees
from moorage.actors.machine.checkpoints import store
from moorage.actors.machine.site import Machine
from moorage.actors.runtime import trust
from moorage.actors.runtime.shared import Runtime
from moorage.actors.session.checkpoints import FilesRunner
from moorage.events.decider.bisecting.types import Bisect, Plan, ScratchReady, WorkOnScratch
from moorage.events.decider.checkpoints import finding
from moorage.events.model import envelope
from moorage.events.model.identity import Identity
from moorage.events.model.operation import Operation
from moorage.events.text.wording import NO_CHECKPOINTS
from moorage.storage import checkpoints, log, queries


def plan(
    runtime: Runtime,
    session_id: str,
    command: str,
    timeout_s: float | None,
    operation: Operation,
    env: Mapping[str, str] | None,
) -> Bisect:
    """It blocks, and raises LaunchError or HeldUpError."""
    with runtime.store.read() as txn:
        queries.need(txn, session_id)
        loaded = log.load(txn, session_id.lower())
        kept = checkpoints.kept(txn, loaded)
    own, shelf = loaded.state.identity, loaded.state.shelf
    if not (shelf and kept):
        raise LaunchError(NO_CHECKPOINTS)
    machine = runtime.machine(own)
    there, line = machine.do(store.names, shelf), finding.line_to(kept, kept[-1].moment.turn)
    if not (usable := [each for each in line if each.capture.name in there]):
        raise store.GoneError
    setup = _setup(runtime, own)
    named = replace(own, epoch=envelope.digest([own.epoch, operation.id])[:16])
    given = (named, None if own.placement else env, usable[-1].capture.head)
    names = tuple((each.moment.turn, each.capture.name or "") for each in usable)
    setup_s = runtime.settings().setup_timeout_seconds
    made = Plan(
        command, machine.do(rewound_worktrees.planned, *given), names, setup, setup_s, timeout_s
    )
    return Bisect(operation, made)


def _setup(runtime: Runtime, identity: Identity) -> str | None:
    if identity.setup and identity.setup.command:
        return identity.setup.command
    if trust.project_of(runtime, identity).commands.setup is None:
        return None
    return trust.trusted_commands(runtime, identity).setup


class ScratchRunner(FilesRunner[WorkOnScratch]):
    patience_ms = 2 * 3_600_000  # longer than a checkout may take

    def work(self, machine: Machine, effect: WorkOnScratch) -> ScratchReady:
        if effect.step == "removing":
            machine.do(scratch_worktrees.remove, effect.identity, effect.shelf)
        else:
            work = scratch_worktrees.make if effect.step == "making" else scratch_worktrees.lay
            machine.do(work, effect.identity, effect.shelf, effect.name)
        return ScratchReady(effect.id)

    def failure(self, effect: WorkOnScratch, cause: str) -> ScratchReady:
        return ScratchReady(effect.id, cause)
