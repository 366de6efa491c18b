"""What an earlier host has left in the data folder."""

from __future__ import annotations

from moorage.actors.machine.runs import Run
from moorage.storage.folder import DataFolder


def has_kept_agents(folder: DataFolder) -> bool:
    return folder.on_cluster.exists() or any(Run(run).is_kept() for run in folder.runs.glob("*"))
