"""`moorage trust`."""

from __future__ import annotations

import os
from pathlib import Path

from moorage.actors.errors import LaunchError
from moorage.actors.runtime.trust import accept_at
from moorage.events.model.projects import FILE
from moorage.ops.cli.display.plain import report
from moorage.ops.cli.lookup import connect
from moorage.ops.cli.target import Target
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import MoorageError


def trust(target: Target, directory: Path) -> None:
    if target.url:
        with connect(target) as client:
            project = client.trust(directory)
    else:
        try:
            folder = data_folder(target.data).path
            project = accept_at(folder, os.path.abspath(directory.expanduser()))
        except LaunchError as error:
            raise MoorageError(str(error)) from error
    heading = f"Trusted until they change, in {os.path.join(project.name, FILE)}:"
    report(target, project, f"{heading}\n{project.commands.in_words}")
