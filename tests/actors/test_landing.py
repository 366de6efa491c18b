"""Landing by merge with the real git."""

import shutil
import subprocess

import pytest
from msgspec.structs import replace

from moorage.actors.errors import LaunchError
from moorage.actors.machine import projects, workspaces
from moorage.actors.machine.landing import guarded
from moorage.actors.machine.sandbox.for_git import Sandbox
from moorage.actors.runtime import trust
from moorage.actors.session.prerequisites import with_their_work
from moorage.events.decider.landing.types import Advance, MakeScratch
from moorage.events.model.identity import Prerequisite, Unplaced
from moorage.events.model.places import Clone
from moorage.ops.host import leftovers
from moorage.storage.folder import DataFolder
from tests.support.host import system_program
from tests.support.landing import Yard, create, owed
from tests.support.rig import Rig, identity


@pytest.fixture
def confined(tmp_path, rig):
    (tmp_path / "yard").mkdir()
    return Yard(tmp_path / "yard", rig.store)


@pytest.fixture
def yard(confined, monkeypatch):
    """Starting git's sandbox would take most of the time of each test."""
    monkeypatch.setattr(Sandbox, "wrap", lambda _, command, env, grants: (command, env))
    return confined


def test_what_the_agent_left_is_checked_in_a_prepared_worktree_and_lands(confined):
    yard = confined
    yard.write({".env": "KEY\n", ".worktreeinclude": ".env\n"})
    project = 'setup = "touch built"\ncheck = "ls .env built new.txt late.txt"\n'
    yard.commit({".gitignore": ".env\n", "moorage.toml": project, "tests/test_a.py": "a\n"})
    rig = yard.session({"new.txt": "new\n", ".codex/notes": "é\n", ".agents/a b": ""})
    (rig.tree / "tests/test_a.py").unlink()
    yard.commit({"late.txt": "late\n"})
    yard.write({"notes.txt": "the user's edit\n"})
    before = yard.head()

    assert "moorage trust" in yard.land(rig).reason
    trust.accept_at(yard.site.private_folder, str(yard.work))
    landed = yard.land(rig)

    assert landed.reason is None
    assert (landed.state, landed.commit, landed.into) == ("landed", yard.head(), "main")
    assert (landed.check_passed, landed.deleted_tests) == (True, ("tests/test_a.py",))
    assert (yard.head("main^"), yard.status(yard.work)) == (before, " M notes.txt\n")
    assert (yard.work / ".codex/notes").read_text() == "é\n"
    shown = yard.git("log", "-1", "--format=%an %cn %(trailers:key=Moorage-Session)")
    assert shown.strip() == f"Ada Ada Moorage-Session: {rig.session_id}"
    assert yard.status(rig.tree) == ""
    assert "landing" not in yard.git("worktree", "list", "--porcelain").replace(str(yard.root), "")
    assert yard.git("branch", "--list", "*landing*") == ""


def test_two_that_pass_alone_never_both_land(yard):
    first, second = yard.session({"a.one": ""}), yard.session({"b.one": ""})
    check = 'test "$(ls | grep -c one$)" -le 1 || { echo too many; exit 3; }'
    yard.land(first, Advance, check=check)
    yard.commit({"c.txt": ""})  # after its check, so that it must start over

    assert (yard.go_on(first).state, len(yard.commands)) == ("landed", 2)
    failed = yard.land(second, check=check)
    assert failed.reason == "Merged with main, it fails the check (exit 3): too many"
    assert (failed.state, yard.head()) == ("needsPerson", first.state.landing.shown.commit)


def test_a_conflict_is_named_and_can_be_resolved_in_the_agents_own_git_folder(yard):
    rig = yard.session({"notes.txt": "agent\n"})
    yard.commit({"notes.txt": "user\n"})

    assert yard.land(rig).reason == "It conflicts with main in notes.txt."
    with pytest.raises(subprocess.CalledProcessError):
        rig.git("merge", yard.head())
    assert yard.land(rig).reason == "The agent left conflict markers in its files."
    yard.write({"notes.txt": "both\n"}, rig.tree)
    assert yard.land(rig).state == "landed"
    assert (yard.work / "notes.txt").read_text() == "both\n"


def test_local_changes_in_the_way_are_named_and_kept(yard):
    yard.commit({".gitignore": ".env\nbuild\n", "staged": "old\n", "gone": "old\n"})
    theirs = dict.fromkeys((".env", "notes.txt", "staged", "loose", "build", "dir/file"), "agent\n")
    rig = yard.session(theirs)
    rig.git("add", "-f", ".env", "build")
    (rig.tree / "gone").unlink()
    mine = dict.fromkeys(
        (".env", "build/out", "dir", "gone", "loose", "notes.txt", "staged"), "me\n"
    )
    yard.write(mine)
    yard.git("add", "staged")
    before = (yard.head(), yard.status(yard.work))

    held = yard.land(rig)

    assert "are in the way: .env, build/out, dir, gone, loose and 2 more." in held.reason
    assert (held.state, yard.head(), yard.status(yard.work)) == ("held", *before)
    assert {name: (yard.work / name).read_text() for name in mine} == mine
    yard.git("stash", "--all")
    assert (yard.land(rig).state, yard.status(yard.work)) == ("landed", "")


