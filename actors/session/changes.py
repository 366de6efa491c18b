"""What a session has changed in its files. These block, and raise LaunchError or HeldUpError."""

from __future__ import annotations

from contextlib import suppress

from moorage.actors.errors import LaunchError
from moorage.actors.machine import baselines
from moorage.actors.machine.checkpoints import diffs
from moorage.actors.machine.checkpoints.diffs import Difference, Form
from moorage.actors.machine.checkpoints.store import GoneError
from moorage.actors.runtime.shared import Runtime
from moorage.events.decider.checkpoints import finding
from moorage.events.model.refusals import Refusal
from moorage.storage import checkpoints, final_diffs, log, queries


def difference(
    runtime: Runtime, session_id: str, turn: int | None, form: Form
) -> Difference | None:
    """Of one turn, or else of all. None if its files are in no repository."""
    with runtime.store.read() as txn:
        since_ms = queries.need(txn, session_id).summary.session.created_at
        loaded = log.load(txn, session_id.lower())
        kept = checkpoints.kept(txn, loaded)
    identity, shelf = loaded.state.identity, loaded.state.shelf
    if identity.unplaced:
        raise LaunchError("The session has no directory yet.")
    if loaded.state.retention.is_freed:
        saved = final_diffs.load(runtime.folder, session_id, dict[Form, Difference | None])
        if turn is not None or saved is None:
            raise LaunchError("Its files and checkpoints are gone, since `gc` has freed them.")
        return saved[form]
    machine = runtime.machine(identity)
    if turn is not None:
        if isinstance(names := finding.around(kept, turn), Refusal):
            raise LaunchError(names.message)
        assert shelf is not None
        return machine.do(diffs.between, identity, shelf, names, since_ms, form)
    if shelf and kept and (start := kept[0].capture.name):
        with suppress(GoneError):
            return machine.do(diffs.between, identity, shelf, (start, None), since_ms, form)
    return machine.do(baselines.diff, identity, since_ms, form)


def whole(patch: bytes) -> bytes:
    """A patch that is cut off might still apply, and leave out work unnoticed."""
    if len(patch) > (limit := diffs.LIMITS["exact"]):
        advice = "`--stat` shows what is large, and `--turn` gives one turn."
        raise LaunchError(f"The diff is over {limit // 2**20} MiB. {advice}")
    return patch
