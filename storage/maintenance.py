"""Checking, rebuilding, compacting, backing up and restoring a store.

Whatever changes a store writes a new file and swaps it in at the end, so it can be cut off at any
point. The caller holds the data folder's lock for those.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from moorage.events.decider.kinds import kind_of
from moorage.events.decider.lifecycle.types import Close, SessionErased
from moorage.events.decider.schema import Commit
from moorage.events.model.stream import ALARMS, Restored
from moorage.storage import book, images, index, ledger, log, migrations, schema, views
from moorage.storage.errors import DamagedError, StoreError
from moorage.storage.journal import JournalWriter
from moorage.storage.schema import LOG, SESSIONS, SessionRow
from moorage.storage.store import DATA_FILE, Store, sync_path
from moorage.storage.structure import structure_faults
from moorage.storage.tables import Table, Transaction, number

T = TypeVar("T")
Progress = Callable[[str, int, int], None]  # what is being done, how much of it, out of how much

ENTRIES_PER_TRANSACTION = 500
DRAFT = "draft"
UNFINISHED = b"unfinished"  # in the meta table of a backup, until it is whole
BACKED_UP: tuple[Table[Any], ...] = (schema.STREAMS, LOG, *schema.SPENDING, *schema.VIEWS)
DAMAGED_COPY = f"{DATA_FILE}.damaged"
REPLACED_COPY = f"{DATA_FILE}.before-restore"


def check(path: Path, progress: Progress, *, at_rest: bool) -> list[str]:
    """All damage that can be found. Pages can be examined only while nobody writes."""
    if at_rest and (faults := structure_faults(path / DATA_FILE)):
        faults = [f"The file's structure is damaged: {fault}" for fault in faults[:10]]
    else:
        faults = []
    with Store(path, readonly=True) as store:
        for table in store.tables:
            with store.read() as txn:
                if table is LOG:
                    faults += _damaged_streams(txn, _intact(txn, LOG, progress, faults)).values()
                else:
                    sum(1 for _ in _intact(txn, table, progress, faults))
    return faults


def _intact(
    txn: Transaction, table: Table[Any], progress: Progress, faults: list[str]
) -> Iterator[tuple[bytes, bytes]]:
    logs = _logs(txn) if table is LOG else {}
    for key, value in _counted(txn, table, progress):
        try:
            logs.get(key[:8], table).unpack(key, value)
        except DamagedError as damage:
            faults.append(str(damage))
        else:
            yield key, value


def _host_wide(txn: Transaction) -> dict[int, str]:
    """A stream whose row is damaged is taken for a session, and so counts as damaged too."""
    entries = _intact(txn, schema.STREAMS, _quietly, []) if txn.has(schema.STREAMS) else ()
    return {schema.STREAMS.unpack(key, value): key.decode() for key, value in entries}


def _logs(txn: Transaction) -> dict[bytes, Table[Any]]:
    return {number(n): schema.log_of(kind_of(address)) for n, address in _host_wide(txn).items()}


def _counted(
    txn: Transaction, table: Table[Any], progress: Progress
) -> Iterator[tuple[bytes, bytes]]:
    total = txn.count(table)
    for done, entry in enumerate(txn.raw(table), 1):
        yield entry
        if done % ENTRIES_PER_TRANSACTION == 0 or done == total:
            progress(table.name, done, total)


def _damaged_streams(txn: Transaction, intact: Iterable[tuple[bytes, bytes]]) -> dict[int, str]:
    """Each stream that lacks a record, with words that name the first such position."""
    reached: dict[int, int] = {}
    addresses = _host_wide(txn)
    for key, value in intact:
        stream, position = int.from_bytes(key[:8]), int.from_bytes(key[8:])
        follows = position == reached.setdefault(stream, 0) + 1
        may_be_erased = not reached[stream] and stream not in addresses
        if follows or (may_be_erased and _tombstone(LOG.unpack(key, value))):
            reached[stream] = position
    rows = _readable_rows(txn)
    lasts = dict.fromkeys((*reached, *rows), 1)
    for key, value in txn.raw(schema.HEADS):
        with suppress(DamagedError):
            lasts[int.from_bytes(key)] = schema.HEADS.unpack(key, value).position
    for key, value in txn.raw(LOG):
        with suppress(DamagedError):
            LOG.check_key(key, value)
            stream = int.from_bytes(key[:8])
            lasts[stream] = max(lasts.get(stream, 1), int.from_bytes(key[8:]))
    return {
        stream: f"The log of {addresses.get(stream) or _name(rows, stream)} has no sound record "
        f"at position {got + 1}."
        for stream, last in lasts.items()
        if (got := reached.get(stream, 0)) < last
    }


def _name(rows: dict[int, SessionRow], stream: int) -> str:
    return (
        f"session {rows[stream].summary.session.session_id}"
        if stream in rows
        else f"stream {stream}"
    )


def _readable_rows(txn: Transaction) -> dict[int, SessionRow]:
    rows = (SESSIONS.unpack(*entry) for entry in _intact(txn, SESSIONS, _quietly, []))
    return {row.stream: row for row in rows}


def _quietly(*_: object) -> None:
    pass


def _tombstone(commit: Commit) -> SessionErased | None:
    first = commit.events[0]
    return first if isinstance(first, SessionErased) else None


def rebuild(path: Path, progress: Progress, now_ms: int) -> list[str]:
    """Makes every view anew from the log, and returns the damage that this cannot mend."""
    with (
        _replacement(path) as (new, keep_old_as),
        Store(path, readonly=True) as old,
        old.read() as txn,
    ):
        damaged = _damaged_streams(txn, _copied(new, LOG, _intact(txn, LOG, progress, [])))
        addresses = _host_wide(txn)
        kept = (schema.STREAMS, schema.LIVE, schema.OUTBOX, schema.NOTIFIED, *schema.SPENDING)
        for table in (each for each in old.tables if each in kept):
            _copy(new, table, _intact(txn, table, progress, []))
        new.write(book.recount)
        with new.read() as reading:
            last_stream = int.from_bytes((reading.last_key(LOG) or b"")[:8])
        for stream in range(1, last_stream + 1):
            if stream not in damaged:
                _project_stream(new, stream, addresses.get(stream))
            elif stream in addresses:  # it has no reader, so it starts afresh
                new.write(partial(_forget, address=addresses[stream]))
            progress("views", stream, last_stream)
        _carry_over(txn, new, damaged)
        new.write(partial(ledger.prune, now_ms=now_ms, limit=None))
        if damaged:
            keep_old_as(DAMAGED_COPY)
    return list(damaged.values())


def _forget(txn: Transaction, address: str) -> None:
    stream = txn.need(schema.STREAMS, address.encode())
    txn.delete(schema.STREAMS, address.encode())
    txn.delete_under(LOG, number(stream))
    txn.put(LOG, number(stream, 1), Commit(1, 0, 0, Close("host", "delete"), (SessionErased(),)))


def _project_stream(store: Store, stream: int, address: str | None) -> None:
    kind = kind_of(address or "")

    def project_more(txn: Transaction, state: Any) -> Any:
        entries = txn.scan(schema.log_of(kind), number(stream), number(state.position + 1))
        commits = [commit for _, commit in islice(entries, ENTRIES_PER_TRANSACTION)]
        for commit in commits:
            if tombstone := _tombstone(commit):
                for spent in tombstone.operations:
                    ledger.remember(txn, stream, spent)
                return None
            before, state = state, kind.fold(state, commit)
            views.project(txn, stream, address or views.session_key(state), commit, before, state)
        return state if len(commits) == ENTRIES_PER_TRANSACTION else None

    state = kind.state()
    while state is not None:
        state = store.write(partial(project_more, state=state))


def _carry_over(old: Transaction, new: Store, damaged: dict[int, str]) -> None:
    """A stream with a hole cannot be folded, so its views are all there is to read of it."""
    rows = {stream: row for stream, row in _readable_rows(old).items() if stream in damaged}
    for table in schema.STREAM_VIEWS if rows else ():
        if table not in (schema.AWAKE, schema.WAITING):
            _copy(new, table, (e for e in old.raw(table) if int.from_bytes(e[0][:8]) in rows))

    def register(txn: Transaction) -> None:
        for stream, row in rows.items():
            session = row.summary.session
            key = session.session_id.lower()
            txn.put(SESSIONS, key.encode(), replace(row, damage=damaged[stream]))
            txn.put(schema.RECENT, number(session.updated_at, stream), key)
            rest = {each for each in index.rows_of(row.summary) if each.name != ALARMS}
            index.update(txn, stream, key, set(), rest)
            with suppress(DamagedError):
                head = txn.need(schema.HEADS, number(stream))
                JournalWriter(txn, stream, head, mark_damage=True)
                txn.put(schema.HEADS, number(stream), replace(head, behind=0))
            with suppress(DamagedError):
                for _, operation in list(txn.scan(schema.OPERATIONS, number(stream))):
                    ledger.enter(txn, key, stream, operation)

    new.write(register)


def compact(path: Path, progress: Progress) -> None:
    """Entry by entry, since a copy of the pages would bring along what was deleted from them."""
    with _replacement(path) as (new, _), Store(path, readonly=True) as old:
        _copy_tables(old, new, old.tables, progress)


def backup(path: Path, target: Path, progress: Progress) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise StoreError(f"{target} is not an empty folder. Name a new one.")
    with Store(path, readonly=True) as old:
        target.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with _replacement(target) as (new, _):
                new.write(lambda txn: txn.put(schema.META, UNFINISHED, 1))
                _copy_tables(old, new, BACKED_UP, progress)
                images.copy(path.with_name(images.FOLDER), target / images.FOLDER, progress)
                new.write(lambda txn: txn.delete(schema.META, UNFINISHED))
        except BaseException:
            shutil.rmtree(target / images.FOLDER, ignore_errors=True)
            raise


def _check_backup(source: Path, progress: Progress) -> None:
    cut_off = StoreError(
        f"{source} is from a backup that was cut off, so nothing was changed. Restore another."
    )
    if not (source / DATA_FILE).is_file():
        if (source / DRAFT).is_dir():
            raise cut_off
        raise StoreError(f"{source} is not a backup: it has no {DATA_FILE}.")
    if _is_draft(source.resolve()):
        raise cut_off
    if faults := check(source, progress, at_rest=True):
        raise DamagedError(f"The backup is damaged, so nothing was changed. {faults[0]}")
    with Store(source, readonly=True) as store, store.read() as txn:
        if txn.get(schema.META, UNFINISHED) or _lacks_sessions(txn):
            raise cut_off
    images.check(source / images.FOLDER)


def _is_draft(folder: Path) -> bool:
    """A backup begins in an empty folder, so a finished one that is named alike has company."""
    return folder.name == DRAFT and {DRAFT, images.FOLDER}.issuperset(os.listdir(folder.parent))


def _lacks_sessions(txn: Transaction) -> bool:
    """Earlier releases put no mark in a draft, which may have been moved since."""
    rows, stream = {*_readable_rows(txn), *_host_wide(txn)}, 0
    while first := next(txn.raw(LOG, number(stream + 1)), None):
        stream = int.from_bytes(first[0][:8])
        if stream not in rows and not _tombstone(LOG.unpack(*first)):
            return True
    return False


def restore(
    path: Path, source: Path, progress: Progress, now_ms: int, epoch: Callable[[], str]
) -> None:
    _check_backup(source, progress)
    path.mkdir(mode=0o700, exist_ok=True)
    with _replacement(path) as (new, keep_old_as), Store(source, readonly=True) as old:
        _copy_tables(old, new, BACKED_UP, progress)
        images.copy(source / images.FOLDER, path.with_name(images.FOLDER), progress)
        new.write(migrations.migrate)
        with new.read() as txn:
            keys = [*(key.decode() for key, _ in txn.scan(SESSIONS)), *_host_wide(txn).values()]
        for done, key in enumerate(keys, 1):
            new.write(partial(_mark_restored, key=key, given=Restored(epoch()), now_ms=now_ms))
            progress("sessions", done, len(keys))
        keep_old_as(REPLACED_COPY)


def _mark_restored(txn: Transaction, key: str, given: Restored, now_ms: int) -> None:
    change = log.prepare(log.load_any(txn, key), given, now_ms)
    if isinstance(change, log.Change):  # a kind that does not care refuses it
        log.append(txn, change, ledger.DEFAULT_CAPACITY)


def _copy_tables(old: Store, new: Store, tables: Iterable[Table[Any]], progress: Progress) -> None:
    """The copy keeps its format, so that the release that wrote the store can restore it."""
    new.write(lambda txn: txn.put(schema.META, b"format", old.format))
    with old.read() as txn:
        for table in filter(txn.has, tables):
            faults: list[str] = []
            _copy(new, table, _intact(txn, table, progress, faults))
            if faults:
                raise DamagedError(f"Nothing was changed, since the store is damaged. {faults[0]}")


def _copy(store: Store, table: Table[Any], entries: Iterator[tuple[bytes, bytes]]) -> None:
    sum(1 for _ in _copied(store, table, entries))


def _copied(
    store: Store, table: Table[Any], entries: Iterator[tuple[bytes, bytes]]
) -> Iterator[tuple[bytes, bytes]]:
    def put_all(txn: Transaction, batch: list[tuple[bytes, bytes]]) -> None:
        for key, value in batch:
            txn.put_raw(table, key, value)

    while batch := list(islice(entries, ENTRIES_PER_TRANSACTION)):
        store.write(partial(put_all, batch=batch))
        yield from batch


@contextmanager
def _replacement(path: Path) -> Iterator[tuple[Store, Callable[[str], None]]]:
    """A new store that takes the place of the one at `path`, and a way to keep the old file."""
    draft, kept_names = path / DRAFT, list[str]()
    shutil.rmtree(draft, ignore_errors=True)
    try:
        with Store(draft, sync=False) as new:
            yield new, kept_names.append
        sync_path(draft / DATA_FILE)
        for name in kept_names if (path / DATA_FILE).exists() else ():
            (path / name).unlink(missing_ok=True)
            os.link(path / DATA_FILE, path / name)
        (draft / DATA_FILE).replace(path / DATA_FILE)
        # The old one describes the old file, and a full disk would have no room for another.
        (draft / "lock.mdb").replace(path / "lock.mdb")
        sync_path(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
