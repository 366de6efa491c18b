"""What a run has found, and how it is printed."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from moorage.events.model.base import Shape
from moorage.ops.bench.driving import Driver
from moorage.ops.bench.tally import Tally

OURS = "Moorage"


class Target(Shape, frozen=True):
    """`limit` is a multiple of `baseline`'s figure or, with none, in the figure's own unit."""

    bound: Literal["at most", "at least"]
    limit: float
    baseline: str | None = None


class Figure(Shape, frozen=True):
    """`met` is None with no target, or where its baseline did not run."""

    work: str
    unit: str
    values: dict[str, float]
    target: Target | None
    met: bool | None


def figure(work: str, unit: str, values: dict[str, float], target: Target | None = None) -> Figure:
    met = None
    if target and OURS in values and (target.baseline is None or target.baseline in values):
        limit = target.limit * (values[target.baseline] if target.baseline else 1)
        met = values[OURS] <= limit if target.bound == "at most" else values[OURS] >= limit
    return Figure(work, unit, values, target, met)


@dataclass
class Bench:
    """What all the works of one run share. `small` shrinks them, for the checks alone."""

    scratch: Path
    small: bool
    peers: Sequence[Callable[[], Driver]] = ()
    opencode: Path | None = None
    chunks: dict[str, int] = field(default_factory=dict)
    faults: dict[str, int] = field(default_factory=dict)

    def size(self, full: int, small: int) -> int:
        return small if self.small else full

    def count(self, name: str, tally: Tally) -> None:
        self.chunks[name] = self.chunks.get(name, 0) + len(tally.delays_ms)
        self.faults[name] = self.faults.get(name, 0) + tally.faults


def in_digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or not math.isfinite(value) else f"{value:.3g}"


def as_row(each: Figure) -> tuple[str, ...]:
    others = (f"{name} {in_digits(value)}" for name, value in each.values.items() if name != OURS)
    aim = ""
    if target := each.target:
        of = f" × {target.baseline}" if target.baseline else ""  # noqa: RUF001
        verdict = {True: "met", False: "MISSED", None: "no baseline"}[each.met]
        aim = f"{verdict}: {target.bound} {in_digits(target.limit)}{of}"
    ours = f"{in_digits(each.values[OURS])} {each.unit}" if OURS in each.values else ""
    return each.work, ours, ", ".join(others), aim
