import sqlite3
from contextlib import closing

import pytest

from moorage.events.decider.lifecycle.types import Close
from moorage.storage import search
from moorage.storage.errors import StoreError
from tests.support.rig import SECRET


@pytest.fixture
def find(rig, tmp_path):
    def find(query, session_id=None, below=None, limit=40):
        return search.find(rig.store, tmp_path / "search.db", query, session_id, below, limit)

    rig.create()
    rig.run("Make the Café open")
    return find


def marked(found):
    return [(each.kind, *each.excerpt[1::2]) for each in found.matches]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("cafe", [("user", "Café")]),
        ("OPEN make", [("user", "Make", "open")]),
        ('"open make"', []),
        ("refun", [("assistant", "refun")]),
        ('"refun"', []),
        ("cart.total", [("assistant", "cart.total")]),
        ("東京", [("assistant", "東京")]),
        ("京東", []),
        ("resume", [("assistant", "résumé")]),
        ("re\u0301sume\u0301", [("assistant", "résumé")]),
        ("strasse oresund", [("assistant", "Straße", "Øresund")]),
        ("ΑΘΗΝΑ", [("assistant", "Αθήνα")]),
        ("lastword", [("tool", "lastword")]),
        ("segfault", [("tool", "Segfault")]),
        (SECRET, []),
        ('text: NOT "* (stream', []),
        ("…", []),
    ],
)
def test_words_phrases_and_prefixes_are_found(rig, find, query, expected):
    rig.say(
        "m1", "The refunds use cart.total() in 大東京都. Straße re\u0301sume\u0301 Øresund Αθήνα"
    )
    rig.work(f"echo {'long ' * 100} lastword", f"Segfault {SECRET}")
    assert marked(find(query)) == expected


def test_text_is_found_once_as_it_grows_and_not_once_it_is_deleted(rig, find):
    rig.stream("m1", "alpha ")
    assert len(find("alpha").matches) == 1
    rig.stream("m1", "beta")
    assert marked(find("alpha beta")) == [("assistant", "alpha", "beta")]
    assert len(find("alpha").matches) == 1
    rig.do(Close("tester", "delete"))
    rig.exit()
    assert find("alpha").matches == ()


def test_the_index_of_an_earlier_release_is_made_anew_unnoticed(rig, find, tmp_path):
    find("open")
    with closing(sqlite3.connect(tmp_path / "search.db")) as index:
        index.executescript("DELETE FROM items; PRAGMA user_version = 1")
    assert marked(find("open")) == [("user", "open")]


def test_pages_come_newest_first_and_can_be_of_one_session(rig, find):
    for number in range(5):
        rig.say(f"m{number}", f"apple {number}")
    other = rig.beside("session-2")
    other.create()
    other.run("apple pie")
    assert [each.session_id for each in find("apple", "session-2").matches] == ["session-2"]
    first = find("apple", "session-1", limit=3)
    rest = find("apple", "session-1", first.next_cursor)
    assert [each.excerpt[-1] for each in first.matches + rest.matches] == [f" {n}" for n in "43210"]
    assert rest.next_cursor is None


def test_an_index_that_is_far_behind_says_so_and_gets_there(rig, find, monkeypatch):
    monkeypatch.setattr(search, "CATCH_UP_S", 0)
    monkeypatch.setattr(search, "WRITES_PER_READ", 4)
    for number in range(10):
        rig.say(f"m{number}", "apple")
    tries = [find("apple") for _ in range(6)]
    assert (tries[0].complete, tries[-1].complete, len(tries[-1].matches)) == (False, True, 10)


def test_a_damaged_index_is_made_anew(find, tmp_path):
    (tmp_path / "search.db").write_bytes(b"not an index" * 1000)
    with pytest.raises(StoreError, match="made anew"):
        find("cafe")
    assert len(find("cafe").matches) == 1
