"""Which part of a recording is asked for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from moorage.events.decider.delivery.types import AttemptBegan, MessageQueued
from moorage.events.decider.schema import Commit
from moorage.events.decider.turns.types import TurnEnded, TurnIdentified, TurnStarted
from moorage.ops.errors import UsageError
from moorage.ops.replay import times
from moorage.ops.replay.log_source import Recording

KINDS = (
    "session",
    "agent",
    "message",
    "turn",
    "text",
    "tool",
    "approval",
    "context",
    "goal",
    "landing",
    "frame",
)
_NUMBER = re.compile(r"\d{1,9}", re.ASCII)
_SEQ = re.compile(r"(\d{1,15})(?:\.(\d{1,9}))?", re.ASCII)


class Seq(NamedTuple):
    """A commit's position in the log, and perhaps the number of one of its events, from 1."""

    position: int
    event: int | None = None


def parse_seq(typed: str, recording: Recording) -> Seq | None:
    if not (found := _SEQ.fullmatch(typed.strip())):
        return None
    seq = Seq(int(found[1]), int(found[2]) if found[2] else None)
    if not 1 <= seq.position <= recording.length:
        raise UsageError(f"There is no SEQ {typed}: this log runs from 1 to {recording.length}.")
    if seq.event is not None:
        count = len(recording.commit(seq.position).events)
        if not 1 <= seq.event <= count:
            raise UsageError(f"There is no SEQ {typed}: {found[1]} ends at {found[1]}.{count}.")
    return seq


def parse_moment(typed: str, recording: Recording, now_ms: int) -> Seq | times.Span:
    if seq := parse_seq(typed, recording):
        return seq
    whole = times.Span(recording.commit(1).at, recording.commit(recording.length).at)
    return times.parse(typed, now_ms, whole)


def parse_kinds(typed: list[str]) -> frozenset[str]:
    kinds = frozenset(
        each.strip().lower().removesuffix("s") for t in typed for each in t.split(",")
    )
    if unknown := sorted(kinds - set(KINDS)):
        raise UsageError(f"There is no kind {unknown[0]!r}. Choose from: {', '.join(KINDS)}.")
    return kinds


class LeadIn(NamedTuple):
    """Where the telling of a turn may begin, and how many turns had started before that."""

    position: int = 1
    turns: int = 0


class TurnRange(NamedTuple):
    """From the delivery that started a turn to its end. Its messages may have come earlier."""

    first: tuple[int, int]
    last: tuple[int, int] | None
    message_ids: tuple[str, ...]
    lead_in: LeadIn = LeadIn()


def _lead_in(recording: Recording, typed: str) -> LeadIn:
    """A late turn is found from the end. Its lead-in has the turn before, and their messages."""
    state = recording.latest_state() if typed == "last" or _NUMBER.fullmatch(typed) else None
    if state is None:
        return LeadIn()
    turns, unqueued = state.turns.started, set[str]()
    wanted = turns if typed == "last" else int(typed)
    for commit in recording.backwards(state.position) if turns / 2 < wanted <= turns else ():
        for event in reversed(commit.events):
            turns -= isinstance(event, TurnStarted)
            if isinstance(event, AttemptBegan):
                unqueued.update(event.message_ids)
            elif isinstance(event, MessageQueued):
                unqueued.discard(event.message_id)
        if turns < wanted - 1 and not unqueued:
            return LeadIn(commit.position, turns)
    return LeadIn()


def find_turn(recording: Recording, typed: str) -> TurnRange:
    """By its number, its id, or `last`."""
    found = start = None
    lead_in, is_open = _lead_in(recording, typed), False
    count, current = lead_in.turns, None
    for commit in recording.skimmed(recording.length, lead_in.position):
        for number, event in enumerate(commit.events, 1):
            here = (commit.position, number)
            if isinstance(event, AttemptBegan) and event.steer_turn_id is None:
                start = TurnRange(here, None, event.message_ids)
            elif isinstance(event, TurnStarted | TurnIdentified):
                if isinstance(event, TurnStarted):
                    count += 1
                    current, start = start or TurnRange(here, None, ()), None
                if current and typed in (str(count), event.turn.turn_id, "last"):
                    found, is_open = current._replace(lead_in=lead_in), True
            elif isinstance(event, TurnEnded) and found and is_open:
                found, is_open = found._replace(last=here), False
                if typed != "last":
                    return found
    if found is None:
        raise UsageError(f"There is no turn {typed[:100]!r}. This session has had {count}.")
    return found


@dataclass(frozen=True)
class Selection:
    since: Seq | times.Span | None = None
    until: Seq | times.Span | None = None
    turn: TurnRange | None = None
    kinds: frozenset[str] = frozenset()
    everything: bool = False

    def commits(self, recording: Recording, first: int = 1) -> Iterator[Commit]:
        """Up to the last that is asked for. A fold needs them from the start."""
        until = self.until
        ends = [recording.length, *([until.position] if isinstance(until, Seq) else [])]
        ends += [self.turn.last[0]] if self.turn and self.turn.last else []
        commits = recording.skimmed(min(ends), first)
        if isinstance(until, times.Span):
            return takewhile(lambda commit: commit.at <= until.last_ms, commits)
        return _up_to_event(commits, until) if until and until.event else commits

    def covers(self, position: int, number: int, at: int) -> bool:
        since, turn = self.since, self.turn
        if isinstance(since, Seq) and (position, number) < (since.position, since.event or 0):
            return False
        if isinstance(since, times.Span) and at < since.first_ms:
            return False
        return not turn or turn.first <= (position, number) <= (turn.last or (position, number))


def _up_to_event(commits: Iterator[Commit], until: Seq) -> Iterator[Commit]:
    for commit in commits:
        is_last = commit.position == until.position
        yield replace(commit, events=commit.events[: until.event]) if is_last else commit
