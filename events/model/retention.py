"""What `gc` did with a session's files."""

from __future__ import annotations

import re

from moorage.events.model.base import Shape

_UNITS_MS = {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}


class Freed(Shape, frozen=True):
    """With `kept`, nothing was removed, and that says why. `size` leaves out its checkpoints."""

    session_id: str
    title: str | None
    size: int = 0
    kept: str | None = None


def age_ms(typed: str) -> int:
    if not (found := re.fullmatch(r"\s*(\d{1,6}) ?([smhdw])\s*", typed.lower(), re.ASCII)):
        raise ValueError(f"{typed[:40]!r} is no age. Write one like 30d, 12h or 2w")
    return int(found[1]) * _UNITS_MS[found[2]]
