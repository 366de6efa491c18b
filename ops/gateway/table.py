"""The method table: the `HANDLERS` of every module in `methods/`."""

from __future__ import annotations

from typing import Any

from moorage.ops.discovery import modules_in
from moorage.ops.gateway.handler import Handler

ROWS: tuple[Handler[Any, Any], ...] = tuple(
    row for module in modules_in("moorage.ops.gateway.methods") for row in module.HANDLERS
)
TABLE = {row.method.name: row for row in ROWS}
