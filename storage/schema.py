"""The stored format: every table, with its key and its row.

Each log is a *stream*, numbered from 1 and never reused. A session's *address*, or *key*, is its
id in lower case. Any other stream has its address in `streams`.
"""

from __future__ import annotations

import functools
from typing import Any

import msgspec

from moorage.events.decider.kinds import SESSION
from moorage.events.decider.loop import Kind
from moorage.events.decider.output.types import OutputAppended, TextAppended
from moorage.events.decider.schema import Commit, NotObserved
from moorage.events.model.edits import SegmentBegan
from moorage.events.model.operation import Operation, OperationKind
from moorage.events.model.pages import Cursor, Submission
from moorage.events.model.quotas import Quota
from moorage.events.model.refusals import Refusal
from moorage.events.model.session import Waiting
from moorage.events.model.spending import Spending
from moorage.events.projections.editing import ItemRow
from moorage.events.projections.notifications import Occasion
from moorage.events.projections.summary import Summary
from moorage.storage.errors import DamagedError
from moorage.storage.tables import T, Table

FORMAT_VERSION = 3


class _Row(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class SessionRow(_Row, frozen=True):
    """`damage` is set by a rebuild that could fold only part of the stream."""

    stream: int
    summary: Summary
    damage: str | None = None


class Head(_Row, frozen=True):
    """`growing` is the item that the last commit added to, if it did nothing else.

    The last `behind` commits each added to it too, and are in no view but this one yet.
    """

    position: int
    sequence: int
    growing: str | None = None
    behind: int = 0


class OperationRow(_Row, frozen=True):
    """Open while `cursor` is None. It lasts as long as its session."""

    operation: Operation
    kind: OperationKind
    arrived_at: int
    cursor: Cursor | None = None
    value: Any = None
    refusal: Refusal | None = None


class LedgerRow(_Row, frozen=True):
    stream: int
    fingerprint: str
    client_id: str
    kept_until: int


class KeyRow(_Row, frozen=True):
    session_key: str
    stream: int
    operation_id: str
    content: str


class CapRow(_Row, frozen=True):
    """`batch` is that which a session counts against too. The later `set_at` wins in a rebuild."""

    usd: float | None = None
    set_at: int = 0
    batch: str | None = None


class Snapshot(_Row, frozen=True):
    version: int
    state: msgspec.Raw


class Unread(msgspec.Struct, frozen=True, tag="observed"):
    """In place of what an agent reported, which is half of a log and only `--verify` needs."""


class _SkimmedCommit(Commit, frozen=True):
    input: NotObserved | Unread  # type: ignore[assignment]


class _Append(msgspec.Struct, frozen=True):
    """A commit that only adds to a text."""

    events: tuple[TextAppended | OutputAppended]


class _Log(Table[T]):
    def damage(self, key: bytes, what: str) -> DamagedError:
        stream, position = int.from_bytes(key[:8]), int.from_bytes(key[8:])
        return DamagedError(f"The record at position {position} of stream {stream} {what}.")


# What cannot be made again from anything else.
META = Table[int]("meta", int)  # name
# An input and its events mostly repeat each other's text, which compression stores once.
LOG = _Log[Commit]("log", Commit, compress=True)  # stream, position
SKIMMED_LOG = _Log[Commit](LOG.name, _SkimmedCommit)
APPENDS = _Log[_Append](LOG.name, _Append)
STREAMS = Table[int]("streams", int)  # address -> stream, for all that are no session
LIVE = Table[msgspec.Raw]("live", msgspec.Raw)  # stream; raw, never exported
OUTBOX = Table[Occasion]("outbox", Occasion)  # number
NOTIFIED = Table[int]("notified", int)  # hashed destination -> the last number that it has had
# These outlast a deleted session. A rebuild adds whatever the logs have and they lack.
BOOK = Table[Spending]("book", Spending)  # time, stream, position, place in the commit
CAPS = Table[CapRow]("caps", CapRow)  # pot
CAP_NOTICES = Table[int]("cap_notices", int)  # hashed warning or halt -> when a person was told

# Views of one stream. Each key starts with the stream.
HEADS = Table[Head]("heads", Head)
SNAPSHOTS = Table[Snapshot]("snapshots", Snapshot)
ITEMS = Table[ItemRow]("items", ItemRow)  # sequence
ITEM_IDS = Table[int]("item_ids", int)  # hashed item id -> sequence
# Sequence, revision -> the appended text, or the texts of several revisions up to that one.
PIECES = Table[str | list[str]]("pieces", str | list[str])
# Sequence -> its item's sequence, its submission's id, or an item's and how many writes end here.
WRITES = Table[int | str | tuple[int, int]]("writes", int | str | tuple[int, int])
SUBMISSIONS = Table[Submission]("submissions", Submission)  # hashed message id
SEGMENTS = Table[tuple[int, SegmentBegan]]("segments", tuple[int, SegmentBegan])  # position, count
WAITING = Table[tuple[Waiting, ...]]("waiting", tuple[Waiting, ...])
OPERATIONS = Table[OperationRow]("operations", OperationRow)  # operation id

# Views across streams.
SESSIONS = Table[SessionRow]("sessions", SessionRow)  # session key
RECENT = Table[str]("recent", str)  # updated at, stream -> session key
AWAKE = Table[str]("awake", str)  # stream -> address, for those that need an actor
INDEX = Table[str]("index", str)  # name, text, stream -> address
LEDGER = Table[LedgerRow]("ledger", LedgerRow)  # operation id
EXPIRY = Table[str]("expiry", str)  # kept until, operation id -> client id
CLIENTS = Table[int]("clients", int)  # hashed client id -> its entries in the ledger
KEYS = Table[KeyRow]("keys", KeyRow)  # hashed idempotency key
SUMS = Table[float]("sums", float)  # pot, or quarter of an hour -> its dollars in the book
QUOTAS = Table[Quota]("quotas", Quota)  # account, hashed name of the window

STREAM_VIEWS: tuple[Table[Any], ...] = (
    HEADS,
    SNAPSHOTS,
    ITEMS,
    ITEM_IDS,
    PIECES,
    WRITES,
    SUBMISSIONS,
    SEGMENTS,
    WAITING,
    OPERATIONS,
    AWAKE,
)
VIEWS: tuple[Table[Any], ...] = (
    *STREAM_VIEWS,
    SESSIONS,
    RECENT,
    INDEX,
    LEDGER,
    EXPIRY,
    CLIENTS,
    KEYS,
    SUMS,
    QUOTAS,
)
SPENDING: tuple[Table[Any], ...] = (BOOK, CAPS, CAP_NOTICES)
TABLES: tuple[Table[Any], ...] = (META, LOG, STREAMS, LIVE, OUTBOX, NOTIFIED, *SPENDING, *VIEWS)
# The format that brought each. Until it is migrated, an earlier store can be read without them.
ADDED: dict[str, int] = {
    **{table.name: 2 for table in (OUTBOX, NOTIFIED, STREAMS, INDEX)},
    **{table.name: 3 for table in (*SPENDING, SUMS, QUOTAS)},
}


@functools.cache
def log_of(kind: Kind[Any]) -> Table[Any]:
    """The one log, as the streams of that kind read it."""
    return LOG if kind is SESSION else _Log[Any](LOG.name, kind.commit, compress=True)
