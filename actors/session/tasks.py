"""Storing new tasks. They go past their actors, since a batch is stored whole or not at all."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec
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
from moorage.storage.views import session_key


class _Decided(NamedTuple):
    commit: Commit
    state: State


def store_tasks(
    runtime: Runtime,
    hear: Callable[[str, Commit], object],
    creations: Iterable[Create],
) -> None:
    """Their ids are new, so no actor has them. It blocks, and raises LaunchError or WriteError."""
    now_ms, defaults = runtime.now_ms(), runtime.settings().host_defaults
    # As bytes: 10,000 states at once would leave the heap too scattered to be given back.
    decided = [_decided(replace(each, defaults=defaults), now_ms) for each in creations]
    if full := why_full(runtime.store.path):
        raise WriteError(f"The store cannot be written. {full}")

    def write(txn: Transaction) -> None:
        for change in map(_as_change, decided):
            written = log.append(txn, change, runtime.tuning.operations_per_client)
            assert isinstance(written, Loaded), "nothing objects to a new id"

    runtime.store.write(write)
    for change in map(_as_change, decided):
        assert change.commit is not None
        hear(change.before.address, change.commit)
        runtime.publish(change.before.address, change)


def _decided(creation: Create, now_ms: int) -> bytes:
    change = log.prepare(Loaded(creation.identity.session_id.lower(), State()), creation, now_ms)
    if isinstance(change, Refusal):
        raise LaunchError(change.message)
    return msgspec.json.encode((change.commit, change.state))


def _as_change(decided: bytes) -> Change:
    commit, state = msgspec.json.decode(decided, type=_Decided)
    return Change(Loaded(session_key(state), State()), commit, state, None)
