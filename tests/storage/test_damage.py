"""Damaged, old and foreign stores, and the commands that care for them."""

import gzip
import json
import os
import random
import re
import shutil
from collections import Counter
from pathlib import Path

import msgspec
import pytest
from lmdb import verify

from moorage.events.decider.approvals.types import Respond
from moorage.events.decider.cleanup.types import CLEANUP_ADDRESS
from moorage.events.decider.lifecycle.types import Close
from moorage.events.decider.schema import Mutation
from moorage.storage import index, ledger, log, maintenance, queries, schema
from moorage.storage.errors import DamagedError, StoreError
from moorage.storage.journal import LOST
from moorage.storage.pages import UnusableCursorError
from moorage.storage.store import DATA_FILE, Store
from tests.support.cleanup import Cleanup
from tests.support.conversation import converse
from tests.support.rig import START_MS, Rig

FIXTURES = Path(__file__).parent / "formats"
SESSIONS = ("session-1", "session-2", "session-3")


def quietly(*_):
    pass


def fill(path):
    """Three sessions, a tombstone and the cleanup. Returns the operations that were done."""
    with Rig(path) as first:
        rigs = [converse(first), converse(first.beside("session-2"))]
        deleted = converse(first.beside("deleted-session"), "a-deleted-marker")
        deleted.do(Close("tester", "delete"))
        deleted.exit()
        (cleanup := Cleanup(first.store)).remove()
        cleanup.answer("The node is away.")
        rigs += [deleted, converse(first.beside("session-3"))]
    done = [(rig, change.commit.input) for rig in rigs for change in rig.commits if change.commit]
    return [(rig.session_id, given.operation) for rig, given in done if isinstance(given, Mutation)]


def questions(operations=()):
    """Every way of reading the store, by name."""
    asked = {
        "list": lambda txn: [session for _, session in queries.listed(txn, archived=False)],
        "waiting": queries.waiting,
        "titled": lambda txn: queries.named(txn, "about hello"),
        "alarms": lambda txn: list(index.alarms(txn)),
        "removals": lambda txn: log.load_any(txn, CLEANUP_ADDRESS).state.removals,
        "awake": lambda txn: [row.summary.session.session_id for row in queries.awake(txn)],
    }
    for key in SESSIONS:
        asked |= {
            f"{key} state": lambda txn, key=key: log.load(txn, key),
            f"{key} tail": lambda txn, key=key: queries.pages(txn, key).tail(),
            f"{key} turn": lambda txn, key=key: queries.latest_turn(txn, key),
            f"{key} changes": lambda txn, key=key: (p := queries.pages(txn, key)).after(
                p.cursor(0), 200
            ),
        }
    for key, operation in operations:
        anew = msgspec.structs.replace(operation, id=f"{START_MS}-{'f' * 32}")
        for each in (operation, anew):
            asked[f"{operation.id} as {each.id}"] = lambda txn, key=key, each=each: (
                entered := ledger.admit(txn, key, each, START_MS, 1000),
                isinstance(entered, ledger.Entered) and queries.outcome(txn, entered),
            )
    return asked


def answers(path, asked):
    found = {}
    with Store(path, readonly=True) as store:
        for name, question in asked.items():
            try:
                with store.read() as txn:
                    found[name] = question(txn)
            except (DamagedError, UnusableCursorError):
                found[name] = "a message"
    return found


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log"


def entry_spans(path):
    """Where each key and value lies in the file. An entry that spills over has them apart."""
    data, spans = (path / DATA_FILE).read_bytes(), []
    with Store(path, readonly=True) as store, store.read() as txn:
        for table in schema.TABLES:
            for key, value in txn.raw(table):
                # Stale copies may linger in free pages, so a flip goes to each copy alike.
                for whole in (key + value, value):
                    if starts := [m.start() for m in re.finditer(re.escape(whole), data)]:
                        spans.append((starts, len(whole) - len(value), len(whole)))
                        break
    return spans


