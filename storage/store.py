"""Opening the LMDB environment safely, and running transactions on it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import lmdb

from moorage.storage import migrations
from moorage.storage.errors import DamagedError, StoreError, WriteError
from moorage.storage.schema import ADDED, FORMAT_VERSION, META, TABLES
from moorage.storage.tables import Table, Transaction

T = TypeVar("T")

DATA_FILE = "data.mdb"
INITIAL_MAP_BYTES = 8 * 2**30  # address space only: the file grows as it is used
MAX_READERS = 2048
RESTORE_ADVICE = "Restore a backup with `moorage store restore DIR`."


class Store:
    """One per process and folder. Any thread may read; one thread writes."""

    def __init__(
        self,
        path: Path,
        *,
        readonly: bool = False,
        sync: bool = True,
        map_bytes: int = INITIAL_MAP_BYTES,
    ) -> None:
        self.path = path
        self._readers = 0
        self._is_closed = False
        self._writing = threading.Lock()
        self._no_readers = threading.Condition()
        self._handles: dict[str, Any] = {}
        data = path / DATA_FILE
        if data.exists() and data.stat().st_size == 0:
            raise DamagedError(f"The store {data} is empty. {RESTORE_ADVICE}")
        self._open = partial(
            lmdb.open,
            str(path),
            max_dbs=64,
            max_readers=MAX_READERS,
            readonly=readonly,
            create=not readonly,
            sync=sync,
            mode=0o700,
        )
        try:
            self._env = self._open(map_size=map_bytes)
        except (lmdb.Error, OSError) as error:
            garbled = isinstance(error, lmdb.InvalidError | lmdb.CorruptedError)
            advice = RESTORE_ADVICE if garbled else ""
            raise StoreError(f"The store cannot be opened: {error}. {advice}".strip()) from error
        try:
            self._check_length(data)
            self._open_tables(readonly)
        except BaseException:
            self._env.close()
            raise

    def _check_length(self, data: Path) -> None:
        """Touching a mapped page past the end of the file would kill the process."""
        info = self._env.info()
        if data.stat().st_size >= (info["last_pgno"] + 1) * self._env.stat()["psize"]:
            return
        # A sound file can be short too, when its last pages were freed before they were written.
        # And one that a host wrote to meanwhile is in use, whatever was seen of its moving pages.
        if _has_faults(data) and self._env.info()["last_txnid"] == info["last_txnid"]:
            raise DamagedError(f"The store {data} is cut short. {RESTORE_ADVICE}")

    def _open_tables(self, readonly: bool) -> None:
        try:
            if not readonly and self._env.stat()["entries"] == 0:
                self._add_tables(lambda txn: txn.put(META, b"format", FORMAT_VERSION))
            self._handles[META.name] = self._env.open_db(META.name.encode(), create=False)
            with self.read() as reading:
                self.format = reading.need(META, b"format")
            if self.format > FORMAT_VERSION:
                raise StoreError(
                    f"The store {self.path} has format {self.format}, and this Moorage reads up to "
                    f"{FORMAT_VERSION}. Upgrade Moorage; the store was left untouched."
                )
            for table in TABLES:
                with suppress(*[lmdb.NotFoundError] * (self.format < ADDED.get(table.name, 1))):
                    self._handles[table.name] = self._env.open_db(table.name.encode(), create=False)
        except (lmdb.Error, DamagedError) as error:
            message = f"The store {self.path} is damaged or not Moorage's. {RESTORE_ADVICE}"
            raise DamagedError(message) from error
        if not readonly and self.format < FORMAT_VERSION:
            self._migrate()

    def _add_tables(self, then: Callable[[Transaction], None]) -> None:
        with self._env.begin(write=True) as txn:
            for table in TABLES:
                self._handles[table.name] = self._env.open_db(table.name.encode(), txn)
            then(Transaction(txn, self._handles))

    def _migrate(self) -> None:
        # Its tables cannot be opened again for a second try, so the map has room beforehand.
        info = self._env.info()
        self._resize(max(info["map_size"], 2 * info["last_pgno"] * self._env.stat()["psize"]))
        try:
            self._add_tables(migrations.migrate)
        except (lmdb.Error, DamagedError) as error:
            raise StoreError(
                f"The store {self.path} cannot be brought from format {self.format} to "
                f"{FORMAT_VERSION}: {str(error).removesuffix('.')}. It was left untouched, so the "
                "release that wrote it can still open it."
            ) from error
        self.format = FORMAT_VERSION

    @property
    def tables(self) -> tuple[Table[Any], ...]:
        return tuple(table for table in TABLES if table.name in self._handles)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._no_readers:
            self._no_readers.wait_for(lambda: self._readers == 0)
            self._is_closed = True
            self._env.close()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """Keep it short, and never across an `await`: an open reader makes the file grow."""
        with self._no_readers:
            try:
                txn = self._env.begin()
            except lmdb.MapResizedError:
                self._resize(0)  # the writer is another process, and has grown the map
                txn = self._env.begin()
            self._readers += 1
        try:
            yield Transaction(txn, self._handles)
        except lmdb.Error as error:
            raise DamagedError(f"The store cannot be read: {error}. {RESTORE_ADVICE}") from error
        finally:
            txn.abort()
            with self._no_readers:
                self._readers -= 1
                self._no_readers.notify_all()

    def write(self, work: Callable[[Transaction], T]) -> T:
        """Runs `work` in one synced transaction, and again if the map had to grow."""
        while True:
            try:
                with self._writing, self._env.begin(write=True) as txn:
                    return work(Transaction(txn, self._handles))
            except lmdb.MapFullError:
                self._resize(2 * self._env.info()["map_size"])
            except lmdb.Error as error:
                raise WriteError(f"The store cannot be written: {error}") from error

    @staticmethod
    def is_own_error(error: Exception) -> bool:
        """Whether `work` must let this through, as a fault of the whole transaction."""
        return isinstance(error, lmdb.Error)

    def _resize(self, map_bytes: int) -> None:
        # Mapping the file anew would pull it from under any open transaction.
        with self._writing, self._no_readers:
            self._no_readers.wait_for(lambda: self._readers == 0)
            self._env.set_mapsize(map_bytes)

    def release_pages(self) -> None:
        """Unmaps what has been read, which otherwise counts as this process's memory.

        It skips its turn while a reader is open, since every commit would wait for that reader.
        """
        with self._writing, self._no_readers:
            if self._readers == 0:
                self._env.set_mapsize(0)

    def release_buffers(self) -> bool:
        """LMDB keeps the buffers of its largest transaction until it is closed.

        False if it has skipped its turn, as `release_pages` does.
        """
        with self._writing, self._no_readers:
            if is_free := self._readers == 0 and not self._is_closed:
                map_bytes = self._env.info()["map_size"]
                self._env.close()
                self._env = self._open(map_size=map_bytes)
                for name in self._handles:
                    self._handles[name] = self._env.open_db(name.encode(), create=False)
            return is_free

    def forget_dead_readers(self) -> None:
        with self._writing, suppress(lmdb.Error):
            self._env.reader_check()


def _has_faults(data: Path) -> bool:
    from moorage.storage.structure import structure_faults  # seldom needed, and slow to import

    return bool(structure_faults(data))


def sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
