"""`moorage key`."""

from __future__ import annotations

import time
from typing import cast

from moorage.events.keys.levels import KeyLevel
from moorage.events.text.wording import ago
from moorage.ops import protocol
from moorage.ops.cli.autostart import ensure_running
from moorage.ops.cli.display.plain import report, tell
from moorage.ops.cli.lookup import connect
from moorage.ops.cli.target import Target
from moorage.ops.client import BlockingClient
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import UsageError


def _connect(target: Target) -> BlockingClient:
    if not target.url:
        ensure_running(data_folder(target.data))
    return connect(target)


def add(target: Target, name: str, level: str) -> None:
    try:
        asked = protocol.AddKeyParams(name, cast(KeyLevel, level))
    except ValueError as error:
        raise UsageError(f"{str(error).capitalize()}.") from error
    with _connect(target) as client:
        added = client.add_key(asked.name, asked.level)
    report(target, added, added.token)
    if not target.json:
        tell("It is shown only this once. Put it in MOORAGE_TOKEN, and name this host with --url.")


def ls(target: Target) -> None:
    with _connect(target) as client:
        keys = client.keys()
    if target.json or not keys:
        report(target, keys, "There is no key. `moorage key add NAME --can LEVEL` makes one.")
        return
    from moorage.ops.cli.display import render

    def since(at_ms: int | None) -> str:
        return "never" if at_ms is None else ago(time.time() - at_ms / 1000)

    rows = [(key.name, key.level, since(key.created_at), since(key.last_used_at)) for key in keys]
    render.print_table(("NAME", "CAN", "ADDED", "LAST USED"), rows)


def revoke(target: Target, name: str) -> None:
    with _connect(target) as client:
        client.revoke_key(name)
    report(target, {"name": name, "revoked": True}, "Revoked.")