def test_a_flipped_bit_gives_a_message_or_no_change_but_never_a_wrong_answer(path):
    asked = questions(fill(path))
    maintenance.compact(path, quietly)
    truth, sound, spans = answers(path, asked), (path / DATA_FILE).read_bytes(), entry_spans(path)
    assert "a message" not in truth.values()
    outcomes = Counter()
    for seed in range(300):
        chance, data = random.Random(seed), bytearray(sound)
        starts, key_bytes, size = chance.choice(spans)
        in_key = key_bytes and seed % 2
        place, bit = chance.randrange(key_bytes if in_key else size), 1 << chance.randrange(8)
        for start in starts:
            data[start + place] ^= bit
        (path / DATA_FILE).write_bytes(data)
        try:
            found = answers(path, asked)
            assert maintenance.check(path, quietly, at_rest=False), f"seed {seed}"
        except DamagedError:
            found = dict.fromkeys(asked, "a message")
        wrong = [name for name in asked if found[name] not in (truth[name], "a message")]
        assert wrong == [], f"seed {seed}"
        outcomes["no change" if found == truth else "a message"] += 1
    print(outcomes)
    assert min(outcomes["no change"], outcomes["a message"]) > 50


@pytest.mark.parametrize("share", [0, 0.001, 0.02, 0.3, 0.6, 0.9])
def test_a_truncated_store_is_refused_with_a_message(path, share):
    fill(path)
    maintenance.compact(path, quietly)
    os.truncate(path / DATA_FILE, int(share * (path / DATA_FILE).stat().st_size))
    for readonly in (True, False):
        with pytest.raises(StoreError, match="Restore a backup"):
            Store(path, readonly=readonly)


def test_a_long_value_that_is_cut_off_at_the_end_of_the_file_is_noticed(path):
    with Store(path) as store:
        for size in (1, 1, 1, 100_000):
            store.write(lambda txn, size=size: txn.put(schema.PIECES, b"k", "x" * size))
    os.truncate(path / DATA_FILE, (path / DATA_FILE).stat().st_size - 8192)
    with pytest.raises(DamagedError, match="cut short"):
        Store(path, readonly=True)


def test_spare_overflow_pages_are_no_damage(path):
    with Store(path) as store:
        store.write(lambda txn: [txn.put(schema.PIECES, b"k", "x" * n) for n in (20_000, 5000)])
    assert verify.verify(str(path))
    assert maintenance.check(path, quietly, at_rest=True) == []


def test_a_newer_format_is_refused_untouched(path):
    with Store(path) as store:
        store.write(lambda txn: txn.put(schema.META, b"format", schema.FORMAT_VERSION + 1))
    before = (path / DATA_FILE).read_bytes()
    for use in (Store, lambda path: maintenance.rebuild(path, quietly, 0)):
        with pytest.raises(StoreError, match="Upgrade Moorage"):
            use(path)
    assert (path / DATA_FILE).read_bytes() == before


def damage(path, text):
    data = (path / DATA_FILE).read_bytes()
    assert text in data
    (path / DATA_FILE).write_bytes(data.replace(text, text.swapcase()))


def test_a_rebuild_mends_every_view(path):
    asked = questions(fill(path))
    truth = answers(path, asked)
    with Store(path) as store:
        for table in schema.VIEWS:
            store.write(lambda txn, table=table: txn.delete_under(table, b""))

    assert maintenance.rebuild(path, quietly, START_MS) == []

    assert answers(path, asked) == truth


def test_a_rebuild_keeps_a_session_with_a_damaged_record_readable(path):
    asked = questions(fill(path))
    truth = answers(path, asked)
    damage(
        path,
        b'.appended","item_id":"codex:th1:t1:1","turn_id":"t1","role":"assistant","text":"It ',
    )
    with pytest.raises(DamagedError, match="Nothing was changed"):
        maintenance.compact(path, quietly)

    for _ in range(2):
        faults = maintenance.rebuild(path, quietly, START_MS)
        found = answers(path, asked)

        assert [fault.split()[4] for fault in faults] == list(SESSIONS)
        changed = {name for name in asked if found[name] != truth[name]}
        assert changed == {"waiting", "awake", *(f"{key} state" for key in SESSIONS)}
    assert (path / maintenance.DAMAGED_COPY).exists()


