"""Storing new tasks. They go past their actors, since a batch is stored whole or not at all."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from moorage.actors.errors import LaunchError
from moorage.actors.runtime.shared import Runtime
from moorage.events.decider.lifecycle.types import Create
from moorage.events.decider.schema import Commit, State
from moorage.events.model.refusals import Refusal
from moorage.storage import log
from moorage.storage.errors import WriteError
from moorage.storage.log import Change, Loaded
from moorage.storage.room import why_full
from moorage.storage.tables import Transaction


def store_tasks(
    runtime: Runtime,
    hear: Callable[[str, Commit], object],
    creations: Iterable[Create],
    launch_env: Mapping[str, str] | None,
) -> None:
    """Their ids are new, so no actor has them. It blocks, and raises LaunchError or WriteError."""
    now_ms, defaults = runtime.now_ms(), runtime.settings().host_defaults
    creations = list(creations)
    changes = [_decided(replace(each, defaults=defaults), now_ms) for each in creations]
    if full := why_full(runtime.store.path):
        raise WriteError(f"The store cannot be written. {full}")

    def write(txn: Transaction) -> None:
        for change in changes:
            written = log.append(txn, change, runtime.tuning.operations_per_client)
            assert isinstance(written, Loaded), "nothing objects to a new id"

    # Before they are stored, since the first may start at once.
    here = [each.identity for each in creations if not each.identity.placement]
    if launch_env is not None:
        runtime.launcher.remember_for_tasks((each.session_id for each in here), launch_env)
    runtime.store.write(write)
    for change in changes:
        assert change.commit is not None
        hear(change.before.address, change.commit)
        runtime.publish(change.before.address, change)


def _decided(creation: Create, now_ms: int) -> Change:
    change = log.prepare(Loaded(creation.identity.session_id.lower(), State()), creation, now_ms)
    if isinstance(change, Refusal):
        raise LaunchError(change.message)
    return change
