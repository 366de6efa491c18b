"""What an earlier host has left in the data folder."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress

from moorage.actors.machine import checkouts, clones
from moorage.actors.machine.runs import Run
from moorage.actors.machine.site import run_name
from moorage.actors.runtime.commands import owed_runs
from moorage.events.decider.kinds import kind_of
from moorage.events.decider.schema import State
from moorage.storage import log, streams
from moorage.storage.errors import DamagedError
from moorage.storage.folder import DataFolder
from moorage.storage.schema import SESSIONS
from moorage.storage.store import Store


def has_kept_agents(folder: DataFolder) -> bool:
    return folder.on_cluster.exists() or any(Run(run).is_kept() for run in folder.runs.glob("*"))


def remove(folder: DataFolder, store: Store) -> None:
    _remove_stray_files(folder, store)
    with suppress(DamagedError):
        _remove_ended_runs(folder, store)


def _remove_ended_runs(folder: DataFolder, store: Store) -> None:
    """A host that died just after recording an end left that run's folder behind, and of a
    command also its keeper.

    They are listed first: a run is owed before its folder is made, and never again once it is not.
    """
    runs = folder.runs.glob("*")
    ended = {path.name for path in runs if _is_a_command(path.name) or not Run(path).is_kept()}
    with store.read() as txn:
        addresses = streams.awake(txn) if ended else []
    for address in addresses:
        with store.read() as txn:
            state = log.load_any(txn, address).state
        ended -= owed_runs(kind_of(address), state)
        if isinstance(state, State) and state.lifecycle.identity:
            ended.discard(run_name(state.identity.epoch, state.process.fence))
            if _may_be_checking_out(state):
                ended.discard(run_name(state.identity.epoch, checkouts.RUN))
    for run in (Run(folder.runs / name) for name in ended):
        if not (run.is_kept() and run.end(None)):
            run.remove()


def _is_a_command(name: str) -> bool:
    """Any other run is ended before its end is recorded."""
    part = name.partition("-")[2]
    return not (part.isdigit() or part in (checkouts.RUN, clones.RUN))


def _may_be_checking_out(state: State) -> bool:
    """Its own worktree, or the scratch one of a landing or a bisection."""
    is_bisecting = state.bisecting and state.bisecting.step == "making"
    return not state.has_files or bool(state.landing.current or is_bisecting)


def _remove_stray_files(folder: DataFolder, store: Store) -> None:
    """Those of sessions that a restore removed, or that were deleted just before a crash."""
    for path in (*folder.frames.glob("*"), *folder.images.glob("*"), *folder.diffs.glob("*")):
        with suppress(DamagedError), store.read() as txn:
            if txn.get(SESSIONS, os.fsencode(path.name)) is None:
                shutil.rmtree(path, ignore_errors=True)
