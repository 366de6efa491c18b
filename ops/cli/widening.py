"""The options that widen a sandbox."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from moorage.events.model.settings import Sandbox
from moorage.ops.cli.target import Target
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import UsageError


@dataclass(frozen=True)
class Widening:
    network: bool = False
    hosts: tuple[str, ...] = ()
    folders: tuple[Path, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.network or self.hosts or self.folders)

    def of(self, sandbox: Sandbox, target: Target, *, is_here: bool) -> Sandbox:
        """With `is_here`, the session is on this machine, so its folders can be checked."""
        if self and sandbox.is_open:
            raise UsageError(
                "--network, --allow-host and --writable widen a sandbox, and full access is none. "
                "Add --sandbox workspace-write."
            )
        if self.folders and sandbox.mode == "read-only":
            raise UsageError("A read-only sandbox writes nowhere. Use --sandbox workspace-write.")
        roots = tuple(_folder(each, target, is_here and not target.url) for each in self.folders)
        try:
            more = Sandbox(
                writable_roots=roots, network_access=self.network, allowed_hosts=self.hosts
            )
            return sandbox.widened(more)
        except ValueError as error:
            raise UsageError(f"{str(error).removesuffix('.')}.") from error


def _folder(given: Path, target: Target, is_here: bool) -> str:
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if not is_here:
        return str(path)
    if not os.path.isdir(path):
        raise UsageError(f"There is no directory {path}. Create it, or correct --writable.")
    if path.resolve().is_relative_to(data_folder(target.data).path.resolve()):
        raise UsageError(f"{path} is in Moorage's data folder, which no sandbox opens.")
    return str(path.resolve())
