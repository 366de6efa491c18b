"""The options that every command has."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple


class Target(NamedTuple):
    data: Path | None
    url: str | None
    json: bool
