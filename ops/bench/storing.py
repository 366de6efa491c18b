"""The works on the store: starting on a full one, committing, and folding."""

from __future__ import annotations

import asyncio
import queue
import sqlite3
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from moorage.actors.runtime.monitor import Monitor
from moorage.actors.runtime.writer import Writer
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.schema import State
from moorage.ops.bench import dry
from moorage.ops.bench.figures import OURS, Bench, Figure, Target, figure
from moorage.ops.bench.hosted import Hosted
from moorage.storage import log
from moorage.storage.store import Store

T = TypeVar("T")

ROUNDS = 3
EACH, GROUPED, LIBRARY = "SQLite, each event", "SQLite, group commit", "eventsourcing"

Row = tuple[int, int, bytes]


def _folder(bench: Bench) -> Path:
    return Path(tempfile.mkdtemp(dir=bench.scratch))


async def launch(bench: Bench) -> list[Figure]:
    count, store = bench.size(10_000, 20), _folder(bench) / "log"
    await asyncio.to_thread(dry.fill, store, count, 1, 1)
    values = {}
    for make in (lambda: Hosted(bench.scratch, store=store), *bench.peers):
        times = []
        for _ in range(bench.size(ROUNDS, 1)):
            async with make() as driver:
                times.append(driver.ready_s)
        values[driver.name] = statistics.median(times)
    work = f"Launch to ready; Moorage has {count:,} sessions"
    return [figure(work, "s", values, Target("at most", 1 / 10, "OpenHands"))]


def _rate(streams: Sequence[Sequence[T]], commit: Callable[[T], object]) -> float:
    """A thread for each session, which waits for each of its commits to be synced."""

    def run(stream: Sequence[T]) -> None:
        for each in stream:
            commit(each)

    began = time.perf_counter()
    with ThreadPoolExecutor(len(streams)) as pool:
        list(pool.map(run, streams))
    return sum(map(len, streams)) / (time.perf_counter() - began)


def _through_writer(path: Path, streams: Sequence[Sequence[log.Change]], warm: int) -> float:
    """With every view of each commit. The first `warm` of each session only set it up."""
    with Store(path) as store:
        writer = Writer(store, dry.CAPACITY, Monitor())
        writer.launch()
        for change in (each for stream in streams for each in stream[:warm]):
            writer.commit(change)
        rate = _rate([stream[warm:] for stream in streams], writer.commit)
        writer.actor_ref.stop()
    return rate


def _through_sqlite(path: Path, streams: Sequence[Sequence[Row]], *, grouped: bool) -> float:
    """The same records, with no views."""
    lock, waiting = threading.Lock(), queue.SimpleQueue[tuple[Row, threading.Lock] | None]()

    def insert(rows: list[Row]) -> None:
        with lock, database:
            database.executemany("INSERT INTO log VALUES (?, ?, ?)", rows)

    def write_groups() -> None:
        while first := waiting.get():
            group = [first, *filter(None, (waiting.get() for _ in range(waiting.qsize())))]
            insert([row for row, _ in group])
            for _, done in group:
                done.release()

    def join_a_group(row: Row) -> None:
        (done := threading.Lock()).acquire()
        waiting.put((row, done))
        done.acquire()

    with closing(sqlite3.connect(path, check_same_thread=False)) as database:
        database.executescript("""
            PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
            CREATE TABLE log (stream INT, position INT, record BLOB, UNIQUE (stream, position))""")
        (writing := threading.Thread(target=write_groups)).start()
        rate = _rate(streams, join_a_group if grouped else lambda row: insert([row]))
        waiting.put(None)
        writing.join()
    return rate


async def commits(bench: Bench) -> list[Figure]:
    sessions, chunks = bench.size(64, 4), bench.size(200, 10)
    streams: list[list[log.Change]] = [[] for _ in range(sessions)]
    with Store(_folder(bench), sync=False) as store:
        for number, stream in enumerate(streams):
            own = dry.DrySession(store, f"session-{number}", bench.scratch, None, stream.append)
            warm = len(stream)
            own.turn(chunks)
    rows = [
        [(number, at, msgspec.json.encode(each.commit)) for at, each in enumerate(stream[warm:])]
        for number, stream in enumerate(streams)
    ]
    ways: dict[str, Callable[[Path], float]] = {
        OURS: lambda path: _through_writer(path, streams, warm),
        EACH: lambda path: _through_sqlite(path, rows, grouped=False),
        GROUPED: lambda path: _through_sqlite(path, rows, grouped=True),
    }
    rounds = [
        {name: way(_folder(bench) / "log") for name, way in ways.items()} for _ in range(ROUNDS)
    ]
    values = {name: statistics.median(each[name] for each in rounds) for name in ways}
    return [
        figure(
            f"Synced commits, {sessions} sessions", "/s", values, Target("at least", 0.5, GROUPED)
        )
    ]


async def folding(bench: Bench) -> list[Figure]:
    """From the disk: reading, checking, decoding, and applying each event."""
    path = _folder(bench) / "log"
    dry.fill(path, 1, bench.size(200, 2), 250)
    with Store(path, readonly=True) as store:
        with store.read() as txn:
            events = sum(len(commit.events) for commit in log.commits(txn, 1))

        def ours() -> int:
            with store.read() as txn:
                log.fold_from(txn, 1, State(), SESSION)
            return events

        ways: dict[str, Callable[[], int]] = {OURS: ours}
        with suppress(ModuleNotFoundError):
            from moorage.ops.bench import library

            ways[LIBRARY] = library.folder(_folder(bench) / "log", events)

        def rate(way: Callable[[], int]) -> float:
            began = time.perf_counter()
            return way() / (time.perf_counter() - began)

        rounds = [{name: rate(way) for name, way in ways.items()} for _ in range(ROUNDS)]
    values = {name: statistics.median(each[name] for each in rounds) for name in ways}
    return [figure("Folding the log", "events/s", values, Target("at least", 8, LIBRARY))]
