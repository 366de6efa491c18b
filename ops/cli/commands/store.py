"""The `store` commands."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from pathlib import Path

from moorage.actors.runtime.shared import wall_clock_ms
from moorage.ops.cli.display.plain import report
from moorage.ops.cli.display.progress import progress_bar
from moorage.ops.cli.target import Target
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import MoorageError
from moorage.ops.gateway.creation import new_epoch
from moorage.ops.host.leftovers import has_kept_agents
from moorage.storage import maintenance, search
from moorage.storage.errors import InUseError
from moorage.storage.folder import DataFolder
from moorage.storage.store import DATA_FILE


def _with_store(target: Target) -> DataFolder:
    folder = data_folder(target.data)
    if not (folder.log / DATA_FILE).exists():
        raise MoorageError(f"There is no store in {folder.path} yet.")
    return folder


def _size(path: Path) -> int:
    return (path / DATA_FILE).stat().st_size


def check(target: Target) -> int:
    folder = _with_store(target)
    with ExitStack() as stack, progress_bar() as progress:
        at_rest = False
        with suppress(InUseError):
            stack.enter_context(folder.held())
            at_rest = True
        faults = maintenance.check(folder.log, progress, at_rest=at_rest)
    sound = (
        "The store is sound."
        if at_rest
        else "Every record is sound. Stop the host to check the pages too."
    )
    report(target, {"ok": not faults, "faults": faults}, "\n".join(faults) or sound)
    return 1 if faults else 0


def rebuild(target: Target) -> int:
    folder = _with_store(target)
    with folder.held(), progress_bar() as progress:
        faults = maintenance.rebuild(folder.log, progress, wall_clock_ms())
    kept = f"Those sessions are read-only. The old file is {folder.log / maintenance.DAMAGED_COPY}."
    text = "\n".join([*faults, kept]) if faults else "Every view was rebuilt from the log."
    report(target, {"ok": not faults, "faults": faults}, text)
    return 1 if faults else 0


def compact(target: Target) -> None:
    folder = _with_store(target)
    with folder.held(), progress_bar() as progress:
        before = _size(folder.log)
        maintenance.compact(folder.log, progress)
        search.remove(folder.search_index)  # it may still have words of deleted sessions
    after = _size(folder.log)
    copies = [str(path) for path in folder.log.glob(f"{DATA_FILE}.*")]
    text = f"Compacted from {before:,} to {after:,} bytes."
    text += "".join(f"\nDeleted sessions may still be in {copy}." for copy in copies)
    report(target, {"bytesBefore": before, "bytesAfter": after, "oldCopies": copies}, text)


def backup(target: Target, destination: Path) -> None:
    folder = _with_store(target)
    with progress_bar() as progress:
        maintenance.backup(folder.log, destination, progress)
    size = _size(destination) + sum(each.stat().st_size for each in destination.glob("images/*/*"))
    report(
        target,
        {"path": str(destination), "bytes": size},
        f"Backed up {size:,} bytes to {destination}.",
    )


def restore(target: Target, source: Path) -> None:
    folder = data_folder(target.data)
    with folder.held(), progress_bar() as progress:
        if has_kept_agents(folder):
            raise MoorageError("Agents are still running on this folder. Run `moorage stop` first.")
        maintenance.restore(folder.log, source, progress, wall_clock_ms(), new_epoch)
    replaced = folder.log / maintenance.REPLACED_COPY
    text = (
        f"Restored. The store that it replaced is {replaced}." if replaced.exists() else "Restored."
    )
    report(target, {"ok": True}, text)
