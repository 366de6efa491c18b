"""A full-text index of the journals, in SQLite. It holds words but no text, and can be deleted.

It is brought up to date from the store before each search, so no commit ever waits for it. Older
SQLite cannot take words out of such an index; they lose their row in `items`, and stop counting.
"""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

from moorage.events.model.pages import Cursor
from moorage.events.model.results import Found, Match
from moorage.events.model.session import Session
from moorage.events.projections.searchable import said_in
from moorage.events.text import searching
from moorage.storage import queries, schema
from moorage.storage.errors import DamagedError, StoreError
from moorage.storage.pages import UnusableCursorError
from moorage.storage.schema import SessionRow
from moorage.storage.store import Store
from moorage.storage.tables import Transaction, number

WRITES_PER_READ = 2000
CATCH_UP_S = 0.4  # at a time, so that a search is never long in answering
LOCK_PATIENCE_S = 30
INDEX_VERSION = 2
MAX_TITLES = 20

_TABLES = f"""
    BEGIN IMMEDIATE;
    DROP TABLE IF EXISTS words;
    DROP TABLE IF EXISTS items;
    DROP TABLE IF EXISTS streams;
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5
        (text, stream, content='', columnsize=0, tokenize='unicode61 remove_diacritics 2');
    CREATE TABLE IF NOT EXISTS items
        (id INTEGER PRIMARY KEY AUTOINCREMENT, stream INT, sequence INT, UNIQUE (stream, sequence));
    CREATE TABLE IF NOT EXISTS streams
        (stream INTEGER PRIMARY KEY, key TEXT, epoch TEXT, reached INT);
    PRAGMA user_version = {INDEX_VERSION};
    COMMIT;
"""
_MATCHES = """
    SELECT id, key, sequence FROM words
    CROSS JOIN items ON id = words.rowid CROSS JOIN streams ON streams.stream = items.stream
    WHERE words MATCH ? AND words.rowid < ? ORDER BY words.rowid DESC LIMIT ?
"""