def test_files_of_every_kind_follow_in_a_checkout_that_lies_apart_from_its_repository(yard):
    yard.git("init", "-q", "--separate-git-dir", yard.root / "apart.git")
    yard.commit({"was-file": "", "was-folder/a": "", "run": "", "mine": ""})
    rig = yard.session({"new\nline": "", "-\udcff": ""})
    rig.git("rm", "-qr", "was-file", "was-folder")
    yard.write({"was-file/a": "", "was-folder": ""}, rig.tree)
    (rig.tree / "run").chmod(0o755)
    (rig.tree / "link").symlink_to("was-file")
    yard.write({"mine": "staged"})
    yard.git("add", "mine")

    assert (yard.land(rig).reason, yard.status(yard.work)) == (None, "M  mine\n")
    assert yard.git("diff", "main", rig.state.identity.worktree.branch) == ""


def test_large_files_land_with_their_content(confined):
    yard = confined
    system_program("git-lfs")
    yard.git("lfs", "install")
    yard.commit({".gitattributes": "*.bin filter=lfs\n", "old.bin": "old"})
    rig = yard.session({"old.bin": "changed", "new.bin": "new"})

    assert yard.land(rig, check="grep -q changed old.bin").reason is None

    assert ((yard.work / "new.bin").read_text(), yard.status(yard.work)) == ("new", "")
    assert yard.git("show", "main:new.bin").startswith("version ")


def test_it_waits_while_any_worktree_could_put_the_branch_back(yard):
    yard.commit({"notes.txt": "two\n"})
    rig, other = yard.session({"new.txt": ""}), yard.root / "other"
    yard.git("checkout", "-qb", "side", "main^")
    yard.commit({"side.txt": ""})
    yard.git("worktree", "add", "-q", other, "main")
    before = yard.head()

    for what, begin, end in (
        ("rebase", ("-c", "sequence.editor=echo break >", "rebase", "-i", "HEAD^"), "--abort"),
        ("merge", ("merge", "--no-commit", "side"), "--abort"),
        ("bisect", ("bisect", "start"), "reset"),
    ):
        yard.git(*begin, cwd=other)
        assert f"of main is under way in {other}." in yard.land(rig).reason
        yard.git(what, end, cwd=other)
    assert yard.head() == before

    assert yard.land(rig).state == "landed"
    assert ((other / "new.txt").exists(), (yard.work / "new.txt").exists()) == (True, False)


@pytest.mark.parametrize("squash", [False, True])
def test_each_step_can_be_repeated_and_nothing_lands_twice(yard, squash):
    rig, before = yard.session({"new.txt": "one\n", "notes.txt": "two\n"}), yard.head()
    yard.land(rig, Advance, squash=squash)
    yard.write({"new.txt": "one\n"})  # as a crash leaves it while the files follow
    yard.carry_out(owed(rig))  # and then one before the result is stored
    landed = yard.go_on(rig)

    assert (landed.state, yard.status(yard.work)) == ("landed", "")
    parents = yard.git("log", "-1", "--format=%P").split()
    assert parents == [before] + [rig.git("rev-parse", "HEAD").strip()] * (not squash)
    yard.commit({"notes.txt": "reverted\n"})
    assert (yard.land(rig, check="false"), yard.head("main^")) == (landed, landed.commit)
    yard.write({"new.txt": "one more\n"}, rig.tree)
    assert yard.land(rig, squash=squash).state == "landed"
    assert yard.git("diff", "--name-only", "main^", "main") == "new.txt\n"


def test_the_target_is_where_the_work_began_and_must_be_a_branch(yard):
    yard.git("branch", "release")
    rig = yard.session(base="release")

    assert (yard.land(rig).state, rig.state.landing.shown.into) == ("unchanged", "release")
    yard.write({"moorage.toml": ""}, rig.tree)
    assert yard.land(rig).reason.endswith("waits for a person's `land`: moorage.toml")
    assert yard.land(rig, is_approved=True).commit == yard.head("release") != yard.head()
    assert "There is no branch relase." in yard.land(rig, into="relase").reason
    assert "as the name of a branch" in yard.land(rig, into="a..b").reason


