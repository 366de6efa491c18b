"""Checksummed access to the store's tables within one transaction.

Every value starts with two CRC32s: one of its key, one of its key and payload. The first tells a
damaged key from a damaged payload, so that damage to one entry does not spread to its neighbours.
"""

from __future__ import annotations

import hashlib
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import lmdb
import msgspec

from moorage.storage.errors import DamagedError

T = TypeVar("T")

_CHECKSUMS = struct.Struct(">II")
_NUMBERS = [struct.Struct(f">{count}Q") for count in range(5)]
_ZLIB_MARK = b"x"  # how a zlib stream starts, and no JSON text does
_COMPRESS_ABOVE_BYTES = 1024
_AFTER_ALL_KEYS = b"\xff" * 64


def number(*values: int) -> bytes:
    """Key parts that sort as their numbers do."""
    return _NUMBERS[len(values)].pack(*values)


def hashed(text: str) -> bytes:
    """A key part of fixed width for a string that a client or an agent chose."""
    return hashlib.sha256(text.encode()).digest()[:16]


class Table(Generic[T]):
    def __init__(self, name: str, row: type[T] | Any, *, compress: bool = False) -> None:
        self.name = name
        self._seed = zlib.crc32(name.encode())
        self._decoder: msgspec.json.Decoder[T] = msgspec.json.Decoder(row)
        self._compress = compress

    def pack(self, key: bytes, row: T) -> bytes:
        payload = msgspec.json.encode(row)
        if self._compress and len(payload) > _COMPRESS_ABOVE_BYTES:
            payload = zlib.compress(payload, 1)
        of_key = zlib.crc32(key, self._seed)
        return _CHECKSUMS.pack(of_key, zlib.crc32(payload, of_key)) + payload

    def unpack(self, key: bytes, value: bytes) -> T:
        if not self._is_intact(key, value):
            raise self.damage(key, "fails its checksum")
        payload = value[_CHECKSUMS.size :]
        try:
            return self._decoder.decode(
                zlib.decompress(payload) if payload.startswith(_ZLIB_MARK) else payload
            )
        except (msgspec.DecodeError, zlib.error) as error:
            raise self.damage(key, f"cannot be decoded ({error})") from error

    def unpack_all(self, entries: Sequence[tuple[bytes, bytes]]) -> list[T] | None:
        """Twice as fast as one by one. None if any is damaged: `unpack` can then say which."""
        crc32, checksums, seed, start = (
            zlib.crc32,
            _CHECKSUMS.unpack_from,
            self._seed,
            _CHECKSUMS.size,
        )
        payloads = []
        try:
            for key, value in entries:
                payload, of_key = value[start:], crc32(key, seed)
                if checksums(value) != (of_key, crc32(payload, of_key)):
                    return None
                payloads.append(zlib.decompress(payload) if payload[:1] == _ZLIB_MARK else payload)
            return list(map(self._decoder.decode, payloads))
        except (msgspec.DecodeError, zlib.error, struct.error):
            return None

    def check_key(self, key: bytes, value: bytes) -> None:
        if value[:4] != zlib.crc32(key, self._seed).to_bytes(4) and not self._is_intact(key, value):
            raise self.damage(key, "has a damaged key")

    def _is_intact(self, key: bytes, value: bytes) -> bool:
        of_key = zlib.crc32(key, self._seed)
        whole = zlib.crc32(memoryview(value)[_CHECKSUMS.size :], of_key)
        return value[: _CHECKSUMS.size] == _CHECKSUMS.pack(of_key, whole)

    def damage(self, key: bytes, what: str) -> DamagedError:
        advice = "Run `moorage store rebuild`."
        return DamagedError(f"Entry {key.hex()} of the view `{self.name}` {what}. {advice}")


