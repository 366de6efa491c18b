"""Appending to a stream's log, and loading its state from there."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any, Generic

import msgspec
from msgspec.structs import replace
from typing_extensions import TypeVar

from moorage.events.decider.children.rules import admit_child
from moorage.events.decider.kinds import SESSION, kind_of
from moorage.events.decider.lifecycle.types import Close, Create
from moorage.events.decider.loop import Kind
from moorage.events.decider.queue import line
from moorage.events.decider.queue.types import Admit
from moorage.events.decider.schema import Commit, State
from moorage.events.model import refusals
from moorage.events.model.operation import Once
from moorage.events.model.refusals import Refusal
from moorage.events.model.stream import Record, Stream
from moorage.events.projections.notifications import occasions, of_the_queue
from moorage.storage import book, ledger, outbox, schema, slots, streams, views
from moorage.storage.errors import DamagedError
from moorage.storage.ledger import Entered
from moorage.storage.schema import HEADS, LIVE, LOG, SESSIONS, SKIMMED_LOG, SNAPSHOTS
from moorage.storage.tables import Transaction, number

COMMITS_PER_BATCH = 64


S = TypeVar("S", bound=Stream, default=State)
C = TypeVar("C", bound=Record[Any, Any], default=Commit)
_decoder = functools.cache(msgspec.json.Decoder)


class Loaded(msgspec.Struct, Generic[S], frozen=True):
    """A stream as last committed. `live` is the checkpoint of a session's provider."""

    address: str
    state: S
    stream: int | None = None
    live: bytes | None = None


class Change(msgspec.Struct, Generic[S, C], frozen=True):
    """What one input does to one stream. One that caused no event may still move `live` on."""

    before: Loaded[S]
    commit: C | None
    state: S
    live: bytes | None


def prepare(
    loaded: Loaded[S], given: object, now_ms: int, live: bytes | None = None
) -> Change[S, Any] | Refusal:
    kind = kind_of(loaded.address)
    draft = kind.draft(loaded.state, given, now_ms)
    if isinstance(draft, Refusal):
        return draft
    if not (events := tuple(draft.events)):
        return Change(loaded, None, loaded.state, live)
    commit = kind.commit(loaded.state.position + 1, now_ms, kind.rules_version, given, events)
    # Folding what a reader would decode proves that it decodes, before it can spoil a shared batch.
    commit = _decoder(kind.commit).decode(msgspec.json.encode(commit))
    return Change(loaded, commit, kind.fold_drafted(loaded.state, commit, draft), live)


def append(
    txn: Transaction, change: Change[Any, Any], capacity: int
) -> Loaded[Any] | Entered | Refusal:
    """The stream after the change, or the objection of the ledger or of its parent."""
    before, commit, state, address = (
        change.before,
        change.commit,
        change.state,
        change.before.address,
    )
    if commit and isinstance(commit.input, Once):
        if objection := ledger.admit(txn, address, commit.input.operation, commit.at, capacity):
            return objection
        if isinstance(commit.input, Create) and (refusal := _ask_parent(txn, commit.input)):
            return refusal
        ledger.prune(txn, commit.at)
    if (
        commit
        and isinstance(commit.input, Admit)
        and (refusal := _ask_queue(txn, address, commit.input, commit.at))
    ):
        return refusal
    stream = before.stream or _next_stream(txn)
    if commit:
        if not txn.put_new(LOG, number(stream, commit.position), commit):
            raise DamagedError(f"Position {commit.position} of stream {stream} is already taken.")
        if before.stream is None and isinstance(state, State):
            book.start_afresh(txn, address)
        views.project(txn, stream, address, commit, before.state, state)
    if isinstance(state, State):
        return _append_to_session(txn, stream, change)
    for occasion in of_the_queue(commit) if commit else ():
        outbox.add(txn, occasion)
    if before.stream is None:
        txn.put(schema.STREAMS, address.encode(), stream)
    return Loaded(address, state, stream)


def _ask_parent(txn: Transaction, command: Create) -> Refusal | None:
    """In the child's own transaction, so that the parent either finds it or refuses it."""
    parent = command.identity.parent_session_id
    return admit_child(load(txn, parent.lower()).state, command) if parent else None


