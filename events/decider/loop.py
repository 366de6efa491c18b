"""The loop of any kind of stream, derived from its slices: decide, evolve, and what is owed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, get_args

from msgspec.structs import replace

from moorage.events.model import effects, refusals
from moorage.events.model.edits import Edit
from moorage.events.model.refusals import Refusal
from moorage.events.model.show import Show
from moorage.events.model.slice import Draft, Point, S, Slice
from moorage.events.model.stream import Record, Row

MAX_REACTION_ROUNDS = 64
_Fold = tuple[str, Callable[[Any, Any, int], Any]]


def members(union: Any) -> tuple[type, ...]:
    return get_args(union) or (union,)


def _with(slices: Sequence[Slice[S]], *hooks: str) -> list[Slice[S]]:
    """Most slices have few hooks, and these are asked several times for each commit."""
    plain = Slice[S]()
    return [each for each in slices if any(getattr(each, h) != getattr(plain, h) for h in hooks)]


class Kind(Generic[S]):
    """Raise `rules_version` when a recorded input would be answered differently, and
    `state_version` when the state or its folding changes: older snapshots are then ignored.

    The `frequent` events are folded only by the slices that name them, and no slice reacts to a
    `quiet` commit of those. A `passive` input counts as activity only if its function says so.
    """

    def __init__(
        self,
        name: str,
        *,
        state: type[S],
        commit: type[Record[Any, Any]],
        slices: Sequence[Slice[S]],
        rules_version: int,
        state_version: int,
        frequent: tuple[type, ...] = (),
        quiet: Callable[[Sequence[Any]], bool] = lambda events: not events,
        passive: Mapping[type, Callable[[S], bool]] | None = None,
    ) -> None:
        self.name, self.state, self.commit, self.slices = name, state, commit, slices
        self.rules_version, self.state_version = rules_version, state_version
        self._quiet, self._passive = quiet, passive or {}
        self._reactions = [each.react for each in slices if each.react]
        self._admissions = [each.admit for each in slices if each.admit]
        self._owing = _with(slices, "pending", "pending_behind")
        self._gates = [each.gate for each in _with(slices, "gate")]
        self._alarms = [each.alarms for each in _with(slices, "alarms")]
        self._indexes = [each.index for each in _with(slices, "index")]
        self._keeping_awake = [each.keeps_awake for each in _with(slices, "keeps_awake")]
        self._folds = [(each.part, each.evolve) for each in slices if each.part and each.evolve]
        self._frequent: dict[type, list[_Fold]] = {kind: [] for kind in frequent}
        for each in slices:
            for kind in each.folds_frequent:
                self._frequent[kind] += [fold for fold in self._folds if fold[0] == each.part]
        self._handlers: dict[type, list[Callable[[Draft[S, Any], Any], Refusal | None]]] = {}
        for stage in ("before", "inputs", "after"):
            for union, handle in (pair for e in slices for pair in getattr(e, stage).items()):
                for kind in members(union):
                    self._handlers.setdefault(kind, []).append(handle)
        shows = (each.show for each in slices if each.show)
        self.shows: dict[type, Show] = {kind: s for s in shows for kind in members(s.events)}

    def decide(self, state: S, given: object, now_ms: int) -> tuple[Any, ...] | Refusal:
        draft = self.draft(state, given, now_ms)
        return draft if isinstance(draft, Refusal) else tuple(draft.events)

    def draft(self, state: S, given: object, now_ms: int) -> Draft[S, Any] | Refusal:
        draft: Draft[S, Any] = Draft(state, now_ms, self)
        for admit in self._admissions:
            if refusal := admit(state, given):
                return refusal
        if refusal := self.route(draft, given):
            return refusal
        if self._quiet(draft.events):
            return draft
        for _ in range(MAX_REACTION_ROUNDS):
            count = len(draft.events)
            for react in self._reactions:
                react(draft)
            if len(draft.events) == count:
                return draft
        raise AssertionError(f"the reactions to {type(given).__name__} do not come to rest")

    def route(self, draft: Draft[S, Any], given: object) -> Refusal | None:
        if handlers := self._handlers.get(type(given)):
            for handle in handlers:
                if refusal := handle(draft, given):
                    return refusal
        elif isinstance(given, effects.TimerFired | effects.Result):
            self._answer(draft, given)
        else:
            return Refusal(refusals.INVALID, f"A {self.name} takes no {type(given).__name__}.")
        return None

    def _answer(self, draft: Draft[S, Any], given: effects.TimerFired | effects.Result) -> None:
        """It goes to the slice that owes its effect. If none does any more, it is dropped."""
        for each in self.slices:
            for effect in (*self._owed_by(each, draft.state), *each.alarms(draft.state)):
                if isinstance(given, effects.Result):
                    if effect.id == given.effect_id:
                        return each.on_reply(draft, effect, given)
                elif effect.id == given.timer_id and type(effect) in (effects.Timer, effects.Alarm):
                    return each.on_timer(draft, effect)
        return None

    def evolve(self, state: S, event: Any, at: int) -> S:
        for part, evolve in self._frequent.get(type(event), self._folds):
            before = getattr(state, part)
            if (after := evolve(before, event, at)) is not before:
                state = replace(state, **{part: after})
        return state

    def fold(self, state: S, *commits: Record[Any, Any]) -> S:
        return self.fold_all(state, commits)

    def fold_drafted(self, state: S, commit: Record[Any, Any], draft: Draft[S, Any]) -> S:
        """As `fold`, but it passes over the many parts that the commit's draft left alone."""
        folds, after = () if self._quiet(draft.events) else self._folds, draft.state
        moved = [each for each in folds if getattr(after, each[0]) is not getattr(state, each[0])]
        return self._fold(state, (commit,), moved)

    def fold_all(self, state: S, commits: Iterable[Record[Any, Any]]) -> S:
        return self._fold(state, commits, self._folds)

    def _fold(self, state: S, commits: Iterable[Record[Any, Any]], folds: list[_Fold]) -> S:
        """The state is put together once at the end, since that costs more than most events."""
        position, active_at, changed = state.position, state.active_at, dict[str, Any]()
        for commit in commits:
            position, at = commit.position, commit.at
            for event in commit.events:
                for part, evolve in self._frequent.get(type(event), folds):
                    before = changed[part] if part in changed else getattr(state, part)
                    changed[part] = evolve(before, event, at)
            counts = self._passive.get(type(commit.input))
            if counts is None or counts(replace(state, **changed)):
                active_at = at
        return replace(state, **changed, position=position, active_at=active_at)

    def edits(self, event: object, at: int) -> Iterable[Edit]:
        """What it does to the items and submissions that clients see."""
        return self.shows[type(event)].edits(event, at)

    def pending(self, state: S) -> tuple[effects.Effect, ...]:
        """Every effect still owed. Recovery is nothing more than starting these."""
        return tuple(effect for each in self._owing for effect in self._owed_by(each, state))

    def _owed_by(self, own: Slice[S], state: S) -> Iterator[effects.Effect]:
        yield from own.pending(state)
        for point, pending in own.pending_behind.items():
            if not self.gate(state, point):
                yield from pending(state)

    def alarms(self, state: S) -> Iterator[effects.Alarm]:
        return (alarm for alarms in self._alarms for alarm in alarms(state))

    def is_at_rest(self, state: S) -> bool:
        """Whether the stream can do without an actor, now and after a restart."""
        return not (any(keeps(state) for keeps in self._keeping_awake) or self.pending(state))

    def gate(self, state: S, point: Point) -> str | None:
        return next(filter(None, (gate(state, point) for gate in self._gates)), None)

    def index(self, state: S) -> set[Row]:
        rows = {row for index in self._indexes for row in index(state)}
        return rows.union(alarm.row for alarm in self.alarms(state))
