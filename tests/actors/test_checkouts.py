"""Planning and making a worktree with the real git, in repositories of many kinds."""

import os
import socket
from pathlib import Path

import pytest

from moorage.actors.errors import LaunchError
from moorage.actors.machine import checkouts, ports, projects, workspaces
from moorage.actors.machine.git import Git
from moorage.actors.machine.runs import Run
from moorage.actors.machine.site import HeldUpError
from moorage.actors.tuning import SandboxSettings, Tuning
from moorage.events.model.projects import Commands
from tests.support.host import system_program
from tests.support.places import Place
from tests.support.waits import until


@pytest.fixture
def place(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    yield (place := Place(tmp_path.resolve()))
    for run in place.site.runs.glob("*"):
        place.site.discard(run.name)


def files_in(tree):
    names = (str(each.relative_to(tree)) for each in tree.rglob("*") if not each.is_dir())
    return sorted(name for name in names if ".git" not in name.split("/"))


def test_it_starts_at_a_named_base_on_an_odd_branch_whatever_the_global_settings(place):
    place.git("tag", "-a", "-m", "First", "v1")
    place.commit({"notes.txt": "two\n"})
    place.git("checkout", "-q", "--detach")
    strict = "[safe]\nbareRepository = explicit\n[user]\nuseConfigOnly = true\n"
    place.write({".gitconfig": f"{strict}[branch]\nautoSetupMerge = always\n"}, place.root)

    own = place.plan(base="v1", branch="fix/é'$(x)#1")
    tree = place.make(own)

    assert (tree / "notes.txt").read_text() == "one\n"
    assert place.git("branch", "--show-current", cwd=tree) == "fix/é'$(x)#1\n"
    assert f"worktree {tree}\n" in place.git("worktree", "list", "--porcelain")
    assert (place.status(tree), place.lost(own)) == ("", None)
    assert os.listdir(place.site.worktree_root) == [tree.name]
    from_there = place.plan(tree)
    assert (from_there.baseline, from_there.worktree.source) == (own.baseline, str(place.work))


def test_a_bad_base_branch_or_file_is_refused_by_name_and_leaves_nothing(place):
    place.git("branch", "moorage")
    for named, said in (
        ({"base": "--nope"}, "has no commit '--nope'"),
        ({"base": "HEAD:notes.txt"}, "has no commit 'HEAD:notes.txt'"),
        ({"branch": "a..b"}, "does not take 'a..b'"),
        ({"branch": "main"}, "main exists already.* --base main"),
        ({"branch": "main/x"}, "main/x beside main"),
    ):
        with pytest.raises(LaunchError, match=said):
            place.plan(**named)
    assert place.plan().worktree.branch.startswith("moorage-")
    (place.work / ".worktreeinclude").write_text(".env\n", encoding="utf-16")
    with pytest.raises(LaunchError, match=r"\.worktreeinclude is not UTF-8"):
        place.plan()
    place.write({"moorage.toml": 'set_up = "make"'})
    with pytest.raises(LaunchError, match="unknown key `set_up`; the nearest valid one is `setup`"):
        place.plan()
    place.git("init", "-q", place.root / "empty")
    with pytest.raises(LaunchError, match="has none yet"):
        place.plan(place.root / "empty")

    assert not place.site.worktree_root.exists()
    assert place.git("branch", "--format=%(refname:short)").split() == ["main", "moorage"]


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a folder away")
def test_a_repository_of_another_user_is_refused_with_gits_cause_until_it_is_declared_safe(place):
    os.chown(place.work, 12345, 12345)
    with pytest.raises(LaunchError, match=r"dubious ownership.*safe\.directory '.*my shop'"):
        place.plan()
    place.git("config", "--global", "safe.directory", place.work, cwd=place.root)
    assert files_in(place.make(place.plan())) == ["notes.txt"]


def test_a_filter_in_the_repositorys_settings_applies_and_stays_confined(place):
    mark = place.work / ".git/planted"
    place.git("config", "filter.own.smudge", f"touch '{mark}' 2>/dev/null; tr a-z A-Z")
    place.git("config", "filter.own.clean", "tr A-Z a-z")
    place.commit({".gitattributes": "notes.txt filter=own\n"})

    tree = place.make(own := place.plan())

    assert (tree / "notes.txt").read_text() == "ONE\n"
    os.utime(tree / "notes.txt", (0, 0))
    assert (place.lost(own), mark.exists()) == (None, False)


def test_a_filter_that_fails_leaves_no_part_and_a_later_try_works(place):
    place.commit({".gitattributes": "notes.txt filter=own\n"})
    place.git("config", "filter.own.smudge", "echo the key is missing >&2; false")
    place.git("config", "filter.own.required", "true")
    own = place.plan()

    with pytest.raises(LaunchError, match="The checkout failed: the key is missing"):
        place.make(own)

    assert os.listdir(place.site.worktree_root) == os.listdir(place.site.runs) == []
    assert place.git("worktree", "list").count("\n") == 1
    place.git("config", "--remove-section", "filter.own")
    assert "notes.txt" in files_in(place.make(own))


def test_submodules_come_from_the_main_checkout_with_their_own_and_their_large_files(place):
    system_program("git-lfs")
    place.git("lfs", "install", "--skip-repo")
    for name in ("inner", "outer", "absent"):
        place.start(place.root / name)
    outer = place.root / "outer"
    place.git("submodule", "add", "-q", place.root / "inner", "in ner", cwd=outer)
    place.commit({".gitattributes": "*.bin filter=lfs -text\n", "big.bin": "big"}, outer)
    place.git("submodule", "add", "-q", "--name", "o.x", outer, "lib/outer")
    place.git("submodule", "update", "-q", "--init", "--recursive")
    place.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},absent")
    place.git("config", "-f", ".gitmodules", "submodule.absent.path", "absent")
    place.git("config", "-f", ".gitmodules", "submodule.absent.url", "../absent")
    place.git("add", ".gitmodules")
    place.git("commit", "-qm", "Add submodules")

    tree = place.make(own := place.plan())

    assert (tree / "lib/outer/in ner/notes.txt").read_text() == "one\n"
    assert (tree / "lib/outer/big.bin").read_text() == "big"
    assert place.git("remote", "get-url", "origin", cwd=tree / "lib/outer") == f"{outer}\n"
    assert (place.status(tree), place.lost(own)) == ("", None)
    assert ["empty" in note and "'absent'" in note for note in place.notes] == [True]
    assert all(each.stat().st_nlink == 1 for each in tree.rglob("*") if each.is_file())
    place.commit({"new": ""}, tree / "lib/outer")
    assert "only in its submodule lib/outer" in place.lost(own)