def test_a_rebuild_marks_the_gap_where_only_a_damaged_record_had_the_text(path):
    with Rig(path) as rig:
        rig.create().run()
        for piece in ("zero ", "one ", "two ", "three"):
            rig.stream("m1", piece)
    damage(path, b'"text":"two "')

    assert len(maintenance.rebuild(path, quietly, START_MS)) == 1

    with Store(path) as store, store.read() as txn:
        said = queries.pages(txn, "session-1").tail().items[-1].body.text
    assert said == f"zero one {LOST}three"


def test_compacting_wipes_what_was_deleted_and_gives_the_space_back(path):
    with Rig(path) as kept:
        converse(kept)
        deleted = converse(kept.beside("deleted-session"), "a-deleted-marker")
        deleted.say("long", "a-deleted-marker" * 100_000)
        deleted.do(Close("tester", "delete"))
        deleted.exit()
        items = kept.items()
    before = (path / DATA_FILE).read_bytes()

    maintenance.compact(path, quietly)

    after = (path / DATA_FILE).read_bytes()
    assert (b"a-deleted-marker" in before, b"a-deleted-marker" in after) == (True, False)
    assert len(after) < len(before) / 4
    with Rig(path) as again:
        assert again.items() == items


def test_a_backup_holds_nothing_raw_and_a_bad_one_is_not_restored(path, tmp_path):
    fill(path)
    backup = tmp_path / "backup"
    maintenance.backup(path, backup, quietly)
    with Store(backup, readonly=True) as store, store.read() as txn:
        assert txn.count(schema.LIVE) == 0
    assert (backup / DATA_FILE).stat().st_mode & 0o077 == 0
    with pytest.raises(StoreError, match="not an empty folder"):
        maintenance.backup(path, backup, quietly)
    before = (path / DATA_FILE).read_bytes()
    damage(backup, b"About hello")

    for source, complaint in ((backup, "backup is damaged"), (tmp_path, "not a backup")):
        with pytest.raises(StoreError, match=complaint):
            maintenance.restore(path, source, quietly, START_MS, lambda: "new")

    assert (path / DATA_FILE).read_bytes() == before


def public_answers(path):
    asked = {name: each for name, each in questions().items() if not name.endswith("state")}
    return json.loads(msgspec.json.encode(answers(path, asked)))


def contains(value, old):
    """Later versions may add fields, but may change none."""
    if isinstance(old, dict):
        return all(name in value and contains(value[name], each) for name, each in old.items())
    if isinstance(old, list):
        return len(value) == len(old) and all(map(contains, value, old))
    return value == old


@pytest.mark.parametrize("version", range(1, schema.FORMAT_VERSION + 1))
def test_a_store_of_each_format_opens_whole_and_goes_on(path, version):
    """To add a format's fixture: `python -m tests.storage.test_damage`."""
    path.mkdir()
    (path / DATA_FILE).write_bytes(gzip.decompress((FIXTURES / f"{version}.mdb.gz").read_bytes()))
    expected = json.loads(gzip.decompress((FIXTURES / f"{version}.json.gz").read_bytes()))
    assert contains(public_answers(path), expected)
    assert maintenance.rebuild(path, quietly, START_MS) == []
    assert contains(public_answers(path), expected)

    with Rig(path) as rig:
        rig._fence, rig.now = 1, START_MS + 60_000
        rig.do(
            Respond(rig.operation(), "approval", rig.state.approvals.open[0].item_id, 1, "accept")
        )
        rig.end("t2")
        assert rig.answers() == [{"id": 1, "result": {"decision": "accept"}}]
        assert rig.texts_sent("turn/start") == [["queued"]]


def write_fixture():
    draft = FIXTURES / "draft"
    draft.mkdir(parents=True)
    fill(draft)
    maintenance.compact(draft, quietly)
    contents = {
        "mdb": (draft / DATA_FILE).read_bytes(),
        "json": json.dumps(public_answers(draft)).encode(),
    }
    for ending, data in contents.items():
        with (FIXTURES / f"{schema.FORMAT_VERSION}.{ending}.gz").open("xb") as file:
            file.write(gzip.compress(data, mtime=0))
    shutil.rmtree(draft)


if __name__ == "__main__":
    write_fixture()
