"""Which earlier event each event follows from.

A commit holds the input that caused it. What caused that input is named by the ids in the events,
so it is worked out here and not stored again.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from moorage.events.decider.loop import Kind
from moorage.events.decider.schema import Commit
from moorage.events.model.show import AllOf, Cause


def chain(
    kind: Kind[Any], latest_first: Iterable[Commit], index: int
) -> Iterator[tuple[Commit, int]]:
    """The event at `index` of the first commit, its cause, the cause of that, and so on."""
    test: Cause | None = None
    for commit in latest_first:
        for at in range(len(commit.events) - 1 if test else index, -1, -1):
            found = test is None or test(commit.events[at])
            if found is None:
                return
            if found:
                yield commit, at
                if isinstance(test, AllOf) and test.left:
                    continue
                event = commit.events[at]
                if (test := kind.shows[type(event)].cause(event, commit)) is None:
                    return
