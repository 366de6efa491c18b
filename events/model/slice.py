"""What a feature declares about itself, and what its rules write on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, TypeVar

from moorage.events.model.effects import Alarm, Effect
from moorage.events.model.refusals import Refusal
from moorage.events.model.show import Show
from moorage.events.model.stream import Row, Stream

S = TypeVar("S", bound=Stream)
E = TypeVar("E")

# Before the session asks for a machine; before its agent starts there; before a turn opens; and
# before the session counts as done.
Point = Literal["launch", "start", "turn", "idle"]


class Rules(Protocol[S]):
    def evolve(self, state: S, event: Any, at: int) -> S: ...
    def route(self, draft: Draft[S, Any], given: object) -> Refusal | None: ...
    def gate(self, state: S, point: Point) -> str | None: ...


class Draft(Generic[S, E]):
    """Collects the events of one commit, so that each rule sees the effect of those before it.

    It never outlives a decision, which therefore stays pure.
    """

    def __init__(self, state: S, now_ms: int, rules: Rules[S]) -> None:
        self.state = state
        self.now_ms = now_ms
        self.events: list[E] = []
        self._rules = rules

    def emit(self, event: E) -> None:
        self.events.append(event)
        self.state = self._rules.evolve(self.state, event, self.now_ms)

    def new_id(self, kind: str) -> str:
        """For an item or an effect."""
        return f"host:{self.new_name(kind)}"

    def new_name(self, kind: str) -> str:
        """One for the next event, made from its place in the log so that a replay repeats it."""
        return f"{kind}-{self.state.position + 1}-{len(self.events)}"

    def route(self, part: object) -> Refusal | None:
        """Gives a part of the input, such as one observation, to the slice that owns it."""
        return self._rules.route(self, part)

    def gate(self, point: Point) -> str | None:
        return self._rules.gate(self.state, point)


Handlers = Mapping[Any, Callable[[Draft[S, Any], Any], Refusal | None]]  # by type, or by union


def _none(*_: object) -> None:
    return None


def _nothing(_: object) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Slice(Generic[S]):
    """A feature's share of a stream. It names only the parts that it needs."""

    # Its field of the state, and how any slice's event changes that: (part, event, at) -> part.
    part: str | None = None
    evolve: Callable[[Any, Any, int], Any] | None = None
    # A kind's frequent events, such as the agent's output, reach only the slices that name them.
    folds_frequent: tuple[type, ...] = ()

    # The inputs that it owns, and what it adds to those of others.
    inputs: Handlers[S] = field(default_factory=dict)
    before: Handlers[S] = field(default_factory=dict)
    after: Handlers[S] = field(default_factory=dict)
    # Asked about every input first.
    admit: Callable[[S, Any], Refusal | None] | None = None
    # Runs after each input that caused an event, and again until no slice adds one.
    react: Callable[[Draft[S, Any]], None] | None = None

    # What it owes. `on_timer` takes a timer or alarm that is due, `on_reply` an effect's result.
    pending: Callable[[S], Iterable[Effect]] = _nothing
    pending_behind: Mapping[Point, Callable[[S], Iterable[Effect]]] = field(default_factory=dict)
    alarms: Callable[[S], Iterable[Alarm]] = _nothing
    on_timer: Callable[[Draft[S, Any], Any], None] = _none
    on_reply: Callable[[Draft[S, Any], Any, Any], None] = _none
    # Whether the stream needs its actor although nothing is pending.
    keeps_awake: Callable[[S], object] = _none

    # What the session waits for at that point, in words that complete "Waiting for".
    gate: Callable[[S, Point], str | None] = _none
    index: Callable[[S], Iterable[Row]] = _nothing
    show: Show | None = None
