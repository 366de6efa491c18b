"""Which turn to try next, and what the trials have shown."""

from __future__ import annotations

from collections.abc import Sequence

from moorage.events.decider.bisecting.types import Search
from moorage.events.model.checkpoints import Bisection, Trial

SKIP = 125


def _bounds(trials: Sequence[Trial]) -> tuple[int | None, int | None]:
    """The latest turn that passed, and the earliest that failed."""
    passed = (each.turn for each in trials if each.exit_code == 0)
    failed = (each.turn for each in trials if each.exit_code not in (0, SKIP))
    return max(passed, default=None), min(failed, default=None)


def _between(turns: Sequence[int], trials: Sequence[Trial]) -> list[int]:
    good, bad = _bounds(trials)
    return [turn for turn in turns if (good is None or turn > good) and (bad is None or turn < bad)]


def next_turn(turns: Sequence[int], trials: Sequence[Trial]) -> int | None:
    """Both ends come first, since the command may never have passed, or may pass still."""
    (good, bad), tried = _bounds(trials), {each.turn for each in trials}
    if not (untried := [turn for turn in _between(turns, trials) if turn not in tried]):
        return None
    return untried[-1] if bad is None else untried[0 if good is None else len(untried) // 2]


def report(search: Search, all_turns: Sequence[int]) -> Bisection:
    """`all_turns` has those whose checkpoints are missing too."""
    is_answered = search.step == "done" and search.error is None
    good, bad = _bounds(search.trials) if is_answered else (None, None)
    unknown = tuple(_between(all_turns, search.trials)) if is_answered else ()
    now = {
        "making": "making a worktree",
        "setup": "setting it up",
        "removing": "removing the worktree",
        "done": None,
    }.get(search.step, f"trying turn {search.turn}")
    return Bisection(
        search.id, search.plan.command, now, search.trials, bad, good, unknown, search.error
    )
