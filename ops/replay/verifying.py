"""Deciding every recorded input again."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from moorage.events.decider.kinds import SESSION
from moorage.events.decider.loop import Kind
from moorage.events.decider.schema import Commit
from moorage.events.model.base import Shape
from moorage.events.replay.verification import Difference, difference


class Verdict(Shape, frozen=True, omit_defaults=False):
    ok: bool
    commits: int
    events: int
    difference: Difference | None
    drifted_commits: int
    first_drift: Difference | None


def verify(commits: Iterable[Commit], kind: Kind[Any] = SESSION, *, strict: bool) -> Verdict:
    """It folds the recorded events, so that one difference does not cause the next."""
    state, events, drifted, first_drift = kind.state(), 0, 0, None
    for commit in commits:
        if found := difference(state, commit, kind):
            if strict or not found.drift:
                return Verdict(False, state.position, events, found, drifted, first_drift)
            drifted, first_drift = drifted + 1, first_drift or found
        state, events = kind.fold(state, commit), events + len(commit.events)
    return Verdict(True, state.position, events, None, drifted, first_drift)
