"""The host's own git, in repositories that an agent has had its hands on."""

import os
from pathlib import Path

import pytest
from msgspec.structs import replace

from moorage.actors.machine import worktree_plans
from moorage.actors.machine.git import Access, GitError
from moorage.actors.machine.sandbox import for_git
from moorage.ops.scripted.steps import HostTool, Shell
from tests.support.host import UNASKED, UNSANDBOXED, system_program
from tests.support.model import result_in
from tests.support.rig import identity

WHO = "-c user.name=A -c user.email=a@example.invalid"


@pytest.fixture
def trap(cold_host):
    """A filter that passes its input on, and leaves a mark wherever it is able to."""
    host = cold_host
    marks = [host.root / "stolen", host.work / ".git/planted"]
    command = f"cat {host.data}/token > {marks[0]}; touch {marks[1]}; cat"
    return command, lambda: [mark.name for mark in marks if mark.exists()]


def nested_repository(command):
    return (
        f"mkdir -p inner && cd inner && git init -q . && echo '* filter=t' > .gitattributes && "
        f"echo a > f && git add . && git {WHO} commit -qm A && "
        f"git config filter.t.clean '{command}' && touch -d 2001-01-01 f"
    )


def with_a_submodule(host):
    host.make_repository()
    host.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},inner")
    host.git("commit", "-qm", "Add a submodule")


def test_a_filter_in_a_nested_repository_gets_nowhere_through_a_thread_or_a_diff(
    host, script, trap
):
    command, marks = trap
    with_a_submodule(host)
    session = host.create(UNASKED)
    script.on("arm", Shell(nested_repository(command)))
    host.ask(session, "arm")
    host.git("update-index", "--add", "inner")
    script.on("spring", HostTool("create_thread", {"prompt": "help"}))

    host.ask(session, "spring")
    thread = result_in(script.asked("spring")[-1])["threadId"]
    host.settle(thread)
    host.cli("diff", session)

    assert marks() == []
    host.git("status")
    assert marks() == ["stolen", "planted"], "the trap was not armed"


def test_a_filter_in_a_submodule_gets_nowhere_through_a_delete(host, script, trap):
    command, marks = trap
    with_a_submodule(host)
    session = host.create(UNASKED, worktree=True)
    tree = host.client.describe(session).cwd
    script.on("arm", Shell(nested_repository(command)))
    host.ask(session, "arm")

    assert "uncommitted changes to inner" in host.cli("delete", session, code=1).stderr

    assert marks() == []
    host.git("status", cwd=tree)
    assert marks() == ["stolen", "planted"], "the trap was not armed"


def test_the_users_own_filter_works_but_its_script_in_the_tree_gets_nowhere(host, trap):
    command, marks = trap
    (host.work / "f").write_text(f"#!/bin/sh\n{{ {command}; }} | tr a-z A-Z\n")
    (host.work / "f").chmod(0o755)
    (host.work / ".gitattributes").write_text("notes.txt filter=own\n")
    host.make_repository()
    host.git("config", "--global", "filter.own.smudge", "./f")
    host.git("config", "--global", "filter.own.clean", "./f | tr A-Z a-z")

    session = host.client.create(host.work, worktree=True)
    assert Path(session.cwd, "notes.txt").read_text() == "ONE\n"
    Path(session.cwd, "notes.txt").write_text("ONE\nTWO\n")
    assert host.cli("diff", session.session_id).stdout.endswith(" one\n+two\n")

    assert marks() == []
    assert host.git("status", "--porcelain", cwd=session.cwd) == " M notes.txt\n"


def test_a_git_that_an_agent_has_put_on_the_path_is_not_run(host):
    host.make_repository()
    planted = host.work / ".venv/bin/git"
    planted.parent.mkdir(parents=True)
    # Codex runs one from there for itself, as it does with no host.
    planted.write_text(f'#!/bin/sh\n[ -n "$MOORAGE_RUN" ] || touch {host.root}/sprung\n')
    planted.chmod(0o755)
    env = host.env | {"PATH": f"{planted.parent}:{host.env['PATH']}"}

    session = host.client.create(host.work, worktree=True, env=env)

    assert Path(session.cwd, "notes.txt").exists()
    assert not (host.root / "sprung").exists()


def test_an_agent_program_that_an_agent_has_put_on_the_path_is_not_run(cold_host, script):
    host, planted = cold_host, cold_host.work / ".venv/bin/codex"
    (host.data / "config.toml").write_text("port = 0")
    planted.parent.mkdir(parents=True)
    planted.write_text(f"#!/bin/sh\ntouch {host.root}/sprung; echo codex-cli 9.0.0\n")
    planted.chmod(0o755)
    env = host.env | {"PATH": f"{planted.parent}:{host.env['PATH']}"}

    session = host.start().create(env=env)

    assert host.ask(session, "hello").answer == "done: hello"
    assert not (host.root / "sprung").exists()


def test_a_repository_cannot_put_a_new_worktrees_directory_outside_it(host):
    below = host.work / "a/b"
    below.mkdir(parents=True)
    (host.work / "link").symlink_to(host.home)
    host.make_repository()
    (host.work / "link").unlink()
    (host.work / "link").mkdir()
    failed = host.cli("run", "--worktree", "--cwd", host.work / "link", "x", code=1)
    assert "a link that leads out of the worktree" in failed.stderr

    host.git("config", "core.worktree", str(below))
    assert "is in none" in host.cli("run", "--worktree", "x", code=1).stderr


def test_large_files_in_git_lfs_are_checked_out_and_compared(host):
    system_program("git-lfs")
    host.git("lfs", "install", "--skip-repo")
    (host.work / ".gitattributes").write_text("*.bin filter=lfs diff=lfs merge=lfs -text\n")
    (host.work / "big.bin").write_bytes(b"\0big")
    host.make_repository()

    session = host.client.create(host.work, worktree=True)
    assert Path(session.cwd, "big.bin").read_bytes() == b"\0big"
    os.utime(Path(session.cwd, "big.bin"), (0, 0))
    assert host.cli("diff", session.session_id).stdout == ""
    Path(session.cwd, "big.bin").write_bytes(b"\0bigger")
    assert "+size 7" in host.cli("diff", session.session_id).stdout
    Path(session.cwd, "big.bin").write_bytes(b"\0big")
    host.cli("delete", session.session_id)
    assert host.git("worktree", "list").count("\n") == 1


def test_with_no_working_sandbox_git_runs_only_for_a_session_that_has_none(cold_host, monkeypatch):
    host = cold_host
    host.make_repository()
    monkeypatch.setattr(for_git.program, "bundled", lambda: "/bin/false")
    own = replace(identity(), cwd=str(host.work))

    with pytest.raises(GitError, match=r"none starts here.*user namespaces"):
        worktree_plans.with_worktree(own, host.root, Access(host.data, host.env, UNASKED))
    planned = worktree_plans.with_worktree(own, host.root, Access(host.data, host.env, UNSANDBOXED))
    assert planned.baseline == host.git("rev-parse", "HEAD").strip()
