"""From earlier formats to today's, and the index and the book that this adds."""

import gzip
import os
import signal

import lmdb
import pytest

from moorage.events.decider.lifecycle.types import SetTitle
from moorage.events.decider.queue import line
from moorage.events.model.goal import SetGoal
from moorage.events.model.items import TurnError
from moorage.events.model.observations import Limit, TurnFinished
from moorage.events.model.spending import Price
from moorage.events.model.stream import READY
from moorage.storage import index, maintenance, queries, schema, usage
from moorage.storage.errors import StoreError
from moorage.storage.store import DATA_FILE, Store
from moorage.storage.tables import Transaction
from tests.events.decider.test_queue import queued
from tests.events.decider.test_queue import start as admit
from tests.storage.test_damage import FIXTURES, quietly
from tests.support.cleanup import WORKTREE
from tests.support.guardian_rig import review, start
from tests.support.rig import START_MS, Rig


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "old").mkdir()
    (path / DATA_FILE).write_bytes(gzip.decompress((FIXTURES / "1.mdb.gz").read_bytes()))
    return path


def contents(path):
    with Store(path, readonly=True) as store, store.read() as txn:
        return store.format, {table.name: list(txn.raw(table)) for table in store.tables}


def titled(path, **options):
    with Store(path, **options) as store, store.read() as txn:
        return sorted(each.session_id for each in queries.named(txn, "about hello"))


def test_it_is_read_as_it_is_and_migrated_when_first_opened_for_writing(old):
    before = contents(old)
    assert titled(old, readonly=True) == ["session-1", "session-2", "session-3"]
    assert (contents(old), before[0]) == (before, 1)

    assert titled(old) == ["session-1", "session-2", "session-3"]

    version, tables = contents(old)
    assert version == schema.FORMAT_VERSION
    assert all(tables[name] == rows for name, rows in before[1].items() if name != "meta")
    maintenance.rebuild(old, quietly, START_MS)
    assert contents(old)[1]["index"] == tables["index"] != []


def test_a_kill_at_any_write_leaves_format_1_whole(old):
    before, writes = contents(old), 0
    while contents(old) == before:
        if (pid := os.fork()) == 0:
            left, put = iter(range(writes)), Transaction.put

            def put_then_die(*given, left=left, put=put):
                put(*given)
                if next(left, None) is None:
                    os.kill(os.getpid(), signal.SIGKILL)

            Transaction.put = put_then_die
            try:
                Store(old)
            finally:
                os._exit(0)
        status, writes = os.waitpid(pid, 0)[1], writes + 1
    version, tables = contents(old)
    assert (status, version, writes) == (0, schema.FORMAT_VERSION, len(tables["index"]) + 2)


def test_one_that_cannot_be_migrated_is_refused_untouched_with_both_ways_on(old):
    with lmdb.open(str(old), max_dbs=64) as env, env.begin(write=True) as txn:
        sessions = env.open_db(b"sessions", txn)
        txn.put(b"session-3", txn.get(b"session-3", db=sessions)[:-1], db=sessions)
    before = (old / DATA_FILE).read_bytes()

    with pytest.raises(StoreError, match=r"format 1 to \d: .*store rebuild.* can still open it"):
        Store(old)

    assert (old / DATA_FILE).read_bytes() == before
    assert maintenance.rebuild(old, quietly, START_MS) == []
    assert len(titled(old)) == 3


def test_a_backup_or_compaction_keeps_the_format_and_a_restore_migrates(old, tmp_path):
    maintenance.compact(old, quietly)
    maintenance.backup(old, backup := tmp_path / "backup", quietly)
    assert (contents(old)[0], contents(backup)[0], len(titled(backup, readonly=True))) == (1, 1, 3)
    maintenance.restore(new := tmp_path / "new", backup, quietly, START_MS, lambda: "epoch")
    assert (contents(new)[0], len(titled(new, readonly=True))) == (schema.FORMAT_VERSION, 3)


def test_the_rows_made_from_a_summary_are_those_of_the_slices(rig):
    review(start(rig), "deny")
    rig.do(SetTitle("tester", "Straße " * 70))
    rig.change_goal(SetGoal("Go on"))
    rig.observe(TurnFinished("t1", "failed", TurnError("No"), Limit("usage", START_MS + 60_000)))
    rig.beside("thread").create(parent_session_id=rig.session_id)
    with rig.store.read() as txn:
        made = {
            (index._key(each, row.stream), key.decode())
            for key, row in txn.scan(schema.SESSIONS)
            for each in index.rows_of(row.summary)
        }
        assert made == set(txn.scan(schema.INDEX))
    assert len({key.partition(b"\0")[0] for key, _ in made}) == 6


def test_archiving_deleting_and_naming_read_no_other_session(rig, monkeypatch):
    review(start(rig), "deny")
    rig.do(SetTitle("tester", "Mine"))
    rig.beside("thread").create(parent_session_id=rig.session_id)
    for number in range(20):
        Rig(None, f"other-{number}", rig.store).create()
    read, unpack = set(), schema.SESSIONS.unpack
    monkeypatch.setattr(schema.SESSIONS, "unpack", lambda k, v: read.add(k) or unpack(k, v))

    with rig.store.read() as txn:
        assert queries.descendants(txn, rig.session_id) == ["thread"]
        assert queries.own_files(txn, rig.session_id, WORKTREE, None) == (WORKTREE, None)
        assert len(list(queries.guarded(txn, rig.state.denials.kept[0].review.id))) == 1
        assert len(queries.named(txn, "MINE")) == 1

    assert read == {b"session-1", b"thread"}


def test_earlier_tokens_are_priced_only_where_their_model_has_a_price(old):
    def spent(price, **options):
        with Store(old, **options) as store, store.read() as txn:
            (row,) = usage.rows(txn, 0, "model", lambda model, at: price)
            tokens = sum(own.summary.total.total_tokens for _, own in txn.scan(schema.SESSIONS))
        assert (row.key, row.total_tokens) == ("big", tokens) != ("big", 0)
        return row.usd / tokens, row.unpriced_tokens / tokens

    a_dollar_each = Price(*[1_000_000] * 4)
    for options in ({"readonly": True}, {}):
        assert (spent(a_dollar_each, **options), spent(None, **options)) == ((1, 0), (0, 1))
    book = contents(old)[1]["book"]
    maintenance.rebuild(old, quietly, START_MS)
    assert contents(old)[1]["book"] == book


def test_a_task_that_waited_under_format_2_leaves_the_queue_when_it_starts(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier, Rig(tmp_path / "log") as rig:
        earlier.setattr(line, "lane", lambda *_: "0" * line.LANE_CHARS)
        queued(rig)
        rig.store.write(lambda txn: txn.put(schema.META, b"format", 2))

    with Rig(tmp_path / "log") as rig:
        admit(rig)
        with rig.store.read() as txn:
            assert list(index.texts(txn, READY)) == []
