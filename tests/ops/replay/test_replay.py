"""`moorage replay` and `moorage export`, on sessions that the rig has played."""

import gzip
import hashlib
import json
import random
import shutil
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from moorage.events.decider import kinds
from moorage.events.decider.lifecycle.types import HostStarted, SetTitle
from moorage.events.decider.turns import rules as turns
from moorage.events.model.settings import Settings
from moorage.events.replay import verification
from moorage.ops.cli.app import main
from moorage.ops.replay import html, log_source, playback
from moorage.storage import schema
from moorage.storage.tables import number
from tests.support.browser import chromium
from tests.support.conversation import converse
from tests.support.replays import check_every_session
from tests.support.rig import Rig, command_item

SESSION = "session-1"
BUNDLES = sorted((Path(__file__).parent / "bundles").glob("*.moorage"))


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path / "data-log")


@pytest.fixture
def moorage(tmp_path, rig, monkeypatch, capsys):
    """Runs the command in this process. The rig is done with from the first call on."""
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "log").symlink_to(tmp_path / "data-log")
    monkeypatch.chdir(tmp_path)
    for name, value in {"MOORAGE_DATA": "data", "HOME": str(tmp_path), "TZ": "UTC"}.items():
        monkeypatch.setenv(name, value)
    time.tzset()

    def run(*words, code=0):
        rig.store.close()
        monkeypatch.setattr(sys, "argv", ["moorage", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert ended.value.code == code, (out, err)
        return SimpleNamespace(out=out, err=err)

    run.json = lambda *words, **more: json.loads(run(*words, "--json", **more).out)
    run.told = lambda *words: told(run.json("replay", SESSION, *words))
    return run


def told(result):
    return [
        f"{each['who']} {each['text']}" for each in result.get("timeline", result.get("causes"))
    ]


def incident(rig):
    rig.create().run("tidy up")
    for piece in ("Removing ", "it."):
        rig.stream("m1", piece)
    rig.ask_approval()
    rig.now += 95_000
    rig.apply(HostStarted("crash"))
    rig.respond("accept")
    rig.notify("item/completed", item=command_item(exitCode=0))
    rig.send("and then?", queue=True)
    rig.exit(-9)
    rig.fire("retry")
    rig.open()
    rig.begin("t2")
    rig.cancel("t2")
    rig.fire("cancel")
    rig.exit()
    return rig


def seq_of(moorage, start):
    entries = moorage.json("replay", SESSION)["timeline"]
    entry = next(each for each in entries if each["text"].startswith(start))
    return f"{entry['seq']}.{entry['number']}"


def test_the_timeline_says_who_did_what_with_waits_restarts_and_fences(rig, moorage):
    name = incident(rig) and moorage.told("--kind", "approval")[0].split()[2][:-1]
    assert moorage.told()[3:] == [
        "tester sends: tidy up",
        'host hands over "tidy up" (fence 1)',
        'codex accepts "tidy up"',
        "codex starts turn 1",
        "codex says: Removing it.",
        "codex starts Bash make test",
        f"codex asks {name}: Run a command? make test",
        "host is back after a crash",
        f"tester allows {name} after 1m 35s: make test",
        "codex completed (exit 0): Bash make test",
        "tester queues: and then?",
        "codex is gone: The agent was killed by signal 9 (Killed).",
        "codex fails turn 1 after 1m 35s: The agent was killed by signal 9 (Killed).",
        "host (timer) has waited before the next start",
        "host (timer) starts the agent at fence 2",
        "codex is ready; its default model is big",
        'host hands over "and then?" (fence 2)',
        'codex accepts "and then?"',
        "codex starts turn 2",
        "tester interrupts turn 2",
        "host (timer) stops the agent (cancel)",
        "codex has stopped",
        "codex stops turn 2 after 0.0s",
    ]


def test_a_late_turn_is_told_the_same_with_no_read_of_the_early_ones(rig, moorage, monkeypatch):
    rig.create()
    for turn in range(1, 20):
        rig.run(f"task {turn}", f"t{turn}")
        rig.end(f"t{turn}")
    middle = rig.state.position // 2
    rig.run("task 20", "t20")
    rig.send("queued early", queue=True)
    rig.end("t20")
    rig.begin("t21")
    by_id = {name: moorage.told("--turn", f"t{name}") for name in (19, 21)}
    assert {"tester queues: queued early", "codex starts turn 21"} < set(by_id[21])
    firsts, read = [], log_source.Stored._read
    monkeypatch.setattr(log_source, "COMMITS_PER_BACKWARD_READ", 4)
    monkeypatch.setattr(
        log_source.Stored, "_read", lambda *given: firsts.append(given[1:]) or read(*given)
    )

    assert moorage.told("--turn", "last") == by_id[21]
    assert moorage.told("--turn", "19") == by_id[19]
    assert {each for each in firsts if each[0] < middle} == {(1, 1)}  # which names the session


def test_it_filters_by_kind_turn_place_and_time(rig, moorage):
    incident(rig)
    whole, crash = moorage.told(), seq_of(moorage, "is back")
    at = whole.index("host is back after a crash")
    assert [line.split()[1] for line in moorage.told("--kind", "approvals,tool")] == [
        *("starts", "asks", "allows", "completed")
    ]
    for name in ("2", "t2", "last"):
        assert moorage.told("--turn", name) == ["tester queues: and then?", *whole[-7:]]
    assert moorage.told("--turn", "1") == whole[3:16]
    for since, until in (
        (crash, crash),
        ("08:01", "08:01:35"),
        ("2027-01-15T09:01+01:00", "8:01am"),
    ):
        assert moorage.told("--since", since) == whole[at:]
        assert moorage.told("--until", until)[: at + 1] == whole[: at + 1]
    assert moorage.told("--until", "08:00") == whole[:at]
    assert moorage.told("--until", crash) == whole[: at + 1]
    assert any("operation.settled" in line for line in moorage.told("--all"))


@pytest.mark.parametrize(
    ("event", "chain"),
    [
        ("completed", ["sends:", "hands", "starts", "starts", "asks", "allows", "completed"]),
        ("fails", ["is", "fails"]),
        ("starts the agent at fence 2", ["is", "has", "starts"]),
        ("stops turn", ["interrupts", "stops", "has", "stops"]),
        ("starts turn 2", ["queues:", "hands", "starts"]),
    ],
)
def test_why_leads_back_to_a_person_or_the_agent(rig, moorage, monkeypatch, event, chain):
    monkeypatch.setattr(log_source, "COMMITS_PER_BACKWARD_READ", 3)
    incident(rig)
    causes = moorage.json("replay", SESSION, "--why", seq_of(moorage, event))["causes"]
    assert [each["text"].split()[0] for each in causes] == chain
    assert causes[0]["party"] in ("person", "agent")


def test_the_state_and_journal_are_those_of_that_moment(rig, moorage, monkeypatch):
    monkeypatch.setattr(playback, "ITEMS_IN_MEMORY", 2)
    monkeypatch.setattr(log_source, "BYTES_PER_READ", 500)
    seen, apply = {}, rig.commits.append

    def note(change):
        apply(change)
        if change.commit and change.state.exists:
            seen[change.commit.position] = change.state, rig.items()

    rig.steps._committed = note
    converse(rig)
    for position, (state, items) in seen.items():
        replayed = moorage.json("replay", SESSION, "--until", position, "--state")
        assert [replayed["state"], replayed["items"]] == verification._as_stored((state, items))
    assert "needs approval" in moorage("replay", SESSION, "--state").out


def test_a_changed_decider_is_caught_at_the_first_event_that_differs(rig, moorage, monkeypatch):
    incident(rig)
    assert "agree with all" in moorage("replay", SESSION, "--verify").out
    place, finish = seq_of(moorage, "fails"), turns.finish
    monkeypatch.setattr(
        turns, "finish", lambda draft, end: finish(draft, replace(end, status=None))
    )

    said = moorage("replay", SESSION, "--verify", code=1).out

    assert f"SEQ {place}:" in said
    assert said.index('"failure"') < said.index("today ") < said.index('"success"')
    monkeypatch.setattr(kinds.SESSION, "rules_version", kinds.SESSION.rules_version + 1)
    drifted = moorage.json("replay", SESSION, "--verify")
    assert (drifted["ok"], drifted["driftedCommits"], drifted["difference"]) == (True, 1, None)
    assert f"SEQ {place}:" in moorage("replay", SESSION, "--verify", "--strict", code=1).out


def test_a_decider_that_fails_is_a_difference_too(rig, moorage, monkeypatch):
    incident(rig)
    monkeypatch.setattr(turns, "interrupt", lambda *_, **more: 1 / 0)
    assert "ZeroDivisionError" in moorage("replay", SESSION, "--verify", code=1).out


def test_a_bundle_replays_the_same_with_its_data_folder_gone(rig, moorage, tmp_path):
    converse(rig)
    views = ([], ["--all", "--json"], ["--state", "--json"], ["--verify"], ["--why", "12"])
    before = (tmp_path / "data-log" / "data.mdb").read_bytes()
    here = [moorage("replay", SESSION, *view).out for view in views]
    moorage("export", SESSION, "-o", "a.moorage")
    assert (tmp_path / "data-log" / "data.mdb").read_bytes() == before

    shutil.rmtree(tmp_path / "data")
    shutil.rmtree(tmp_path / "data-log")

    assert [moorage("replay", "a.moorage", *view).out for view in views] == here
    assert not (tmp_path / "data").exists()
    assert (tmp_path / "a.moorage").stat().st_mode & 0o077 == 0


def test_an_export_hides_secrets_however_they_are_split_and_still_verifies(
    rig, moorage, monkeypatch
):
    secret = "sk-0123456789abcdef"
    monkeypatch.setenv("SHOP_API_KEY", secret)
    monkeypatch.setenv("KEYBOARD", "assistant")  # a fixed word of the log's own must not go
    settings = Settings(instructions=f"Use {secret}", command_env={"DB_PASSWORD": "short"})
    rig.create(settings).run(f"Log in at https://me:pa55word@example.com with {secret}")
    for piece in ("It is ", *secret, ", and Bea", "rer abcd", "efgh!"):
        rig.stream("m1", piece)
    rig.ask_approval()
    rig.respond("decline", reason=f"not with {secret}")
    rig.do(SetTitle("tester", secret))

    moorage("export", SESSION, "-o", "a.moorage")
    moorage("replay", SESSION, "--html", "a.html")

    moorage("replay", "a.moorage", "--verify", "--strict")
    state = moorage("replay", "a.moorage", "--state", "--json").out
    assert "It is [REDACTED]*********, and Bearer ********!" in state
    for text in (
        gzip.decompress(Path("a.moorage").read_bytes()).decode(),
        Path("a.html").read_text(),
        state,
    ):
        assert [each for each in (secret[3:], "pa55word", '"short"', "abcd") if each in text] == []


def edit(old, new):
    return lambda data: gzip.compress(gzip.decompress(data).replace(old, new, 1))


def without_line(index):
    def spoil(data):
        lines = gzip.decompress(data).splitlines(keepends=True)
        del lines[index]
        return b"".join(lines)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:-4], "cut short"),
        (lambda data: data[:12], "cut short"),
        (lambda data: gzip.decompress(data)[:20], "cut short"),
        (lambda data: gzip.decompress(data)[:-20], "cut short"),
        (without_line(-1), "cut short"),
        (without_line(5), "edited"),
        (edit(b"hello", b"howdy"), "edited"),
        (edit(b'{"commits":', b'{"commits":1'), "edited"),
        (lambda data: data + data, "edited"),
        (lambda data: data[:-6] + bytes([data[-6] ^ 1]) + data[-5:], "edited"),
        (edit(b'"version":1', b'"version":2'), "newer Moorage"),
        (lambda _: b"", "not a bundle"),
        (lambda _: b'{"items": []}\n', "not a bundle"),
        (lambda _: gzip.compress(b"[" * 10**6), "not a bundle"),
        (lambda _: random.Random(1).randbytes(5000), "not a bundle"),
    ],
)
def test_a_bad_bundle_is_refused_with_what_is_wrong(rig, moorage, spoil, said):
    converse(rig)
    moorage("export", SESSION, "-o", "a.moorage")
    Path("a.moorage").write_bytes(spoil(Path("a.moorage").read_bytes()))
    done = moorage("replay", "a.moorage", code=1)
    assert (said in done.err, done.out, done.err.count("\n")) == (True, "", 1)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (b'"at":1', b'"at":99999999991', "line 2 has an impossible time"),
        (b'.queued","message_id":"', b'.queued","message_id":"other', "do not follow"),
    ],
)
def test_an_edited_bundle_with_a_right_checksum_is_refused_in_words(moorage, old, new, said):
    *lines, last = gzip.decompress(BUNDLES[0].read_bytes()).splitlines(keepends=True)
    body = b"".join(lines).replace(old, new, 1)
    trailer = json.loads(last) | {"sha256": hashlib.sha256(body).hexdigest()}
    Path("a.moorage").write_bytes(body + json.dumps(trailer).encode())
    assert said in moorage("replay", "a.moorage", "--state", code=1).err


