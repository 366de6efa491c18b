"""Checkpoints and diffs, as a user of the command line sees them."""

import fcntl
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from moorage.ops.client import RefusedError
from moorage.ops.scripted.steps import Shell
from tests.support.host import UNASKED
from tests.support.waits import PATIENCE_S, until


def test_each_turn_has_a_checkpoint_and_a_diff_that_applies_byte_for_byte(host, script):
    (host.work / "latin.txt").write_bytes(b"caf\xe9\n")
    host.make_repository()
    (host.work / "draft.txt").write_text("mine\n")
    shutil.copytree(host.work, copy := host.root / "copy")
    script.on("text", Shell(r"printf 'th\351\n' >> latin.txt; echo yours >> draft.txt"))
    script.on("binary", Shell(r"printf '\0\1\377' > a.bin; mv notes.txt moved.txt"))
    session = host.create(UNASKED)
    for prompt in ("text", "binary", "nothing"):
        host.ask(session, prompt)
    host.git("gc", "-q", "--prune=now")

    whole = host.cli("diff", session).stdout
    assert " mine\n+yours\n" in whole
    (host.root / "patch").write_bytes(whole.encode(errors="surrogateescape"))
    host.git("apply", str(host.root / "patch"), cwd=copy)
    files = (
        {f.name: f.read_bytes() for f in top.glob("*.*") if f.is_file()}
        for top in (copy, host.work)
    )
    assert next(files) == next(files)
    assert host.cli("diff", session, "--turn", 2, "--stat").stdout.splitlines() == [
        "a.bin                  binary",
        "notes.txt → moved.txt  +0 -0",
        "2 files changed, +0 -0",
    ]
    assert "Binary files /dev/null and b/a.bin differ" in host.client.diff(session).diff
    assert "Nothing has changed" in host.cli("diff", session, "--turn", 3).stderr
    assert "no checkpoint of turn 9" in host.cli("diff", session, "--turn", 9, code=1).stderr
    assert "keeps checkpoint 1: 2 files changed, +2 -0" in host.cli("replay", session).stdout

    listed = host.cli_json("checkpoints", session)
    assert [
        (c["turn"], c["files"], c["insertions"], c["missing"], c["prompt"]) for c in listed
    ] == [
        (0, 0, 0, [], None),
        (1, 2, 2, [], "text"),
        (2, 2, 0, [], "binary"),
        (3, 0, 0, [], "nothing"),
    ]
    host.stop()
    assert host.cli_json("checkpoints", session) == listed
    assert "+2 -0" in host.cli("checkpoints", session).stdout
    host.start().cli("delete", session)
    assert list((host.data / "checkpoints").iterdir()) == []


def turn_that_writes(host, session, prompt, name, text):
    """The files count as the turn's, and no command has to be run for them."""
    (Path(host.client.describe(session).cwd) / name).write_text(text)
    host.ask(session, prompt)


def test_bisect_finds_the_breaking_turn_of_twenty_and_a_rewind_forgets_it(host, script):
    host.make_repository()
    (host.work / "moorage.toml").write_text('setup = "echo once >> installed; cp number seen"')
    session = host.create(UNASKED)
    for turn in range(1, 21):
        turn_that_writes(host, session, f"step {turn}.", "number", f"{turn}\n")
    check = 'n=$(cat number); test "$(cat installed)" = once || exit 9; echo at $n; test 0$n -lt 14'
    assert "moorage trust" in host.cli("bisect", session, check, code=1).stderr
    host.client.trust(host.work)
    trees, branches = host.git("worktree", "list"), host.git("branch")

    done = host.cli("bisect", session, check)

    assert done.stdout.startswith("Turn 14 is the first after which the command fails.\n")
    for said in ("Its prompt: step 14.", "at 14", "-13\n+14\n", f"rewind {session[:8]} --to 13"):
        assert said in done.stdout
    assert 5 <= done.stderr.count("Turn ") <= 7
    assert (host.git("worktree", "list"), host.git("branch")) == (trees, branches)
    assert (host.work / "number").read_text() == "20\n"

    rewound = host.client.describe(host.cli("rewind", session, "--to", 13).stdout.strip())
    host.ask(rewound.session_id, "go on")
    *earlier, background, _ = script.requests[-1].user_texts
    assert earlier == [f"step {n}." for n in range(1, 14)]
    assert f"copy of its files, in {rewound.cwd}." in background
    assert not any(f"step {n}." in str(script.requests[-1].body) for n in range(14, 21))
    assert Path(rewound.cwd, "seen").read_text() == "13\n", "the files come before the set-up"
    host.cli("delete", session)
    assert "-12\n+13\n" in host.cli("diff", rewound.session_id, "--turn", 13).stdout


