"""Capturing, comparing and restoring files, with the real git in its sandbox."""

import os
import random
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from moorage.actors.errors import LaunchError
from moorage.actors.machine.checkpoints import (
    capturing,
    diffs,
    listing,
    planning,
    processes,
    restoring,
    store,
    writing,
)
from moorage.actors.machine.launcher import Launcher
from moorage.actors.machine.site import Site
from moorage.events.model.checkpoints import Shelf
from tests.support.host import PATH
from tests.support.rig import identity

NAMES = (
    *(
        b"a",
        b"b.txt",
        b"with space",
        b"-dash",
        b"caf\xe9",
        "né".encode(),
        b"new\nline",
        b'q"uo\\te',
    ),
    *(b"*", b":(top)x", b"git~1", b"tab\t", b".hidden", b"A"),
)
CONTENTS = (b"", b"one\ntwo\n", b"dos\r\nlines\r\n", b"caf\xe9 $Id$\n", b"\0\1\xff", b"no end")


class Tree:
    def __init__(self, root, *options):
        self.root, self.top = root, root / "the work"
        self.top.mkdir()
        self.env = {"HOME": str(root), "PATH": PATH}
        self.site = Site(Launcher(dict, self.env), root / "data", root / "run", root / "trees")
        self.site.launcher.remember("session-1", self.env)
        self.own = replace(identity(), cwd=str(self.top), checkout=planning.at(str(self.top)))
        self.shelf = Shelf(self.own.checkout.store, "key")
        self.given = (self.site, self.own, self.shelf)
        self.git("init", "-q", "-b", "main", *options)

    def git(self, *words, cwd=None, given=None):
        who = ("-c", "user.name=T", "-c", "user.email=t@example.invalid")
        command = ["git", *who, "-c", "protocol.file.allow=always", *words]
        return subprocess.check_output(command, cwd=cwd or self.top, env=self.env, input=given)

    def write(self, files):
        for name, text in files.items():
            (self.top / name).parent.mkdir(parents=True, exist_ok=True)
            (self.top / name).write_text(text)

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-qm", "Change")

    def capture(self, name, previous=None):
        return capturing.capture(*self.given, name, previous)

    def restore(self, present, name):
        return [each.path for each in restoring.restore(*self.given, present, name)]

    def diff(self, first, second=None, form="exact", since_ms=0):
        return diffs.between(*self.given, (first, second), since_ms, form)

    def changed(self, first, **more):
        return [each.path for each in self.diff(first, form="stat", **more).files]


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path.resolve())


def contents(top, but=".git"):
    found = {}
    for folder, inner, names in os.walk(top):
        inner[:] = [each for each in inner if each != but]
        for path in (Path(folder, name) for name in (*inner, *names) if name != but):
            mode, name = path.lstat().st_mode, str(path.relative_to(top))
            if stat.S_ISLNK(mode):
                found[name] = os.readlink(path)
            elif stat.S_ISREG(mode):
                found[name] = (path.read_bytes(), bool(mode & stat.S_IXUSR))
    return found


def edit_at_random(top, outside, chance):
    path = top
    for _ in range(chance.randint(1, 3)):
        if path.is_symlink() or path.is_file():
            path.unlink()
        path.mkdir(exist_ok=True)
        path /= os.fsdecode(chance.choice(NAMES))
    files = [top / name for name in sorted(contents(top)) if not name.startswith(".git")]
    other = chance.choice(files) if files else None
    action = chance.choice(("write", "write", "link", "rename", "mode", "append", "delete"))
    if action in ("mode", "append", "delete") and other and not other.is_symlink():
        if action == "mode":
            other.chmod(other.stat().st_mode ^ 0o111)
        elif action == "append":
            other.write_bytes(other.read_bytes() + chance.choice(CONTENTS))
        else:
            other.unlink()
        return
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    if action == "link":
        path.symlink_to(chance.choice((outside, "..", "nowhere")))
    elif action == "rename" and other and os.path.lexists(other):
        other.rename(path)
    else:
        path.write_bytes(chance.choice(CONTENTS) + chance.randbytes(chance.choice((0, 0, 300))))


