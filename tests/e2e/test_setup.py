"""A project's set-up on a real host: trusted, confined, waited for, and run once."""

import json
import shutil
from pathlib import Path

from moorage.actors.machine.runs import Run
from moorage.events.model.items import ToolCall
from moorage.ops.scripted.steps import HostTool
from tests.support.host import UNASKED, system_program
from tests.support.model import result_in
from tests.support.waits import until


def with_setup(host, command):
    (host.work / "moorage.toml").write_text(f"setup = {json.dumps(command)}\n")


def setups(host, session):
    return [call for call in host.bodies(session, ToolCall) if call.name == "setup"]


def printed(host, session):
    return "".join(call.output.head for call in setups(host, session) if call.output)


def held_until(path):
    return f"until [ -e {path} ]; do sleep 0.05; done"


def test_killed_at_each_step_the_host_ends_with_all_files_and_one_set_up(host, script):
    gates = [host.work / name for name in ("checked-out", "halfway", "set-up")]
    for number in range(40):
        (host.work / f"file{number:02}").write_text("text\n")
    (host.work / ".gitattributes").write_text("file03 filter=slow\n")
    with_setup(
        host,
        f"ls file* | wc -l | tee -a runs; {held_until(gates[1])}; echo half; "
        f"{held_until(gates[2])}; echo whole",
    )
    host.make_repository()
    host.git("config", "filter.slow.smudge", f"{held_until(gates[0])}; cat")
    running = host.spawn_cli("run", "--worktree", "--wait-for-person", "hello")

    def crash(meanwhile=lambda: None):
        host.kill()
        meanwhile()
        host.start()

    until(lambda: list(host.root.glob("data-worktrees/.part-*/*/file02")))
    crash(gates[0].touch)
    (asked,) = until(host.client.approvals)
    session = asked.session_id
    assert host.client.describe(session).status.type == "active"
    crash(lambda: host.cli("trust"))
    until(lambda: printed(host, session) == "40\n")
    assert "setting up" in host.cli("ls").stdout
    crash(gates[1].touch)
    until(lambda: printed(host, session) == "40\nhalf\n")
    assert script.requests == []
    crash(gates[2].touch)

    assert (running.communicate()[0], running.returncode) == ("done: hello\n", 0)
    host.client.close(session)
    crash()
    fork = host.client.fork(session).session_id
    assert host.ask(fork, "again").answer == host.ask(session, "again").answer == "done: again"
    assert printed(host, session) == "40\nhalf\nwhole\n"
    assert Path(host.cli("path", session).stdout[:-1], "runs").read_text() == "40\n"


def test_a_failure_waits_with_its_output_and_the_message_even_with_no_terminal(host):
    host.make_repository()
    command = "seq 100; echo no such package >&2; test -e $MOORAGE_SOURCE/mended"

    ran = host.cli("run", "--branch", "one", "--setup", command, "hello", code=3)

    (asked,) = host.client.approvals()
    assert asked.body.question.endswith("100\nno such package")
    assert (f"moorage answer {asked.id}" in ran.stderr, "Declined" in ran.stderr) == (True, False)
    (host.work / "mended").touch()
    host.client.respond(asked, "retry")
    assert host.settle(asked.session_id).answer == "done: hello"
    assert [call.exit_code for call in setups(host, asked.session_id)] == [1, 0]


def test_a_set_up_has_a_time_limit_and_one_that_is_deleted_leaves_nothing(cold_host):
    host = cold_host.start("setup_timeout_seconds = 0.1")
    host.make_repository()
    session = host.create(worktree=True, setup=held_until("never"))

    (asked,) = host.settle(session).waiting
    assert "stopped after 0.1 s" in asked.body.question
    host.client.respond(asked, "retry")
    host.client.delete(session)

    until(lambda: host.git("branch").split() == ["*", "main"])
    assert host.processes() == []


def test_it_is_confined_and_a_thread_gets_neither_a_parents_commands_nor_more_network(
    host, script, targets
):
    system_program("curl")
    (host.home / ".ssh").mkdir()
    (host.home / ".ssh/id").write_text("key")
    tries = {
        "tree": "touch own",
        "cache": "mkdir -p $PIP_CACHE_DIR && touch $PIP_CACHE_DIR/wheel",
        "network": f"curl -fs {targets.allowed.url}",
        "source": "touch $MOORAGE_SOURCE/planted",
        "hooks": "touch $(git rev-parse --git-common-dir)/hooks/planted",
        "token": f"cat {host.data}/token",
        "keys": "cat ~/.ssh/id",
    }
    lines = (f"({command}) >/dev/null 2>&1 && echo {name}" for name, command in tries.items())
    with_setup(host, "\n".join([*lines, "echo $MOORAGE_PORT"]))
    host.make_repository()
    assert host.client.trust(host.work).name == str(host.work)
    script.on("delegate", HostTool("create_thread", {"prompt": "help", "worktree": True}))

    def of_a_thread():
        host.ask(parent, "delegate")
        host.settle(thread := result_in(script.asked("delegate")[-1])["threadId"])
        return printed(host, thread).partition("The sandbox blocked")[0].split()

    parent = host.create(UNASKED, worktree=True)
    before = of_a_thread()
    Path(tree := host.client.describe(parent).cwd, "moorage.toml").write_text('setup = "echo own"')
    host.git("commit", "-qam", "Mine", cwd=tree)
    after, own = of_a_thread(), printed(host, parent).split()

    assert own[:-1] == before[:-1] == ["tree", "cache", "network"]
    assert after[:-1] == ["tree", "cache"]
    assert len({int(each[-1]) // 10 for each in (own, before, after)}) == 3


def test_a_clone_is_set_up_and_one_answer_trusts_its_url(host):
    with_setup(host, "echo ready")
    host.make_repository()
    first, second = (host.create(repo=f"file://{host.work}") for _ in range(2))

    host.client.respond(host.settle(first).waiting[0], "accept")

    until(lambda: [printed(host, each) for each in (first, second)] == ["ready\n"] * 2)
    assert host.client.approvals() == ()


def test_a_worktree_is_left_only_once_it_is_gone(host):
    host.make_repository()
    session = host.client.create(host.work, worktree=True)
    own = session.session_id
    assert "still in" in host.cli("configure", own, "--cwd", host.work, code=1).stderr
    shutil.rmtree(session.cwd)

    assert "is gone. To go on elsewhere" in host.cli("path", own, code=1).stderr
    shutil.rmtree(host.work / ".git")
    host.client.move(own, host.work)

    moved = host.ask(own, "hello")
    assert (moved.answer, moved.session.cwd) == ("done: hello", str(host.work))
    assert moved.session.worktree is None


def test_a_new_host_ends_a_command_that_is_no_longer_owed_and_spares_one_that_is(host):
    """As a kill leaves it between recording a command's end and ending its keeper."""
    with_setup(host, f"echo begun; {held_until(host.work / 'go')}")
    host.make_repository()
    host.cli("trust")
    session = host.create(worktree=True)
    until(lambda: printed(host, session) == "begun\n")
    host.kill()
    left = Run(host.data / "run/0123456789abcdef-check-1-1")
    left.start(["/bin/true"], str(host.work), host.env, (), 600)
    assert left.is_kept()

    host.start()

    until(lambda: not left.folder.exists(), "the run to be removed")
    (host.work / "go").touch()
    assert host.ask(session, "hello").answer == "done: hello"
    assert [call.exit_code for call in setups(host, session)] == [0]
    host.stop()
    assert host.processes() == []