def test_a_rewind_in_place_can_be_undone_and_a_fork_can_have_its_own_files(host, script):
    host.make_repository()
    session, notes = host.create(UNASKED), host.work / "notes.txt"
    turn_that_writes(host, session, "first", "notes.txt", "first\n")
    turn_that_writes(host, session, "second", "notes.txt", "second\n")
    notes.write_text("by hand\n")
    for how in ((), ("--in-place",)):
        assert (
            "no checkpoint of turn 7" in host.cli("rewind", session, "--to", 7, *how, code=1).stderr
        )
    assert (len(host.client.sessions()), host.git("branch")) == (1, "* main\n")
    fork = host.cli_json("fork", session, "--worktree")
    assert Path(fork["cwd"], "notes.txt").read_text() == "by hand\n"
    gate = host.hold(script, beside := host.client.fork(session).session_id)
    refused = host.cli("rewind", session, "--to", 1, "--in-place", code=1)
    assert f"Session {beside[:8]} works in" in refused.stderr
    gate.set()
    host.settle(beside)

    done = host.cli("rewind", session, "--to", 1, "--in-place")
    assert (done.stdout.strip(), notes.read_text()) == (session, "first\n")
    assert "To undo that, rewind to 3." in done.stderr
    host.ask(session, "another way")
    assert script.requests[-1].user_texts == ["first", "another way"]

    host.client.rewind(session, 3, in_place=True)
    host.ask(session, "third")
    assert script.requests[-1].user_texts == ["first", "second", "third"]
    assert notes.read_text() == "by hand\n"

    (host.work / ".git").rename(host.root / "aside")
    with pytest.raises(RefusedError, match="present files cannot be captured"):
        host.client.rewind(session, 1, in_place=True)
    assert host.ask(session, "no turn fails for it").turn.outcome == "success"
    assert notes.read_text() == "by hand\n"
    last = host.client.checkpoints(session)[-1]
    assert (last.files, "not a git repository" in last.missing[0].reason) == (None, True)
    assert "is missing" in host.cli("diff", session, "--turn", last.turn, code=1).stderr


@contextmanager
def killed_at(host, session, step):
    """The host dies while it waits for the session's shelf, as the test holds that back."""
    (shelf,) = (host.data / "checkpoints").glob("*/shelves/*")
    fcntl.flock(lock := os.open(shelf, os.O_RDONLY), fcntl.LOCK_EX)
    yield
    until(lambda: host.client.describe(session).status.waiting_on == step, step)
    host.kill()
    os.close(lock)
    host.start()


def test_a_host_that_is_killed_while_it_captures_or_rewinds_ends_whole(host, script):
    host.make_repository()
    session, notes = host.create(UNASKED), host.work / "notes.txt"
    with killed_at(host, session, "its checkpoint"):
        notes.write_text("first\n")
        host.client.send(session, "first")
        until(lambda: host.said(session) == ["done: first"], "the answer, which does not wait")
        host.client.send(session, "second", queue=True)
        assert script.asked("second") == []
    assert host.settle(session).answer == "done: second"

    with ThreadPoolExecutor() as pool:
        with killed_at(host, session, "its rewind"):
            rewinding = pool.submit(host.client.rewind, session, 0, in_place=True)
        assert rewinding.result().undo == 3

    assert notes.read_text() == "one\n"
    assert [each.files for each in host.client.checkpoints(session)] == [0, 1, 0, 0, 1]


def test_a_rewind_into_a_new_worktree_and_a_bisect_outlive_the_host(host):
    host.make_repository()
    session, trees = host.create(UNASKED), Path(f"{host.data}-worktrees")
    for turn in range(1, 5):
        turn_that_writes(host, session, f"step {turn}.", "number", f"{turn}\n")

    with ThreadPoolExecutor() as pool:
        rewinding = pool.submit(host.client.rewind, session, 2)
        until(lambda: list(trees.glob("*")), "the new worktree's checkout")
        host.kill()
        host.start()
        rewinding.result()
    (rewound,) = (each for each in host.client.sessions() if each.worktree)
    host.ask(rewound.session_id, "go on")
    assert Path(rewound.cwd, "number").read_text() == "2\n"
    assert host.git("worktree", "list").count("\n") == 2

    waits = "touch waiting; until test -e go; do sleep 0.05; done"
    check = f"n=$(cat number); case $n in 2) exit 125;; 4) {waits};; esac; test 0$n -lt 4"
    search = host.spawn_cli("bisect", session, check, "--json")
    (mark,) = until(lambda: list(trees.glob("*/waiting")))
    host.kill()
    mark.with_name("go").touch()
    host.start()
    assert json.loads(search.communicate(timeout=PATIENCE_S)[0])["turn"] == 4

    search = host.spawn_cli("bisect", session, waits)
    until(lambda: list(trees.glob("*/waiting")))
    host.cli("bisect", session, "--stop")
    assert search.wait(PATIENCE_S) == 1
    until(lambda: host.git("worktree", "list").count("\n") == 2, "its worktree to go")
