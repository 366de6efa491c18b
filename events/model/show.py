"""How a feature's events are shown: in the journal, in a replay's words, and by their causes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from moorage.events.model.edits import Edit

THINGS_REMEMBERED = 1024

Party = Literal["person", "host", "agent", "guardian"]
# Asked of each earlier event, latest first. None ends the search: the event had no other cause.
Cause = Callable[[Any], bool | None]


class Told(NamedTuple):
    """`text` is None for bookkeeping, which only `replay --all` shows."""

    party: Party
    kind: str
    text: str | None
    trouble: bool = False


class Story:
    """What telling a log remembers. Out of order it says less, but nothing false."""

    def __init__(self, epoch: str, *, counts_turns: bool = True) -> None:
        self.epoch = epoch
        self.counts_turns = counts_turns
        self.turns = 0
        self.subjects: dict[str, tuple[str, int]] = {}  # of open calls, prompts and messages
        self.at = 0  # of the commit that is being told
        self.by: Party = "host"  # whose input that was

    def remember(self, name: str, subject: str) -> None:
        self.subjects[name] = (subject, self.at)
        if len(self.subjects) > THINGS_REMEMBERED:
            del self.subjects[next(iter(self.subjects))]


def latest(*kinds: type, since: type | None = None) -> Cause:
    return lambda event: None if type(event) is since else isinstance(event, kinds)


class AllOf:
    """Several causes side by side. The chain goes on from the earliest of them."""

    def __init__(self, causes: Iterable[Cause]) -> None:
        self.left = list(causes)

    def __call__(self, event: Any) -> bool:
        before, self.left = self.left, [test for test in self.left if not test(event)]
        return len(self.left) < len(before)


@dataclass(frozen=True)
class Show:
    events: Any  # their union
    words: Callable[[Any, Story], Told]
    cause: Callable[[Any, Any], Cause | None] = lambda event, commit: None
    edits: Callable[[Any, int], Iterable[Edit]] = lambda event, at: ()
