"""The log, the ledger and the pages."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from moorage.events.decider.kinds import SESSION
from moorage.events.decider.lifecycle.types import Close, SetOption
from moorage.events.decider.loop import Kind
from moorage.events.decider.schema import State
from moorage.events.model import refusals
from moorage.events.model.pages import Cursor
from moorage.storage import ledger, log, queries, schema, views
from moorage.storage.pages import Feed, UnusableCursorError
from moorage.storage.store import Store
from moorage.storage.tables import number
from tests.support.conversation import converse
from tests.support.rig import Rig
from tests.support.waits import PATIENCE_S

KEPT_MS = (24 * 60 + 5) * 60_000


def choose(rig, **options):
    return SetOption(rig.operation(**options), "model", "small")


def test_each_commit_holds_the_input_from_which_its_events_follow(rig):
    converse(rig)
    state = State()
    with rig.store.read() as txn:
        for commit in log.commits(txn, 1):
            assert (SESSION.decide(state, commit.input, commit.at), commit.rules) == (
                commit.events,
                SESSION.rules_version,
            )
            state = SESSION.fold(state, commit)
    assert state == rig.state


def test_loading_reads_no_further_back_than_the_last_snapshot(rig, monkeypatch):
    rig.create().run()
    for _ in range(600):
        rig.stream("m1", "x")
    before, folded = rig.state, []

    def counting(state, commits):
        folded.extend(commits := list(commits))
        return Kind.fold_all(SESSION, state, commits)

    monkeypatch.setattr(SESSION, "fold_all", counting)
    rig.restart_host()
    assert (rig.state, 0 < len(folded) < 256) == (before, True)

    monkeypatch.setattr(SESSION, "state_version", 0)
    rig.restart_host()
    assert (rig.state, len(folded) > 600) == (before, True)


def test_what_must_stay_raw_is_erased_with_its_child(rig):
    rig.create().exit()
    with rig.store.read() as txn:
        assert txn.count(schema.LIVE) == 0


def test_the_map_grows_by_itself(tmp_path):
    with Rig(None, store=Store(tmp_path, sync=False, map_bytes=2**18)) as rig:
        rig.create().run()
        rig.say("m1", "x" * 2**21)
        assert len(rig.said()[0]) == 2**21


def test_an_entry_is_kept_for_a_day_and_five_minutes_and_counts_against_its_client(tmp_path):
    with Rig(tmp_path, capacity=2) as rig:
        first = choose(rig.create())
        rig.do(first)
        assert rig.do(choose(rig)).code == refusals.CAPACITY
        assert rig.do(choose(rig, client_id="other")).replayed is False
        assert rig.do(first).replayed

        def is_in_the_ledger():
            rig.do(choose(rig, client_id=str(rig.now)))
            with rig.store.read() as txn:
                return txn.get(schema.LEDGER, first.operation.id.encode()) is not None

        rig.now += KEPT_MS
        assert is_in_the_ledger()
        rig.now += 1
        assert not is_in_the_ledger()
        assert rig.do(choose(rig)).replayed is False


def test_a_clock_that_jumps_ahead_and_back_repeats_nothing(rig):
    first = choose(rig.create())
    rig.do(first)
    rig.now += 2 * KEPT_MS
    rig.do(choose(rig))
    rig.now -= 2 * KEPT_MS
    assert rig.do(first).replayed


def test_the_writer_checks_an_id_again_inside_its_transaction(rig):
    other, mine = rig.beside("session-2").create(), choose(rig.create())
    theirs = replace(mine, operation=replace(mine.operation, fingerprint="other"))
    change = log.prepare(other.steps.loaded, theirs, rig.now)
    rig.do(mine)
    objection = rig.store.write(lambda txn: log.append(txn, change, ledger.DEFAULT_CAPACITY))
    assert objection.code == refusals.OPERATION_CONFLICT


def test_a_deleted_session_leaves_a_tombstone_and_its_number_is_not_used_again(rig):
    converse(rig).do(Close("tester", "delete"))
    rig.exit()
    with rig.store.read() as txn:
        left = {table.name for table in schema.TABLES if txn.count(table)}
        assert left == {"meta", "log", "ledger", "expiry", "clients", "outbox"}
        assert txn.count(schema.LOG) == 1
    assert rig.beside("session-1").create().steps.loaded.stream == 2


def test_after_pages_by_writes_and_an_empty_page_repeats_its_cursor(rig):
    rig.create()
    assert rig.pages(lambda pages: pages.tail().window.next_cursor.sequence) == 0
    rig.run()
    start = rig.pages(lambda pages: pages.tail().live_cursor)
    for own_id in ("m1", "m1", "m2"):
        rig.stream(own_id, "x")

    page = rig.pages(lambda pages: pages.after(start, 2))

    assert [(item.body.text, item.revision) for item in page.items] == [("xx", 2)]
    assert (page.window.next_cursor.sequence, page.has_older, page.has_newer) == (
        start.sequence + 2,
        True,
        True,
    )
    end, first = page.live_cursor, Cursor(start.epoch, 1)
    for empty, cursor in (
        (rig.pages(lambda p: p.after(end, 9)), end),
        (rig.pages(lambda p: p.before(first, 9)), first),
    ):
        assert (empty.items, empty.window.next_cursor, empty.window.oldest) == ((), cursor, None)


def test_a_gap_in_the_writes_makes_a_cursor_unusable(rig):
    converse(rig).store.write(lambda txn: txn.delete(schema.WRITES, number(1, 2)))
    with pytest.raises(UnusableCursorError) as unusable:
        rig.pages(lambda pages: pages.after(pages.cursor(0), 5))
    assert unusable.value.reason == "journal_gap"


def test_a_rewritten_text_is_sent_whole_even_to_a_client_that_takes_appends(rig):
    rig.create().run()
    rig.stream("m1", "draft")
    feed = Feed(Cursor("", 0), appends=True)
    rig.pages(feed.restart)
    rig.stream("m1", " two")
    assert [each.text for each in rig.pages(feed.next_batch).appends] == [" two"]
    rig.say("m1", "Final.")
    batch = rig.pages(feed.next_batch)
    assert (batch.appends, batch.items[0].body.text) == ((), "Final.")


def test_releasing_pages_waits_for_no_reader_and_so_blocks_no_commit(rig):
    rig.create()
    with ThreadPoolExecutor(1) as other, rig.store.read():
        other.submit(rig.store.release_pages).result(PATIENCE_S)
        other.submit(rig.send, "meanwhile").result(PATIENCE_S)
    assert rig.said("user") == ["meanwhile"]


def test_text_that_the_tables_still_lack_is_read_from_any_cursor(rig):
    rig.create().run()
    feed, pieces = Feed(Cursor("", 0), appends=True), [f"{n} " for n in range(70)]
    rig.stream("m1", "")
    start, behind, followed = rig.pages(feed.restart).live_cursor, set(), ""
    for count, piece in enumerate(pieces, 1):
        rig.stream("m1", piece)
        with rig.store.read() as txn:
            behind.add(txn.need(schema.HEADS, number(1)).behind)
        (item,) = rig.pages(lambda pages: pages.after(start, 1000)).items
        assert (item.body.text, item.revision) == ("".join(pieces[:count]), count)
        assert rig.items()[-1] == item
        if count % 7 == 0:
            batch = rig.pages(feed.next_batch)
            followed += "".join(each.body.text for each in batch.items)
            followed += "".join(each.text for each in batch.appends)
            assert (followed, batch.cursor.sequence) == (item.body.text, start.sequence + count)
    assert max(behind) == views.COMMITS_PER_CATCH_UP - 1
    rig.stream("m2", "next")
    assert rig.said() == ["".join(pieces), "next"]
    with rig.store.read() as txn:
        pages = queries.pages(txn, rig.steps.loaded.address)
        for count in range(len(pieces)):
            assert pages.journal.appended(item, count) == "".join(pieces[count:])
            page = pages.after(pages.cursor(start.sequence + count), 1)
            reached = page.window.next_cursor.sequence
            assert (page.items[0].item_id, reached) == (item.item_id, start.sequence + count + 1)
