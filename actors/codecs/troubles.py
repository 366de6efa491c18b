"""The same words for a trouble, whichever agent reports it."""

from __future__ import annotations

from typing import Any

from moorage.actors.codecs.wire import Wire, opaque_id
from moorage.events.model import observations as seen
from moorage.events.model.items import Status, TurnError


def server_failed(wire: Wire[Any], name: object, cause: object) -> seen.Noted:
    """One item for each server, however often it is tried."""
    text = f"The MCP server {name} did not start, so its tools are missing. {cause or ''}"
    note = Status(wire.reason(text), "provider-warning", "warning")
    return seen.Noted(opaque_id("server", str(name)), None, note)


def prompt_blocked(wire: Wire[Any], reason: object) -> TurnError:
    return TurnError(wire.reason(f"A hook blocked the message: {reason}"), "promptBlocked")


def other_model(wanted: object, used: object, why: object) -> str:
    return f"The provider answered with {used} in place of {wanted}" + (f": {why}." if why else ".")
