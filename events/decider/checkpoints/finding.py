"""Choosing among a session's checkpoints, or saying why one cannot be had."""

from __future__ import annotations

from collections.abc import Sequence

from moorage.events.model.checkpoints import Kept
from moorage.events.model.refusals import INVALID, Refusal
from moorage.events.text.wording import NO_CHECKPOINTS


def turn(kept: Sequence[Kept], number: int) -> Kept | Refusal:
    """One whose files were captured."""
    if not kept:
        return Refusal(INVALID, NO_CHECKPOINTS)
    if not (found := next((each for each in kept if each.moment.turn == number), None)):
        last = kept[-1].moment.turn
        advice = f"The latest is {last}, and `moorage checkpoints` lists them."
        return Refusal(INVALID, f"The session has no checkpoint of turn {number}. {advice}")
    if found.capture.name is None:
        reason = found.capture.missing[0].reason
        return Refusal(INVALID, f"Checkpoint {number} is missing. {reason}")
    return found


def around(kept: Sequence[Kept], number: int) -> tuple[str, str] | Refusal:
    """The names of the captures before and after a turn. The start has changed nothing."""
    if isinstance(after := turn(kept, number), Refusal):
        return after
    if isinstance(before := turn(kept, max(number - 1, 0)), Refusal):
        return Refusal(INVALID, f"What turn {number} changed is not known. {before.message}")
    return before.capture.name or "", after.capture.name or ""


def line_to(kept: Sequence[Kept], number: int) -> list[Kept]:
    """Those that lead up to it, oldest first. Turns that a rewind took back are not among them."""
    line = []
    for each in reversed(kept):
        if each.moment.turn == number:
            line.append(each)
            number = number - 1 if each.moment.rewound_to is None else each.moment.rewound_to
    return line[::-1]