@pytest.mark.parametrize("seed", range(16))
def test_each_checkpoint_restores_byte_for_byte_and_the_repository_is_never_written(
    tmp_path, seed, monkeypatch
):
    monkeypatch.setattr(capturing, "SPLIT_FROM", 0 if seed % 2 else capturing.SPLIT_FROM)
    monkeypatch.setattr(capturing, "PACKED_FROM", 0 if seed % 4 > 1 else capturing.PACKED_FROM)
    tree = Tree(tmp_path.resolve(), *["--object-format=sha256"] * (seed % 4 == 1))
    chance, outside = random.Random(seed), tree.root / "outside"
    outside.mkdir()
    tree.commit(
        {".gitattributes": "* text eol=crlf ident\n" * (seed % 2), "a": "1\n", "b.txt": "2\n"}
    )
    tree.write({"a": "stashed\n"})
    tree.git("stash", "-q")
    tree.write({"b.txt": "staged\n"})
    tree.git("add", "b.txt")
    repository, states = contents(tree.top / ".git"), []
    for turn in range(6):
        for _ in range(chance.randint(1, 12)):
            edit_at_random(tree.top, outside, chance)
        states.append(contents(tree.top))
        assert tree.capture(str(turn), str(turn - 1)).missing == ()

    for turn in chance.sample(range(6), 6):
        tree.capture(f"before-{turn}")
        assert tree.restore(f"before-{turn}", str(turn)) == []
        assert contents(tree.top) == states[turn]
    assert contents(tree.top / ".git") == repository
    assert list(outside.iterdir()) == []


def test_a_restore_spares_what_the_present_capture_lacks(tree, monkeypatch):
    monkeypatch.setattr(listing, "MAX_FILE_BYTES", 100)
    tree.commit({".gitignore": ".env\n", "grows": "small", "log": "then", "edited": "then"})
    tree.write({".env": "secret", "shrinks": "x" * 101, "private": "then"})
    (tree.top / "private").chmod(0o600)
    assert [each.path for each in tree.capture("then").missing] == ["shrinks"]
    tree.git("rm", "-q", "--cached", "log")
    tree.write({".gitignore": "log\n", "grows": "x" * 101, "shrinks": "small", "log": "ignored"})
    tree.write({"edited": "now", "private": "now"})
    tree.capture("now")
    assert tree.changed("then") == [".env", ".gitignore", "edited", "log", "private"]
    tree.write({"edited": "since"})

    assert sorted(tree.restore("now", "then")) == ["edited", "grows", "log", "shrinks"]

    assert {name: data.decode() for name, (data, _) in contents(tree.top).items()} == {
        ".gitignore": ".env\n",
        ".env": "secret",
        "grows": "x" * 101,
        "shrinks": "small",
        "log": "ignored",
        "edited": "since",
        "private": "then",
    }
    assert (tree.top / "private").stat().st_mode & 0o777 == 0o600


def test_a_restore_does_not_write_through_a_link_that_has_come_since(tree):
    tree.write({"folder/file": "then"})
    tree.capture("then")
    shutil.rmtree(tree.top / "folder")
    tree.capture("now")
    (outside := tree.root / "outside").mkdir()
    (tree.top / "folder").symlink_to(outside)

    assert tree.restore("now", "then") == ["folder/file"]
    assert list(outside.iterdir()) == []


class Killed(BaseException):
    pass


def test_a_capture_or_a_restore_that_is_cut_off_at_any_step_ends_whole(tree, monkeypatch):
    steps_left = [0]

    def fatal(work):
        def step(*arguments, **more):
            steps_left[0] -= 1
            if steps_left[0] == 0:
                raise Killed
            return work(*arguments, **more)

        return step

    for owner, name in ((processes.Job, "file"), (os, "replace"), (writing, "delete")):
        monkeypatch.setattr(owner, name, fatal(getattr(owner, name)))

    def is_cut_off(step, work, *arguments):
        steps_left[0] = step
        try:
            work(*arguments)
        except Killed:
            return True
        steps_left[0] = 0
        return False

    tree.write({"kept": "then", "a/b": "then"})
    then, step, was_cut = contents(tree.top), 0, True
    tree.capture("then")
    while was_cut:
        step += 1
        shutil.rmtree(tree.top / "a")
        tree.write({"kept": f"{step}", "a": "a file", "new": "new"})
        was_cut = is_cut_off(step, tree.capture, f"{step}", "then")
        assert tree.capture(f"{step}", "then").files == 4
        was_cut |= is_cut_off(step, tree.restore, f"{step}", "then")
        assert (tree.restore(f"{step}", "then"), contents(tree.top)) == ([], then)
    assert step > 7


