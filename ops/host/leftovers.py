"""What an earlier host has left in the data folder."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection
from contextlib import suppress

from moorage.actors.machine.runs import Run
from moorage.actors.machine.site import run_name
from moorage.events.projections.summary import Summary
from moorage.storage.errors import DamagedError
from moorage.storage.folder import DataFolder
from moorage.storage.schema import SESSIONS
from moorage.storage.store import Store


def has_kept_agents(folder: DataFolder) -> bool:
    return folder.on_cluster.exists() or any(Run(run).is_kept() for run in folder.runs.glob("*"))


def remove_ended_runs(folder: DataFolder, awake: Collection[Summary]) -> None:
    """A host that died just after recording an agent's end left its folder behind."""
    current = {folder.runs / run_name(each.epoch, each.session.fence) for each in awake}
    epochs = {each.epoch for each in awake}
    for leftover in set(folder.runs.glob("*")) - current:
        is_check = "-check-" in leftover.name and leftover.name.partition("-")[0] in epochs
        if not (is_check or Run(leftover).is_kept()):
            Run(leftover).remove()


def remove_stray_files(folder: DataFolder, store: Store) -> None:
    """Those of sessions that a restore removed, or that were deleted just before a crash."""
    for path in (*folder.frames.glob("*"), *folder.images.glob("*")):
        with suppress(DamagedError), store.read() as txn:
            if txn.get(SESSIONS, os.fsencode(path.name)) is None:
                shutil.rmtree(path, ignore_errors=True)
