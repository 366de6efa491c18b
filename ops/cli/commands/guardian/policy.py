"""`moorage guardian policy`."""

from __future__ import annotations

from moorage.actors.errors import LaunchError
from moorage.actors.guardian import policy as policies
from moorage.ops import config
from moorage.ops.cli.display.plain import report
from moorage.ops.cli.lookup import connect
from moorage.ops.cli.target import Target
from moorage.ops.endpoint import data_folder, read_endpoint
from moorage.ops.errors import MoorageError


def policy(target: Target) -> None:
    folder = data_folder(target.data)
    if target.url or read_endpoint(folder):
        with connect(target) as client:
            text = client.guardian_policy()
    else:
        try:
            text = policies.policy(config.load(folder.config).guardian, folder.path)
        except LaunchError as error:
            raise MoorageError(str(error)) from error
    report(target, {"policy": text}, text.rstrip())
