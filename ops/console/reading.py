"""The reads that can take long. They run in a worker, on its own view of the store."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

import msgspec

from moorage.events.model.results import Found
from moorage.events.text.cutting import clip
from moorage.ops import protocol
from moorage.ops.errors import MoorageError
from moorage.ops.replay import timeline as timelines
from moorage.ops.replay.log_source import Stored
from moorage.ops.replay.playback import steps
from moorage.ops.replay.selection import Selection, parse_seq
from moorage.storage import queries, search
from moorage.storage.folder import DataFolder
from moorage.storage.frames import FrameFiles
from moorage.storage.store import Store

COMMITS_PER_PAGE = 500
# An entry can be told in full only after those that led up to it.
LEAD_IN_COMMITS = 2000
TEXT_CHARS = 1000


@functools.cache
def _opened(data: str) -> tuple[DataFolder, Store]:
    folder = DataFolder(Path(data))
    return folder, Store(folder.log, readonly=True)


def catch_up(data: str) -> bool:
    folder, store = _opened(data)
    return search.catch_up(store, folder.search_index)


def find(data: str, given: dict[str, Any]) -> Found:
    (folder, store), params = _opened(data), msgspec.convert(given, protocol.SearchParams)
    return search.find(
        store, folder.search_index, params.text, params.session_id, params.cursor, params.limit
    )


def timeline(data: str, given: dict[str, Any]) -> protocol.Timeline:
    (folder, store), params = _opened(data), msgspec.convert(given, protocol.TimelineParams)
    try:
        recording = Stored(store, params.session_id, FrameFiles(folder.frames))
    except queries.NoSessionError as missing:
        raise MoorageError(missing.refusal.message) from missing
    if params.why and (seq := parse_seq(params.why, recording)):
        return protocol.Timeline(tuple(map(_shown, timelines.why(recording, seq))), None)
    last = min(recording.length, (params.before or 2**62) - 1)
    first = max(1, last - COMMITS_PER_PAGE + 1)
    start = max(1, first - LEAD_IN_COMMITS)
    told = timelines.Timeline(recording, Selection(), in_order=start == 1)
    entries = [
        entry
        for step in steps(recording.commits(start, last))
        for number, _ in enumerate(step.commit.events, step.first_number)
        if (entry := told.entry(step, number)) and step.commit.position >= first
    ]
    return protocol.Timeline(tuple(map(_shown, entries)), first if first > 1 else None)


def _shown(entry: timelines.Entry) -> protocol.TimelineEntry:
    who = (entry.party, entry.who, entry.kind)
    seq, text = f"{entry.seq}.{entry.number}", clip(entry.text, TEXT_CHARS)
    return protocol.TimelineEntry(seq, entry.at, *who, text, entry.trouble)