def test_a_sparse_checkout_stays_sparse(place):
    place.commit({"in/a": "", "out/b": ""})
    place.git("sparse-checkout", "set", "--sparse-index", "in")

    tree = place.make(place.plan())

    assert (files_in(tree), place.status(tree)) == (["in/a", "notes.txt"], "")


def test_only_ignored_files_are_included_as_copies_and_no_link_is_followed_out(place):
    odd = ":odd\nname \udcff.env"
    place.commit({".gitignore": "*.env\nlocal/\nbuild/\n"})
    place.write(dict.fromkeys(("a.env", odd, "no.env", "local/run", "build/b", "draft"), "text"))
    place.write({"hidden.env": "secret", "../outside/key": "secret"})
    (place.work / ".worktreeinclude").write_bytes(
        b"\xef\xbb\xbf*.env\r\n!no.env\r\n# mine\r\nlocal/\r\ndraft\r\nnotes.txt"
    )
    (place.work / "notes.txt").write_text("changed")
    (place.work / "local/run").chmod(0o750)
    links = {"out.env": "../outside/key", "local/far": "../../outside", "to.env": "no.env"}
    for name, target in (links | {"local/near": place.work / "a.env"}).items():
        (place.work / name).symlink_to(target)
    place.tuning = Tuning(sandbox=SandboxSettings(hide=(str(place.work / "hidden.env"),)))

    tree = place.make(place.plan())

    assert files_in(tree) == [
        *(".gitignore", odd, "a.env", "local/near", "local/run", "notes.txt", "to.env")
    ]
    assert (tree / "notes.txt").read_text() == "one\n"
    assert ((tree / "local/run").stat().st_mode & 0o777, (tree / "a.env").stat().st_nlink) == (
        0o750,
        1,
    )
    assert os.readlink(tree / "local/near") == "../a.env"
    assert not (tree / "to.env").is_symlink()
    assert place.notes[0].endswith("'hidden.env', 'local/far', 'out.env'.")


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    ("owner", "name", "calls"),
    [(Git, "__call__", 1), (Run, "start", 1), (Git, "__call__", 2), (Path, "rename", 1)],
    ids=["listed", "filling", "indexed", "moved"],
)
def test_cut_off_after_any_step_it_is_made_whole(place, monkeypatch, owner, name, calls):
    own, real, left = place.plan(), getattr(owner, name), iter(range(calls - 1, -1, -1))

    def fatal(*arguments, **more):
        result = real(*arguments, **more)
        if next(left) == 0:
            raise Killed
        return result

    monkeypatch.setattr(owner, name, fatal)
    with pytest.raises(Killed):
        place.make(own)
    monkeypatch.setattr(owner, name, real)
    tree = place.make(own)

    assert (files_in(tree), place.status(tree)) == (["notes.txt"], "")
    assert place.git("worktree", "list").count("\n") == 2
    assert os.listdir(place.site.worktree_root) == [tree.name]
    assert os.listdir(place.site.runs) == []