class Transaction:
    def __init__(self, txn: lmdb.Transaction[bytes], handles: Mapping[str, Any]) -> None:
        self._txn = txn
        self._handles = handles

    def has(self, table: Table[Any]) -> bool:
        return table.name in self._handles

    def get(self, table: Table[T], key: bytes) -> T | None:
        value = self._txn.get(key, db=self._handles[table.name])
        if value is None:
            self._seek(table, key)
            return None
        return table.unpack(key, value)

    def need(self, table: Table[T], key: bytes) -> T:
        row = self.get(table, key)
        if row is None:
            raise table.damage(key, "is missing")
        return row

    def put(self, table: Table[T], key: bytes, row: T) -> None:
        self._txn.put(key, table.pack(key, row), db=self._handles[table.name])

    def put_new(self, table: Table[T], key: bytes, row: T) -> bool:
        db = self._handles[table.name]
        return self._txn.put(key, table.pack(key, row), overwrite=False, db=db)

    def put_raw(self, table: Table[T], key: bytes, value: bytes) -> None:
        db = self._handles[table.name]
        # Appending fills pages to the brim, but works only at the table's end.
        if not self._txn.put(key, value, append=True, db=db):
            self._txn.put(key, value, db=db)

    def delete(self, table: Table[T], key: bytes) -> None:
        self._txn.delete(key, db=self._handles[table.name])

    def delete_under(self, table: Table[T], prefix: bytes) -> None:
        cursor = self._txn.cursor(self._handles[table.name])
        while cursor.set_range(prefix) and cursor.key().startswith(prefix):
            cursor.delete()

    def count(self, table: Table[T]) -> int:
        return int(self._txn.stat(self._handles[table.name])["entries"])

    def scan(
        self, table: Table[T], prefix: bytes = b"", start: bytes = b""
    ) -> Iterator[tuple[bytes, T]]:
        """The entries under `prefix`, upwards from `prefix + start`."""
        cursor, found = self._seek(table, prefix + start)
        return self._rows(table, prefix, cursor.iternext() if found else iter(()))

    def scan_back(
        self, table: Table[T], prefix: bytes = b"", below: bytes = _AFTER_ALL_KEYS
    ) -> Iterator[tuple[bytes, T]]:
        """The entries under `prefix` that sort below `prefix + below`, downwards."""
        cursor, found = self._seek(table, prefix + below)
        found = cursor.prev() if found else cursor.last()
        return self._rows(table, prefix, cursor.iterprev() if found else iter(()))

    def raw(self, table: Table[T], start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        """Unchecked entries, for those who must get past damage or will check them later."""
        cursor = self._txn.cursor(self._handles[table.name])
        return cursor.iternext() if not start or cursor.set_range(start) else iter(())

    def last_key(self, table: Table[T]) -> bytes | None:
        cursor = self._txn.cursor(self._handles[table.name])
        return cursor.key() if cursor.last() else None

    @staticmethod
    def _rows(
        table: Table[T], prefix: bytes, entries: Iterator[tuple[bytes, bytes]]
    ) -> Iterator[tuple[bytes, T]]:
        for key, value in entries:
            if not key.startswith(prefix):
                table.check_key(key, value)
                return
            yield key, table.unpack(key, value)

    def _seek(self, table: Table[T], key: bytes) -> tuple[lmdb.Cursor[bytes], bool]:
        """Moves to the first key that is not below `key`.

        A search that a damaged key misleads ends next to that key, so checking the entries on both
        sides is enough to trust that nothing was passed over.
        """
        cursor = self._txn.cursor(self._handles[table.name])
        found = cursor.set_range(key) if key else cursor.first()
        if found:
            table.check_key(*cursor.item())
            if cursor.key() < key:
                raise table.damage(key, "is out of order")
        if cursor.prev() if found else cursor.last():
            table.check_key(*cursor.item())
            if cursor.key() >= key:
                raise table.damage(key, "is out of order")
            cursor.next()
        elif found:
            cursor.first()
        return cursor, found
