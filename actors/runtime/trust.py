"""Which of a project's commands a person has accepted. The host keeps that for every machine."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from moorage.actors.errors import LaunchError
from moorage.actors.machine import projects, repositories
from moorage.actors.machine.site import Site
from moorage.actors.runtime.shared import Runtime
from moorage.events.model.identity import Identity
from moorage.events.model.projects import FILE, Commands, Project


def _file(data_folder: Path, name: str) -> Path:
    return data_folder / "trusted" / f"{hashlib.sha256(os.fsencode(name)).hexdigest()}.json"


def accepted(data_folder: Path, name: str) -> Commands | None:
    with suppress(OSError, ValueError):
        return msgspec.json.decode(_file(data_folder, name).read_bytes(), type=Project).commands
    return None


def accept(data_folder: Path, name: str, commands: Commands) -> Project:
    """In place of those that were accepted before."""
    path, project = _file(data_folder, name), Project(name, commands, trusted=True)
    try:
        for folder in (data_folder, path.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as part:
            part.write(msgspec.json.encode(project))
        os.replace(part.name, path)
    except OSError as error:
        raise LaunchError(f"{path.parent} cannot be written: {error.strerror}.") from error
    return project


def accept_at(data_folder: Path, directory: str) -> Project:
    """Those of the project that a directory of this machine is in, as they stand."""
    if not os.path.isdir(directory):
        raise LaunchError(f"There is no directory {directory}.")
    source = repositories.main_checkout(os.path.realpath(directory))
    if (commands := projects.commands_in(source)) == Commands():
        example = 'To have worktrees set up, write a line such as this there: setup = "npm ci"'
        raise LaunchError(f"There are no commands in {Path(source, FILE)}. {example}")
    return accept(data_folder, source, commands)


def _read(site: Site, identity: Identity) -> tuple[str, Commands]:
    return projects.name_of(identity), projects.commands_in(projects.source_of(identity))


def project_of(runtime: Runtime, identity: Identity) -> Project:
    """As its main checkout has it now. It blocks, and raises LaunchError or HeldUpError."""
    name, commands = runtime.machine(identity).do(_read, identity)
    known = accepted(runtime.site.private_folder, name)
    return Project(name, commands, commands in (known, Commands()))


def trusted_commands(runtime: Runtime, identity: Identity) -> Commands:
    """Like `project_of`, but it also raises LaunchError for commands that are new or changed."""
    project = project_of(runtime, identity)
    if not project.trusted:
        require(runtime.site.private_folder, [project.name], project.commands)
    return project.commands


def require(data_folder: Path, names: Sequence[str], commands: Commands) -> None:
    """Raises LaunchError unless they are accepted for a project of one of those names."""
    if all(accepted(data_folder, name) != commands for name in names):
        advice = f"Read them, and run `moorage trust {names[0]}`."
        raise LaunchError(f"The commands in {FILE} are new, or have changed. {advice}")
