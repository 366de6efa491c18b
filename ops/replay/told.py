"""What is said of one event."""

from __future__ import annotations

from typing import Literal, NamedTuple

Party = Literal["person", "host", "agent", "guardian"]


class Told(NamedTuple):
    """`text` is None for bookkeeping, which only `--all` shows."""

    party: Party
    kind: str
    text: str | None
    trouble: bool = False