@pytest.mark.parametrize("path", BUNDLES, ids=lambda path: path.stem)
def test_a_kept_bundle_still_replays(moorage, path):
    """To make an incident a regression case, put its bundle in `bundles/`."""
    assert moorage.json("replay", path, "--verify")["commits"] > 0
    assert moorage.json("replay", path, "--state")["items"]


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["--until", "9999"], 2, "runs from 1 to"),
        (["--why", "1.9"], 2, "ends at 1.3"),
        (["--why", "14:05"], 2, "takes a SEQ"),
        (["--until", "01/02/2027"], 2, "neither a SEQ nor a time"),
        (["--until", "2020-01-01", "--state"], 2, "began later"),
        (["--turn", "7"], 2, "has had 2"),
        (["--kind", "toll"], 2, "Choose from"),
        (["--verify", "--until", "3"], 2, "does not go with --until"),
        (["--state", "--html", "x"], 2, "does not go with --html"),
        (["--strict"], 2, "goes with --verify"),
        (["--html", "no/such/page.html"], 1, "cannot be written"),
        (["--html", "data/config.toml"], 2, "in the data folder"),
    ],
)
def test_a_mistake_is_named(rig, moorage, words, code, said):
    incident(rig)
    assert said in moorage("replay", SESSION, *words, code=code).err