def test_a_diff_has_the_sessions_own_work_after_a_merge_and_a_rebase(tree):
    tree.commit({"shared": "".join(f"{line}\n" for line in range(20))})
    tree.git("checkout", "-qb", "work")
    tree.capture("start")
    tree.commit({"own": "own\n"})
    for how in ("merge", "rebase"):
        tree.git("worktree", "add", "-q", str(theirs := tree.root / how), "main")
        (theirs / how).write_text("theirs\n")
        (theirs / "shared").write_text(f"{(theirs / 'shared').read_text()}{how}\n")
        for words in (("add", "."), ("commit", "-qm", "Theirs"), ("checkout", "-q", "--detach")):
            tree.git(*words, cwd=theirs)
        tree.git(how, "-q", "main")
        assert tree.changed("start") == ["own"]

    tree.git("branch", "-f", "main", "work")
    tree.write({"shared": "first\n" + (tree.top / "shared").read_text()})
    (tree.top / "merge").unlink()
    counted = [(f.path, f.insertions, f.deletions) for f in tree.diff("start", form="stat").files]
    assert counted == [("merge", 0, 1), ("own", 1, 0), ("shared", 1, 0)]


def test_files_in_a_submodule_and_a_nested_repository_are_kept_and_compared(tree):
    tree.git("init", "-q", str(library := tree.root / "library"))
    (library / "code").write_text("one\n")
    (library / ".gitignore").write_text("built\n")
    tree.git("add", ".", cwd=library)
    tree.git("commit", "-qm", "Start", cwd=library)
    tree.git("submodule", "add", "-q", str(library), "lib")
    tree.commit({})
    tree.capture("start")
    shutil.copytree(tree.top, copy := tree.root / "copy")
    before = contents(tree.top)
    tree.git("init", "-q", "nested")
    tree.write({"lib/code": "one\ntwo\n", "lib/built": "x", "nested/file": "new\n"})

    assert tree.changed("start") == ["lib/code", "nested/file"]
    tree.git("apply", cwd=copy, given=tree.diff("start").patch)
    assert (copy / "lib/code").read_text() == "one\ntwo\n"
    assert tree.capture("now", "start").insertions == 2
    tree.restore("now", "start")
    assert contents(tree.top) == before | {"lib/built": (b"x", False)}


def test_what_cannot_be_read_is_missing_and_no_setting_of_the_repository_runs(tree):
    tree.commit({"locked": "a", "filtered": "a", ".gitattributes": "filtered filter=trap\n"})
    for name in ("core.fsmonitor", "filter.trap.clean", "core.pager"):
        tree.git("config", name, "exit 7")
    tree.git("config", "filter.trap.required", "true")
    tree.capture("start")
    tree.write({"filtered": "b", ".GIT/x": "refused"})
    (tree.top / "locked").chmod(0)
    os.mkfifo(tree.top / "pipe")

    made = tree.capture("next", "start")

    assert (made.files, [each.path for each in made.missing]) == (1, [".GIT/x", "locked"])
    assert tree.changed("start") == ["filtered"]


def test_erasing_takes_only_what_no_other_session_has(tree):
    tree.write({"shared": "both"})
    tree.capture("start")
    other = Shelf(tree.shelf.store, "other")
    store.inherit(tree.site, other, tree.shelf, ["start"])
    tree.write({"own": "its alone"})
    tree.capture("later")
    own, shared = (tree.git("hash-object", name).strip() for name in ("own", "shared"))

    store.erase(tree.site, tree.shelf)

    folder = tree.site.private_folder / store.FOLDER / other.store
    kept = tree.git("cat-file", "--batch-all-objects", "--batch-check", cwd=folder / "git")
    assert (own in kept, shared in kept) == (False, True)
    with pytest.raises(LaunchError, match="checkpoints are gone"):
        tree.diff("start", "later")
    store.erase(tree.site, other)
    assert not folder.exists()