def test_commits_are_signed_and_no_program_of_the_repository_escapes(confined):
    yard = confined
    key, proof = yard.root / "key", yard.root / "escaped"
    subprocess.run(
        [system_program("ssh-keygen"), "-qt", "ed25519", "-N", "", "-f", key], check=True
    )
    yard.write({"signers": f"ada@example.invalid {key.with_suffix('.pub').read_text()}"}, yard.root)
    yard.commit({".gitattributes": "*.txt filter=evil merge=evil\n"})
    rig = yard.session({"notes.txt": "agent\n", "new.txt": "new\n"})
    yard.commit({"notes.txt": "user\n"})
    evil = yard.work / ".git/hooks/reference-transaction"
    yard.write({evil: f"#!/bin/sh\ntouch '{proof}' '{yard.work}/.git/escaped' 2>/dev/null\ncat\n"})
    evil.chmod(0o755)
    settings = {"commit.gpgSign": "true", "gpg.format": "ssh", "user.signingKey": key}
    settings |= dict.fromkeys(
        ("filter.evil.clean", "filter.evil.smudge", "merge.evil.driver"), f"'{evil}'"
    )
    for name, value in (settings | {"gpg.ssh.program": evil}).items():
        yard.git("config", name, value)

    assert yard.land(rig).state == "landed"

    assert (proof.exists(), (yard.work / ".git/escaped").exists()) == (False, False)
    honest = (
        "-c",
        "gpg.ssh.program=ssh-keygen",
        "-c",
        f"gpg.ssh.allowedSignersFile={yard.root}/signers",
    )
    assert yard.git(*honest, "show", "-s", "--format=%G?", "main", "main^2").split() == ["G", "G"]
    key.unlink()
    yard.write({"more": ""}, rig.tree)
    assert "cannot write or sign a commit" in yard.land(rig).reason


def test_a_clone_lands_in_the_repository_that_it_was_made_of(yard):
    yard.git("clone", "-q", yard.work, clone := yard.root / "clone")
    yard.write({"new.txt": "new\n"}, clone)

    def landing(name, url):
        own = replace(identity(name), cwd=str(clone), clone=Clone(url, None, str(clone)))
        return yard.land(create(Rig(None, name, yard.store), own))

    assert "Use `moorage land --pr`." in landing("remote", "https://example.invalid/shop").reason
    assert landing("nearby", yard.work.as_uri()).state == "landed"
    assert (yard.work / "new.txt").read_text() == "new\n"


def test_a_task_starts_from_the_work_of_those_that_it_waited_for(yard):
    yard.git("branch", "other")
    landed, loose = yard.session({"a": "landed"}), yard.session({"b": "uncommitted"})
    rival = yard.session({"b": "other"})
    yard.land(landed, into="other")

    def placed(*before, apart=False):
        after = tuple(
            Prerequisite(
                each.session_id, each.state.identity.worktree, None, each.state.landing.shown
            )
            for each in before
        )
        own = replace(
            identity("waiting"), unplaced=Unplaced(str(yard.work), None, apart, after=after)
        )
        return with_their_work(
            yard.runtime, yard.site, own, workspaces.place(yard.site, own, "local")
        )

    tree = placed(landed, loose).worktree
    assert yard.git("ls-tree", "--name-only", tree.start).split() == ["a", "b", "notes.txt"]
    assert tree.onto == "main"
    assert placed(landed, apart=True).worktree.start == yard.head("other")
    with pytest.raises(LaunchError, match=f"{rival.session_id} conflicts .* in b. Merge"):
        placed(loose, rival)
    yard.git("merge", "-q", "other")
    shutil.rmtree(landed.tree)
    assert placed(landed).worktree is None  # the user's own directory has it


def test_what_is_protected_and_what_counts_as_a_deleted_test(tmp_path):
    (tmp_path / "moorage.toml").write_text(
        'protected = ["./deploy/", "*.sql", "!seed.sql", "!.ci"]'
    )
    kept = ["deploy/a", "db/1.SQL", ".ci/run", ".GitHub/workflows/a.yml", "moorage.toml"]
    free = ["app/deploy/a", "db/seed.sql", ".github/README.md", "docs/moorage.toml"]
    changed = [*((path, path) for path in kept + free), (".gitlab-ci.yml", "moved.yml")]

    assert guarded.protected(changed, projects.protected_in(tmp_path)) == [*kept, ".gitlab-ci.yml"]
    moves = [
        ("a_test.go", None),
        ("tests/a.py", "tests/b.py"),
        ("a.spec.ts", "old"),
        ("latest", None),
    ]
    assert guarded.deleted_tests(moves) == ("a_test.go", "a.spec.ts")
    (tmp_path / "moorage.toml").write_text('protected = "deploy/"')
    with pytest.raises(LaunchError, match="must be a list of patterns"):
        projects.protected_in(tmp_path)


def test_a_new_host_leaves_the_ended_checkout_of_a_landing_to_that_landing(yard, tmp_path):
    rig, folder = yard.session({"new.txt": "new\n"}), DataFolder(tmp_path / "data")
    yard.land(rig, until=MakeScratch, check="true")
    (run := folder.runs / f"{rig.state.identity.epoch}-checkout").mkdir(parents=True)

    leftovers.remove(folder, yard.store)
    assert run.exists()

    assert yard.go_on(rig).state == "landed"
    leftovers.remove(folder, yard.store)
    assert not run.exists()