def test_a_hole_in_the_log_ends_the_timeline_with_its_position(rig, moorage):
    incident(rig).store.write(lambda txn: txn.delete(schema.LOG, number(1, 8)))
    done = moorage("replay", SESSION, code=1)
    assert ("tidy up" in done.out, "position 8" in done.err) == (True, True)
    moorage("export", SESSION, "-o", "a.moorage", code=1)
    assert list(Path().glob("*moorage*")) == []


def test_the_check_of_what_other_tests_leave_behind_can_fail(rig, monkeypatch):
    incident(rig).store.close()
    check_every_session(rig.store.path)
    monkeypatch.setattr(turns, "interrupt", lambda *_, **__: None)
    with pytest.raises(AssertionError):
        check_every_session(rig.store.path)


HOSTILE = "</script><!--<img src=x onerror=\"document.title='owned'\">$style\x1b]0;x\x07\u202e\x9b"


def test_an_agents_text_stays_text_in_the_terminal(rig, moorage):
    rig.create().run(HOSTILE)
    rig.say("m1", f"{HOSTILE}\n 9.1  a forged line")
    for view in ([], ["--all"], ["--state"], ["--json"], ["--state", "--json"]):
        out = moorage("replay", SESSION, *view).out
        assert "onerror" in out
        assert not set(out) & set("\x1b\x07\u202e\x9b")
    assert "\n 9.1  a forged" not in moorage("replay", SESSION, "--all").out