def test_a_slow_checkout_shows_progress_survives_its_keeper_and_can_be_abandoned(
    place, monkeypatch
):
    monkeypatch.setattr(checkouts, "PATIENCE_S", 0.01)
    gate = place.root / "gate"
    place.commit({f"f{n}": "" for n in range(8)} | {".gitattributes": "f5 filter=slow\n"})
    place.git("config", "filter.slow.smudge", f"until [ -e {gate} ]; do sleep 0.05; done; cat")
    own, other = place.plan(), place.plan()

    def progress(own):
        with pytest.raises(HeldUpError) as held:
            workspaces.make_worktree(place.site, own)
        return held.value.delay.text

    until(lambda: progress(own) == "its checkout, which has 60% of the files")
    assert not os.path.exists(own.cwd)
    progress(other)
    workspaces.abandon(place.site, other)
    place.site.run(f"{own.epoch}-checkout").end(None)
    gate.touch()

    assert len(files_in(tree := place.make(own))) == 10
    assert os.listdir(place.site.worktree_root) == [tree.name]
    assert place.git("worktree", "list").count("\n") == 2


def test_one_that_is_gone_is_made_again_from_its_branch_and_no_other_takes_that(place):
    own, rival = place.plan(branch="mine"), place.plan(branch="mine")
    place.commit({"new": "work"}, tree := place.make(own))
    with pytest.raises(LaunchError, match="'mine' is already"):
        place.make(rival)
    tree.rename(place.root / "gone")

    assert (place.make(own) / "new").read_text() == "work"
    assert place.git("worktree", "list").count("\n") == 2


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"setup = npm ci", "is not valid TOML.*line 1"),
        (b'setup = ["a", "b"]', "`setup` must be one shell command"),
        (b'[worktree]\nsetup = "a"', "unknown key `worktree`"),
        ('setup = "a"'.encode("utf-16"), "is not UTF-8"),
        (b"#" * 70_000, "is over 64 KiB"),
    ],
    ids=["bare", "list", "table", "utf-16", "large"],
)
def test_a_mistake_in_the_projects_file_is_named(tmp_path, data, said):
    (tmp_path / "moorage.toml").write_bytes(data)
    with pytest.raises(LaunchError, match=said):
        projects.commands_in(str(tmp_path))


def test_the_projects_file_is_read_as_windows_saves_it_but_not_through_a_link_or_pipe(tmp_path):
    file = tmp_path / "moorage.toml"
    file.write_bytes(b'\xef\xbb\xbfsetup = """\r\na\r\nb\r\n"""\r\ncheck = ""\r\n')
    assert projects.commands_in(str(tmp_path)) == Commands("a\nb")
    (inner := tmp_path / "inner").mkdir()
    (inner / file.name).symlink_to(file)
    with pytest.raises(LaunchError, match="leads out of the repository"):
        projects.commands_in(str(inner))
    file.unlink()
    os.mkfifo(file)
    with pytest.raises(LaunchError, match="no plain file"):
        projects.commands_in(str(tmp_path))


def test_ports_are_kept_never_shared_and_taken_over_only_from_a_session_at_rest(
    tmp_path, monkeypatch
):
    def claim(epoch):
        return ports.claim(tmp_path / "ports", epoch, running.__contains__)

    running = set()
    free = (each for each in ports.FIRSTS if ports._are_free(each))
    monkeypatch.setattr(ports, "FIRSTS", [next(free) for _ in range(3)])
    with socket.create_server(("127.0.0.1", ports.FIRSTS[0] + 9)):
        first, second = claim("a"), claim("b")
        assert {first, second} == set(ports.FIRSTS[1:])
        assert claim("a") == first
        running |= {"a", "b"}
        assert claim("c") is None
        running.remove("b")
        assert claim("c") == second
