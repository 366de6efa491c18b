"""Landing on a real host, with the real Codex in its sandbox."""

import re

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

    script.on("Edit the notes", Shell("echo agent > notes.txt"), lambda _: gate.wait() and COMPLETE)
    script.on("These files conflict…", resolve, COMPLETE)
    script.on("Go on from there", Shell("cp notes.txt copy.txt"))
    go_on = host.root / "data-worktrees/go-on"
    check = f'touch "$MOORAGE_SOURCE/escaped"; until [ -e {go_on} ]; do sleep 0.05; done'
    (host.work / "moorage.toml").write_text(f"check = '{check}'\n")
    host.cli("trust")
    task = host.cli("run", "Edit the notes", "--land", "merge", "--detach").stdout.strip()
    later = host.cli("run", "Go on from there", "--after", task, "--worktree", "--detach")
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
    host.settle(later := later.stdout.strip())
    assert host.cli("land", later, "--squash").stdout.startswith("Landed on main as ")
    assert (host.work / "copy.txt").read_text() == "both\n"
    assert {each["sessionId"] for each in host.cli_json("gc", "--older-than", "0s")} == {
        task,
        later,
    }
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
