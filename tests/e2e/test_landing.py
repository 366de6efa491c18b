"""Landing on a real host, with the real Codex in its sandbox."""

import re
from pathlib import Path

from moorage.ops.client import BlockingClient
from moorage.ops.scripted.steps import HostTool, Shell
from tests.support.model import result_in
from tests.support.waits import until

COMPLETE = HostTool("update_goal", {"status": "complete"})


def test_an_agent_resolves_a_conflict_and_lands_once_through_a_kill(cold_host, script):
    host, gate = cold_host.start(), script.gate()
    host.make_repository()
    host.git("config", "user.name", "Ada")
    host.git("config", "user.email", "ada@example.invalid")

    def resolve(request):
        merge = re.search("`(git merge [0-9a-f]+)`", request.user_texts[-1])[1]
        return Shell(f"{merge}; echo both > notes.txt; git commit -qam Resolve")

    script.on(
        "Edit the notes…", Shell("echo agent > notes.txt"), lambda _: gate.wait() and COMPLETE
    )
    script.on("These files conflict…", resolve, COMPLETE)
    go_on = host.root / "data-worktrees/go-on"
    check = f'touch "$MOORAGE_SOURCE/escaped"; until [ -e {go_on} ]; do sleep 0.05; done'
    (host.work / "moorage.toml").write_text(f"check = '{check}'\n")
    host.cli("trust")
    task = host.cli("run", "Edit the notes", "--land", "merge", "--detach").stdout.strip()
    until(lambda: len(script.requests) == 2)
    (host.work / "notes.txt").write_text("user\n")
    host.git("commit", "-qam", "Meanwhile")
    gate.set()
    until(lambda: host.processes("go-on"), "the check")

    host.kill()
    assert "landing" in host.cli("ls").stdout
    (host.work / "notes.txt").write_text("in the way\n")
    go_on.touch()
    host.start()
    assert "are in the way: notes.txt" in host.cli("wait", task, code=3).stderr
    host.git("checkout", "notes.txt")

    until(lambda: host.client.describe(task).landing.state == "landed")
    log = host.git("log", "--first-parent", "--format=%s").splitlines()
    assert log == ["Edit the notes", "Meanwhile", "Start"]
    assert host.git("status", "--porcelain") == "?? moorage.toml\n"
    why = host.cli("replay", "--why", "main").stdout
    assert ("Edit the notes" in why, "Landed on main" in why) == (True, True)


def test_tasks_build_on_unlanded_work_and_are_landed_by_hand_and_freed(host, script):
    host.make_repository()
    script.on("write", Shell("echo first > a.txt"))
    script.on("copy", Shell("cat a.txt built > b.txt"))
    (host.work / "moorage.toml").write_text('setup = "echo built > built"\n')
    host.cli("trust")
    first = host.cli("run", "write", "--worktree", "--detach").stdout.strip()
    later = host.cli("run", "copy", "--after", first, "--detach").stdout.strip()
    host.cli("wait", later)
    key = host.client.add_key("ci", "run").token
    (Path(host.client.describe(later).cwd) / "Jenkinsfile").touch()

    with BlockingClient(host.data, token=key) as program:
        assert "protected files" in program.land(later).reason
    failed = host.cli("land", later, "--check", "test ! -e b.txt", code=1)
    assert "Not landed. Merged with main, it fails the check (exit 1)." in failed.stderr
    landed = host.cli("land", later, "--squash", "--check", "test -e b.txt").stdout

    assert landed == f"Landed on main as {host.git('rev-parse', 'main')[:10]}.\n"
    assert (host.work / "b.txt").read_text() == "first\nbuilt\n"
    assert "nothing to land" in host.cli("land", first, code=1).stderr
    freed = host.cli_json("gc", "--older-than", "0s")
    assert {each["sessionId"] for each in freed} == {first, later}
    assert len(host.git("worktree", "list").splitlines()) == 1


def test_a_parent_lands_its_thread_on_its_own_branch(host, script):
    host.make_repository()

    def about_thread(tool, arguments):
        return lambda request: HostTool(tool, arguments(result_in(request, 0)["threadId"]))

    script.on("help…", Shell("echo thread > new.txt"))
    script.on(
        "delegate",
        HostTool("create_thread", {"prompt": "help", "worktree": True}),
        about_thread("wait_threads", lambda own: {"targets": [{"threadId": own}]}),
        about_thread("land_thread", lambda own: {"threadId": own}),
        Shell("cat new.txt; git status --porcelain; git log -1 --format=%s"),
    )
    parent, before = host.create(worktree=True), host.git("rev-parse", "main")

    host.ask(parent, "delegate")

    last, tree = script.asked("delegate")[-1], host.client.describe(parent).worktree
    assert result_in(last, 2)["commit"] == host.git("rev-parse", tree.branch).strip()
    assert "thread\nhelp\n" in last.tool_outputs[3].replace("\\n", "\n")
    assert host.git("rev-parse", "main") == before
