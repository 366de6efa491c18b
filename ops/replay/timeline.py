"""A recording as a list of entries: one for each event, or stretch of streamed text, or frame."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from itertools import takewhile

from msgspec.structs import replace

from moorage.events.decider.agent_process.types import Observed
from moorage.events.decider.delivery.types import MessageQueued
from moorage.events.decider.schema import Command, Commit, Input, tag
from moorage.events.model.base import Shape
from moorage.events.model.effects import TimerFired
from moorage.events.model.operation import Once
from moorage.events.model.show import Party, Story
from moorage.events.replay import causes
from moorage.events.text.cutting import as_json
from moorage.ops.replay import times
from moorage.ops.replay.log_source import Recording
from moorage.ops.replay.playback import Step, steps
from moorage.ops.replay.selection import LeadIn, Selection, Seq
from moorage.storage.frames import KeptFrame
from moorage.storage.schema import Unread


class Entry(Shape, frozen=True):
    """A stretch of streamed text runs from `first_seq` to `seq`. A frame has no `seq`."""

    seq: int | None
    number: int | None
    at: int
    party: Party
    who: str
    kind: str
    text: str
    data: object
    trouble: bool = False
    first_seq: int | None = None
    session_id: str | None = None  # if it is from another session's log

    @property
    def label(self) -> str:
        if self.seq is None:
            return ""
        return f"{self.first_seq}-{self.seq}" if self.first_seq else f"{self.seq}.{self.number}"


class Timeline:
    def __init__(
        self, recording: Recording, selection: Selection, *, in_order: bool = True
    ) -> None:
        identity = None if recording.address else recording.identity
        self._recording = recording
        self._selection = selection
        self._agent = identity.agent if identity else "agent"
        self._story = Story(identity.epoch if identity else "", counts_turns=in_order)
        self._is_narrowed = bool(selection.since or selection.turn)

    def entry(self, step: Step, number: int) -> Entry | None:
        """None if it is not asked for. Every event must pass through here, in order."""
        commit, selection = step.commit, self._selection
        event = commit.events[number - step.first_number]
        story = self._story
        story.at, story.by = commit.at, "person" if client_of(commit.input) else "host"
        party, kind, text, trouble = self._recording.kind.shows[type(event)].words(event, story)
        if (text is None and not selection.everything) or (
            selection.kinds and kind not in selection.kinds
        ):
            return None
        if self._is_narrowed and not selection.covers(commit.position, number, commit.at):
            opens_turn = isinstance(event, MessageQueued) and selection.turn
            if not (opens_turn and event.message_id in opens_turn.message_ids):  # type: ignore[union-attr]
                return None
        party, who = self._who(party, commit)
        first_seq = commit.position - step.joined + 1 if step.joined > 1 else None
        text = text or f"{tag(event)} {as_json(event)}"
        return Entry(
            commit.position,
            number,
            step.began_at,
            party,
            who,
            kind,
            text,
            event,
            trouble,
            first_seq,
        )

    def _who(self, party: Party, commit: Commit) -> tuple[Party, str]:
        given = commit.input
        if party == "agent" and isinstance(given, (Observed, Unread)):
            return party, self._agent
        if party == "guardian":
            return party, "Guardian"
        if party == "person" and (client := client_of(given)):
            return party, client
        return "host", "host (timer)" if type(given) is TimerFired else "host"

    def entries(self) -> Iterator[Entry]:
        first, self._story.turns = turn.lead_in if (turn := self._selection.turn) else LeadIn()
        for step in steps(self._selection.commits(self._recording, first)):
            for number, _ in enumerate(step.commit.events, step.first_number):
                if entry := self.entry(step, number):
                    yield entry

    def with_frames(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """Within one millisecond, what the agent wrote comes first and what it was sent last."""
        first_ms, last_ms = self._bounds_ms()
        kept = takewhile(lambda frame: frame.at <= last_ms, self._recording.frames())
        frames = (self._frame(frame) for frame in kept if frame.at >= first_ms)
        return heapq.merge(
            entries, frames, key=lambda e: (e.at, 1 if e.seq else 0 if e.party == "agent" else 2)
        )

    def with_others(self, entries: Iterable[Entry], others: Iterable[Recording]) -> Iterator[Entry]:
        """With what happened meanwhile in other sessions."""
        return heapq.merge(entries, *map(self._of_other, others), key=lambda entry: entry.at)

    def _of_other(self, other: Recording) -> Iterator[Entry]:
        (first_ms, last_ms), session_id = self._bounds_ms(), other.identity.session_id
        chosen = Selection(kinds=self._selection.kinds, everything=self._selection.everything)
        for entry in takewhile(lambda each: each.at <= last_ms, Timeline(other, chosen).entries()):
            if entry.at >= first_ms:
                yield replace(entry, session_id=session_id)

    def _bounds_ms(self) -> tuple[int, int]:
        selection, firsts, lasts = self._selection, [0], [2**63]
        turn = selection.turn
        starts = [selection.since, turn and Seq(*turn.first)]
        for start in filter(None, starts):
            firsts.append(start.first_ms if isinstance(start, times.Span) else self._at(start))
        for end in filter(None, [selection.until, turn and turn.last and Seq(*turn.last)]):
            lasts.append(end.last_ms if isinstance(end, times.Span) else self._at(end))
        return max(firsts), min(lasts)

    def _at(self, seq: Seq) -> int:
        return self._recording.commit(seq.position).at

    def _frame(self, kept: KeptFrame) -> Entry:
        from_agent = kept.direction == "from_agent"
        party: Party = "agent" if from_agent else "host"
        repeats = f" (x{kept.count})" if kept.count > 1 else ""
        text = f"{'←' if from_agent else '→'} {as_json(kept.frame)}{repeats}"
        return Entry(
            None, None, kept.at, party, self._agent if from_agent else "host", "frame", text, kept
        )


def merged(recordings: Iterable[Recording], selection: Selection) -> Iterator[Entry]:
    """Several sessions' entries in the order of time, each with its session."""

    def named(recording: Recording) -> Iterator[Entry]:
        session_id = recording.identity.session_id
        return (replace(e, session_id=session_id) for e in Timeline(recording, selection).entries())

    return heapq.merge(*map(named, recordings), key=lambda entry: entry.at)


def why(recording: Recording, seq: Seq) -> list[Entry]:
    """Oldest first. A bare position stands for its first event that the timeline shows."""
    commit, number = recording.commit(seq.position), seq.event
    if number is None:
        plain = Timeline(recording, Selection(), in_order=False)
        numbers = range(1, len(commit.events) + 1)
        number = next((n for n in numbers if plain.entry(Step(commit, commit.at), n)), 1)
    links = list(causes.chain(recording.kind, recording.backwards(seq.position), number - 1))
    timeline = Timeline(recording, Selection(everything=True), in_order=False)
    told = (timeline.entry(Step(each, each.at), index + 1) for each, index in reversed(links))
    return list(filter(None, told))


def client_of(given: Input) -> str | None:
    if isinstance(given, Once):
        return given.operation.client_id
    return given.client_id if isinstance(given, Command) else None
