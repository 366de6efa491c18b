"""Appending to a session's log, and loading its state from there."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile

import msgspec
from msgspec.structs import replace

from moorage.events.decider.kinds import SESSION
from moorage.events.decider.lifecycle.types import Close
from moorage.events.decider.schema import Commit, Input, Mutation, State
from moorage.events.model.refusals import Refusal
from moorage.events.projections.notifications import occasions
from moorage.storage import ledger, outbox, views
from moorage.storage.errors import DamagedError
from moorage.storage.ledger import Entered
from moorage.storage.schema import HEADS, LIVE, LOG, SESSIONS, SKIMMED_LOG, SNAPSHOTS
from moorage.storage.tables import Transaction, number

COMMITS_PER_BATCH = 64

_COMMIT = msgspec.json.Decoder(Commit)
_STATE = msgspec.json.Decoder(State)


class Loaded(msgspec.Struct, frozen=True):
    """A session as last committed. `live` is its provider's checkpoint."""

    stream: int | None = None
    state: State = State()
    live: bytes | None = None


class Change(msgspec.Struct, frozen=True):
    """What one input does to one session. One that caused no event may still move `live` on."""

    before: Loaded
    commit: Commit | None
    state: State
    live: bytes | None


def prepare(
    loaded: Loaded, given: Input, now_ms: int, live: bytes | None = None
) -> Change | Refusal:
    events = SESSION.decide(loaded.state, given, now_ms)
    if isinstance(events, Refusal):
        return events
    if not events:
        return Change(loaded, None, loaded.state, live)
    commit = Commit(loaded.state.position + 1, now_ms, SESSION.rules_version, given, events)
    # Folding what a reader would decode proves that it decodes, before it can spoil a shared batch.
    commit = _COMMIT.decode(msgspec.json.encode(commit))
    return Change(loaded, commit, SESSION.fold(loaded.state, commit), live)


def append(txn: Transaction, change: Change, capacity: int) -> Loaded | Entered | Refusal:
    """The session after the change, or the ledger's objection to it."""
    before, commit, state = change.before, change.commit, change.state
    if commit and isinstance(commit.input, Mutation):
        key = views.session_key(state)
        if objection := ledger.admit(txn, key, commit.input.operation, commit.at, capacity):
            return objection
        ledger.prune(txn, commit.at)
    stream = before.stream or _next_stream(txn)
    if commit:
        _append_commit(txn, stream, commit, before.state, state)
    child_is_the_same = (
        state.process.phase != "none" and state.process.fence == before.state.process.fence
    )
    live = (change.live or before.live) if child_is_the_same else None
    if live is None:
        txn.delete(LIVE, number(stream))
    elif change.live:
        txn.put(LIVE, number(stream), msgspec.Raw(live))
    return Loaded() if state.lifecycle.erased else Loaded(stream, state, live)


def _next_stream(txn: Transaction) -> int:
    # A tombstone stays for good, so the last key always bears the highest number ever used.
    return int.from_bytes((txn.last_key(LOG) or b"")[:8]) + 1


def _append_commit(
    txn: Transaction, stream: int, commit: Commit, before: State, after: State
) -> None:
    key = number(stream, commit.position)
    if not txn.put_new(LOG, key, commit):
        raise DamagedError(f"Position {commit.position} of stream {stream} is already taken.")
    views.project(txn, stream, commit, before, after)
    for occasion in () if views.is_only_streaming(commit) else occasions(commit, before, after):
        outbox.add(txn, occasion)
    if after.lifecycle.erased:
        tombstone = views.erase(txn, stream, after)
        commit = replace(commit, input=Close("host", "delete"), events=(tombstone,))
        txn.delete_under(LOG, number(stream))
        txn.put(LOG, key, commit)


def load(txn: Transaction, session_key: str) -> Loaded:
    row = txn.get(SESSIONS, session_key.encode())
    if row is None:
        return Loaded()
    if row.damage:
        raise DamagedError(row.damage)
    prefix = number(row.stream)
    state = fold_from(txn, row.stream, _snapshot(txn, prefix))
    if state.position != txn.need(HEADS, prefix).position:
        raise LOG.damage(number(row.stream, state.position + 1), "is missing")
    live = txn.get(LIVE, prefix)
    return Loaded(row.stream, state, None if live is None else bytes(live))


def fold_from(txn: Transaction, stream: int, state: State) -> State:
    """In batches. At any doubt it goes on one by one, which can say what is wrong."""
    prefix = number(stream)
    entries = txn.raw(LOG, number(stream, state.position + 1))
    own = takewhile(lambda entry: entry[0].startswith(prefix), entries)
    while batch := SKIMMED_LOG.unpack_all(list(islice(own, COMMITS_PER_BATCH))):
        if (batch[0].position, batch[-1].position) != (
            state.position + 1,
            state.position + len(batch),
        ):
            break
        state = SESSION.fold_all(state, batch)
    return SESSION.fold_all(state, commits(txn, stream, after=state.position))


def _snapshot(txn: Transaction, prefix: bytes) -> State:
    with suppress(DamagedError, msgspec.DecodeError):  # the log can stand in for it
        snapshot = txn.get(SNAPSHOTS, prefix)
        if snapshot and snapshot.version == SESSION.state_version:
            return _STATE.decode(snapshot.state)
    return State()


def commits(txn: Transaction, stream: int, after: int = 0) -> Iterator[Commit]:
    entries = txn.scan(LOG, number(stream), number(after + 1))
    for expected, (_, commit) in enumerate(entries, after + 1):
        if commit.position != expected:
            raise LOG.damage(number(stream, expected), "is missing")
        yield commit