def remove(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        os.close(os.open(path, os.O_CREAT, 0o600))
        with closing(sqlite3.connect(path, LOCK_PATIENCE_S, isolation_level=None)) as index:
            index.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            if (version := index.execute("PRAGMA user_version").fetchone()[0]) < INDEX_VERSION:
                index.executescript(_TABLES)
            elif version != INDEX_VERSION:
                raise sqlite3.DatabaseError("it is of another release")
            yield index
    except (sqlite3.OperationalError, OSError) as error:
        raise StoreError(f"The search index {path} cannot be used: {error}.") from error
    except sqlite3.DatabaseError as error:
        remove(path)
        raise DamagedError(f"The search index is made anew, since {error}. Try again.") from error


def catch_up(store: Store, path: Path) -> bool:
    """Whether the index then has everything."""
    with _opened(path) as index:
        return _catch_up(store, index)


def _catch_up(store: Store, index: sqlite3.Connection) -> bool:
    deadline = time.monotonic() + CATCH_UP_S
    with index:
        index.execute("BEGIN IMMEDIATE")
        with store.read() as txn:
            behind = _behind(txn, index)
        for row, reached in behind:
            while reached is not None:
                with store.read() as txn:
                    reached = _add_more(txn, index, row, reached)
                if time.monotonic() > deadline and (reached or row is not behind[-1][0]):
                    return False
    return True


def _is_searched(session: Session) -> bool:
    return session.source != "guardian" and not session.settings.ephemeral


def _behind(txn: Transaction, index: sqlite3.Connection) -> list[tuple[SessionRow, int | None]]:
    """The least recently updated first, which makes the index's order nearly that of time."""
    rows = {}
    for key, value in txn.raw(schema.SESSIONS):
        with suppress(DamagedError):
            row = schema.SESSIONS.unpack(key, value)
            if row.summary.exists and _is_searched(row.summary.session):
                rows[row.stream] = (row, txn.need(schema.HEADS, number(row.stream)).sequence)
    reached = {}
    for stream, epoch, sequence in index.execute(
        "SELECT stream, epoch, reached FROM streams"
    ).fetchall():
        if stream in rows and rows[stream][0].summary.epoch == epoch:
            reached[stream] = sequence
        else:  # deleted, or restored from a backup
            index.execute("DELETE FROM items WHERE stream = ?", [stream])
            index.execute("DELETE FROM streams WHERE stream = ?", [stream])
    behind = [row for row, head in rows.values() if head > reached.get(row.stream, 0)]
    behind.sort(key=lambda row: row.summary.session.updated_at)
    return [(row, reached.get(row.stream, 0)) for row in behind]


def _add_more(
    txn: Transaction, index: sqlite3.Connection, row: SessionRow, reached: int
) -> int | None:
    """Where to go on from, if there is more."""
    key, epoch = row.summary.session.session_id.lower(), row.summary.epoch
    try:
        pages = queries.pages(txn, key)
        since = Cursor(epoch, reached)
        changed, _, reached = pages.changes(since, WRITES_PER_READ, pages.journal.whole)
    except (queries.NoSessionError, UnusableCursorError, DamagedError):
        return None
    for _, item in changed:
        if said := said_in(item.body):
            place = (row.stream, item.sequence)
            own = index.execute("REPLACE INTO items VALUES (NULL, ?, ?)", place).lastrowid
            words = (own, searching.indexed(said[1]), row.stream)
            index.execute("INSERT INTO words (rowid, text, stream) VALUES (?, ?, ?)", words)
    index.execute("REPLACE INTO streams VALUES (?, ?, ?, ?)", (row.stream, key, epoch, reached))
    return reached if reached < pages.journal.sequence else None


def find(
    store: Store, path: Path, query: str, session_id: str | None, below: int | None, limit: int
) -> Found:
    phrases = [f'"{" ".join(words)}"{"*" * is_start}' for words, is_start in searching.terms(query)]
    if not phrases:
        return Found((), None, True)
    wanted = f"text: ({' AND '.join(phrases)})"
    if session_id:
        with store.read() as txn:
            row = queries.find(txn, session_id)
        wanted += f' AND stream: "{row.stream if row else 0}"'
    is_first = below is None and not session_id
    titles = _titles(store, query, min(MAX_TITLES, limit - 1)) if is_first else []
    limit -= len(titles)
    with _opened(path) as index:
        is_complete = _catch_up(store, index)
        found = index.execute(_MATCHES, (wanted, below or 2**62, limit + 1)).fetchall()
    matches = (_match(store, key, sequence, query) for _, key, sequence in found[:limit])
    newest_first = sorted(filter(None, matches), key=lambda each: -each.at)
    following = found[-2][0] if len(found) > limit else None
    return Found((*titles, *newest_first), following, is_complete)


def _titles(store: Store, query: str, most: int) -> list[Match]:
    """They are few and can change, so they are read from the store."""
    wanted, found = searching.terms(query), list[Match]()
    with suppress(DamagedError), store.read() as txn:
        titled = (own for _, own in queries.newest_first(txn) if own.title and _is_searched(own))
        for own in islice((e for e in titled if searching.has_terms(e.title or "", wanted)), most):
            title = own.title or ""
            shown = searching.excerpt(title, query)
            found.append(Match(own.session_id, title, "", 0, own.updated_at, "title", shown))
    return found


def _match(store: Store, key: str, sequence: int, query: str) -> Match | None:
    with suppress(queries.NoSessionError, DamagedError), store.read() as txn:
        pages = queries.pages(txn, key)
        item, session = pages.journal.whole(pages.journal.row(sequence)), pages.summary.session
        if said := said_in(item.body):
            where = (session.session_id, session.title or session.preview, item.item_id, sequence)
            return Match(*where, item.observed_at, said[0], searching.excerpt(said[1], query))
    return None