def test_a_page_has_a_limit(rig, moorage, monkeypatch):
    incident(rig)
    monkeypatch.setattr(html, "MAX_ENTRIES", 10)
    assert "Narrow it" in moorage("replay", SESSION, "--html", "a.html", code=2).err
    moorage("replay", SESSION, "--html", "a.html", "--turn", "2")


def test_the_page_shows_the_state_at_any_event_and_keeps_text_as_text(rig, moorage, tmp_path):
    incident(rig).send(HOSTILE)
    rig.do(SetTitle("<b>me</b>", HOSTILE))
    asked = next(n for n, line in enumerate(moorage.told()) if " asks " in line)
    moorage("replay", SESSION, "--html", "a.html")
    with chromium() as browser:
        page, requests, errors = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto((tmp_path / "a.html").as_uri())

        for place in ("h1", "#journal", "#state", "#now"):
            assert HOSTILE[:60] in page.inner_text(place)
        assert (page.locator("img").count(), page.title()[:9]) == (0, "</script>")
        page.fill("#slider", str(asked))
        assert "needs approval" in page.inner_text("#state")
        assert "approval · pending" in page.inner_text("#journal")
        page.press("#slider", "ArrowRight")
        assert "is back after a crash" in page.inner_text("#now")
        page.click("#forward")
        assert "accept, by tester" in page.inner_text("#journal")
        assert "needs approval" not in page.inner_text("#state")
        assert (len(requests), errors) == (1, [])