def _ask_queue(txn: Transaction, key: str, given: Admit, now_ms: int) -> Refusal | None:
    """In the session's own transaction, so that nothing can start between the count and it."""
    why = line.in_the_way(slots.room(txn, given.limits, now_ms), slots.claim(txn, key))
    return Refusal(refusals.CAPACITY, f"It is waiting for {why}.", retryable=True) if why else None


def _append_to_session(txn: Transaction, stream: int, change: Change) -> Loaded:
    before, commit, state = change.before, change.commit, change.state
    if commit and not views.is_only_streaming(commit):
        for occasion in (
            *occasions(commit, before.state, state),
            *book.notices(txn, commit, state),
        ):
            outbox.add(txn, occasion)
    is_same_agent = (
        state.process.phase != "none" and state.process.fence == before.state.process.fence
    )
    live = (change.live or before.live) if is_same_agent else None
    if live is None:
        txn.delete(LIVE, number(stream))
    elif change.live:
        txn.put(LIVE, number(stream), msgspec.Raw(live))
    if not (commit and state.lifecycle.erased):
        return Loaded(before.address, state, stream, live)
    tombstone = views.erase(txn, stream, state)
    txn.delete_under(LOG, number(stream))
    last = replace(commit, input=Close("host", "delete"), events=(tombstone,))
    txn.put(LOG, number(stream, commit.position), last)
    return Loaded(before.address, State())


def _next_stream(txn: Transaction) -> int:
    # A tombstone stays for good, so the last key always bears the highest number ever used.
    return int.from_bytes((txn.last_key(LOG) or b"")[:8]) + 1


def load(txn: Transaction, session_key: str) -> Loaded:
    row = txn.get(SESSIONS, session_key.encode())
    if row and row.damage:
        raise DamagedError(row.damage)
    return _load(txn, SESSION, session_key, row.stream if row else None)


def load_any(txn: Transaction, address: str) -> Loaded[Any]:
    if (kind := kind_of(address)) is SESSION:
        return load(txn, address)
    return _load(txn, kind, address, streams.number_of(txn, address))


def _load(txn: Transaction, kind: Kind[S], address: str, stream: int | None) -> Loaded[S]:
    if stream is None:
        return Loaded(address, kind.state())
    prefix = number(stream)
    state = fold_from(txn, stream, _snapshot(txn, kind, prefix), kind)
    if state.position != txn.need(HEADS, prefix).position:
        raise LOG.damage(number(stream, state.position + 1), "is missing")
    live = txn.get(LIVE, prefix)
    return Loaded(address, state, stream, None if live is None else bytes(live))


def fold_from(txn: Transaction, stream: int, state: S, kind: Kind[S]) -> S:
    """In batches. At any doubt it goes on one by one, which can say what is wrong."""
    prefix, table = number(stream), SKIMMED_LOG if kind is SESSION else schema.log_of(kind)
    entries = txn.raw(LOG, number(stream, state.position + 1))
    own = takewhile(lambda entry: entry[0].startswith(prefix), entries)
    while batch := table.unpack_all(list(islice(own, COMMITS_PER_BATCH))):
        first, last = batch[0].position, batch[-1].position
        if (first, last) != (state.position + 1, state.position + len(batch)):
            break
        state = kind.fold_all(state, batch)
    return kind.fold_all(state, commits(txn, stream, state.position, kind))


def _snapshot(txn: Transaction, kind: Kind[S], prefix: bytes) -> S:
    state = kind.state()
    with suppress(DamagedError, msgspec.DecodeError):  # the log can stand in for it
        snapshot = txn.get(SNAPSHOTS, prefix)
        if snapshot and snapshot.version == kind.state_version:
            state = _decoder(kind.state).decode(snapshot.state)
    return state


def commits(
    txn: Transaction, stream: int, after: int = 0, kind: Kind[Any] = SESSION
) -> Iterator[Any]:
    entries = txn.scan(schema.log_of(kind), number(stream), number(after + 1))
    for expected, (_, commit) in enumerate(entries, after + 1):
        if commit.position != expected:
            raise LOG.damage(number(stream, expected), "is missing")
        yield commit
