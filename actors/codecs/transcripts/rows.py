"""Reading a transcript file of any size, in whatever state it has been left."""

from __future__ import annotations

import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import msgspec

from moorage.actors.codecs.wire import Json
from moorage.events.text.lenient import decode_leniently

MAX_RECORD_CHARS = 24 * 2**20
CHUNK_CHARS = 2**20
WARNINGS_LISTED = 100

_SURROGATE = re.compile("[\ud800-\udfff]")
_REPAIRED = "has text that is not Unicode, now U+FFFD"


class Notes:
    """What a reader tells of its progress, and of what it could not read."""

    def __init__(self) -> None:
        self.share = 0.0
        self.warnings: list[str] = []
        self.warning_count = 0
        self._unknown: set[str] = set()

    def warn(self, text: str) -> None:
        self.warning_count += 1
        if len(self.warnings) < WARNINGS_LISTED:
            self.warnings.append(text)

    def warn_of(self, line: int, what: str) -> None:
        self.warn(f"Line {line} {what}.")

    def skip_malformed(self, line: int) -> None:
        self.warn_of(line, "has an unexpected shape, and was skipped")

    def skip_unknown(self, line: int, kind: object) -> None:
        if (name := repr(kind)[:60]) not in self._unknown and len(self._unknown) < WARNINGS_LISTED:
            self._unknown.add(name)
            self.warn_of(line, f"is of the unknown type {name}; all such were skipped")


class _Source:
    def __init__(self, raw: io.BufferedReader, notes: Notes) -> None:
        encoding = json.detect_encoding(raw.peek(4)[:4])
        errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
        self.text: TextIO = io.TextIOWrapper(raw, encoding, errors)
        self._raw, self._notes = raw, notes
        self._size = max(1, os.fstat(raw.fileno()).st_size)

    def note_progress(self) -> None:
        self._notes.share = min(1, self._raw.tell() / self._size)


@contextmanager
def _opened(path: Path, notes: Notes) -> Iterator[_Source]:
    with path.open("rb") as raw:
        yield _Source(raw, notes)


def head(path: Path) -> str:
    with _opened(path, Notes()) as source:
        return source.text.read(CHUNK_CHARS)


def rows(path: Path, notes: Notes, most: int | None = None) -> Iterator[tuple[int, Json]]:
    """The objects of a JSON Lines file, or of its first `most` lines, with their line numbers."""
    with _opened(path, notes) as source:
        number = 0
        while number != most and (line := source.text.readline(MAX_RECORD_CHARS)):
            number += 1
            source.note_progress()
            if len(line) == MAX_RECORD_CHARS and not line.endswith("\n"):
                while (rest := source.text.readline(CHUNK_CHARS)) and not rest.endswith("\n"):
                    pass
                notes.warn_of(number, "is longer than 24 MiB, and was skipped")
            elif not line.isspace() and (row := _decode(line, number, notes)) is not None:
                yield number, row


def _decode(line: str, number: int, notes: Notes) -> Json | None:
    line = line.removeprefix("\ufeff")  # files that were joined keep theirs
    try:
        try:
            row = msgspec.json.decode(line)
        except ValueError:
            row = decode_leniently(_SURROGATE.sub("\ufffd", line).encode())
            notes.warn_of(number, _REPAIRED)
    except (ValueError, RecursionError):
        what = "is not valid JSON" if line.endswith("\n") else "is cut short"
        notes.warn_of(number, f"{what}, and was skipped")
        return None
    if not isinstance(row, dict):
        notes.skip_malformed(number)
        return None
    return row


def objects(path: Path, start: re.Pattern[str], notes: Notes) -> Iterator[tuple[int, Json]]:
    """From one large JSON document, each object that begins where `start` ends, with its line.

    After damage it goes on at the next match.
    """
    decoder = json.JSONDecoder(strict=False)
    with _opened(path, notes) as source:
        window, at, line, is_last = "", 0, 1, False
        while True:
            found = start.search(window, at)
            begin = found.end() if found else max(at, len(window) - 1024)
            keep = found.start() if found else begin
            if found:
                number = line + window.count("\n", at, begin)
                try:
                    value, end = decoder.raw_decode(window, begin)
                except (ValueError, RecursionError) as error:
                    stuck = getattr(error, "pos", begin)
                    ran_out = len(window) - stuck < 16 or str(error).startswith("Unterminated")
                    end = -1
                    if is_last or not ran_out or len(window) - begin >= MAX_RECORD_CHARS:
                        what = "is cut short" if is_last and ran_out else "is not valid JSON"
                        what = "is in a message of over 24 MiB" if ran_out and not is_last else what
                        where = number + window.count("\n", begin, stuck)
                        notes.warn_of(where, f"{what}; that message was skipped")
                        end = begin + 1
                else:
                    yield number, _as_unicode(value, number, notes)
                if end >= 0:
                    line, at = number + window.count("\n", begin, end), end
                    continue
            elif is_last:
                return
            more = source.text.read(max(CHUNK_CHARS, len(window) - keep))
            source.note_progress()
            line += window.count("\n", at, keep)
            window, at, is_last = window[keep:] + more, 0, not more


def _as_unicode(value: Json, number: int, notes: Notes) -> Json:
    try:
        msgspec.json.encode(value)
    except UnicodeEncodeError:
        notes.warn_of(number, f"begins a message that {_REPAIRED}")
        return dict(json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False))))
    return value
