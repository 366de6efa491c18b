"""The queue and `batch`, on a real host with the real Codex."""

import json

import pytest

from moorage.ops.client import Backlog, BlockingClient, LandingPlan, Message, NewTask, RefusedError
from moorage.ops.scripted.steps import HostTool, Shell
from tests.support.model import DENY, result_in
from tests.support.waits import until

COMPLETE = HostTool("update_goal", {"status": "complete"})


def outcome(host, session_id):
    return host.client.describe(session_id).task.standing.outcome


def test_a_limit_holds_new_starts_in_their_order_through_a_kill(cold_host, script):
    host = cold_host.start("max_running_sessions = 1")
    host.make_repository()
    gate = script.held("first")
    first = host.cli("run", "first", "--detach").stdout.strip()
    until(lambda: host.said(first) == ["first "])
    plain = host.cli("run", "plain", "--detach", "--worktree").stdout.strip()
    urgent = host.cli("run", "urgent", "--detach", "--priority", "5").stdout.strip()
    dropped = host.cli("run", "dropped", "--detach", "--priority", "9").stdout.strip()
    later = host.cli("run", "later", "--detach", "--after", dropped[:8]).stdout.strip()
    host.cli("cancel", dropped)
    until(lambda: host.client.describe(later).task.standing.is_held_up)
    host.kill()

    listed = host.cli_json("queue")  # with the host down
    slot = "a slot (max_running_sessions is 1)"
    assert [(each["sessionId"], each["waitingFor"]) for each in listed] == [
        (urgent, slot),
        (plain, slot),
        (later, f"task {dropped[:8]}, which was cancelled"),
    ]
    host.start()
    assert "queued" in host.cli("ls").stdout
    assert (len(host.processes("keeper.py")), host.git("branch", "--list", "moorage/*")) == (1, "")
    assert host.metric("queue_waiting") == 3
    (host.work / "late.txt").write_text("committed while it waited")
    host.git("add", ".")
    host.git("commit", "-qm", "Late")
    gate.set()

    assert host.cli("wait", plain).stdout == "done: plain\n"
    assert host.client.describe(plain).worktree.start == host.git("rev-parse", "HEAD").strip()
    host.cli("retry", dropped)
    assert host.cli("wait", later).stdout == "done: later\n"
    order = [request.user_texts[-1] for request in script.requests]
    assert order == ["first", "urgent", "plain", "dropped", "later"]
    assert "admits it, with 0 of at most 1 at work" in host.cli("replay", later).stdout


def test_a_batch_works_unattended_and_runs_each_task_once(cold_host, script):
    host = cold_host.start()
    host.make_repository()
    long_text = "Long " + "word " * 2000 + "THE END"
    backlog = host.root / "night.md"
    backlog.write_text(f"# Night\n\n- Ask first\n- [x] Old\n- {long_text}\n")
    script.on(
        "Ask first…",
        lambda _: COMPLETE if script.reviews else Shell("touch /etc/moorage-test", ask="to write"),
    )
    script.judge("moorage-test", DENY)
    script.on(
        "Long word…",
        HostTool("create_thread", {"prompt": "help"}),
        Shell("echo $ONLY_HERE"),
        COMPLETE,
    )
    given = ("batch", backlog, "--parallel", "1", "--goal")

    assert host.cli(*given, "--dry-run").stdout.startswith("new    Ask first\nnew    Long word")
    assert host.client.sessions() == []
    ran = host.cli(*given, env={"ONLY_HERE": "from the shell"})
    asks, is_long = ran.stdout.split()
    assert "may lack: ONLY_HERE." in ran.stderr
    host.cli("wait", asks, is_long)

    first = json.dumps(script.asked("Long word")[0].body)
    assert ("THE END" in first, "say what you assumed" in first) == (True, True)
    assert "from the shell" in script.asked("Long word")[2].tool_outputs[-1]
    assert '"source":"user","trusted":true' in script.reviews[0].user_texts[-1] + "".join(
        script.reviews[0].user_texts
    )
    assert len(host.turns(is_long)) == 1
    thread = result_in(script.asked("Long word")[1])["threadId"]
    assert host.settle(thread).answer.startswith("done")

    def notices():
        return host.wire().call("notifications.list", after=0)["notifications"]

    (notice,) = until(notices)
    assert (notice["title"], notice["text"]) == (
        "Finished: the batch night.md",
        "Ready: 2. See `moorage report`.",
    )
    until(
        lambda: (
            {host.client.describe(each).status.type for each in (asks, is_long)} == {"notLoaded"}
        )
    )
    host.cli("queue", "pause")
    backlog.write_text(backlog.read_text().replace("Ask f", "Ask\n  f") + "- One more\n")
    again = host.cli_json(*given)
    assert [(each["sessionId"], each["added"]) for each in again[:2]] == [
        (asks, False),
        (is_long, False),
    ]
    assert [each["added"] for each in host.cli_json(*given, "--again")] == [True, True, False]
    assert {each["waitingFor"] for each in host.cli_json("queue")} == {"the queue to be resumed"}


def test_one_fault_in_three_tasks_pauses_the_queue(host):
    host.make_repository()
    tasks = [
        NewTask(f"task {n}", str(host.work), worktree=True, setup="test -e ../mended")
        for n in range(4)
    ]
    host.configure("max_running_sessions = 1")
    *failed, last = [each.session_id for each in host.client.add_tasks(tasks).tasks]

    pause = until(lambda: host.client.queue().pause)

    assert pause.reason == "3 tasks in a row failed alike: The project's set-up failed."
    assert [outcome(host, each) for each in (*failed, last)] == [*["needsPerson"] * 3, "waiting"]
    assert host.metric("queue_paused", by="host") == 1
    told = host.wire().call("notifications.list", after=0)["notifications"][-1]
    assert (told["title"], pause.reason in told["text"]) == ("Needs you: the queue is paused", True)
    (host.root / "data-worktrees/mended").touch()
    host.cli("retry", failed[0])
    assert host.settle(failed[0]).answer == "done: task 0"
    assert host.bodies(last, Message)[-1].role == "user"
    host.cli("queue", "resume")
    assert host.settle(last).answer == "done: task 3"


def test_a_thread_starts_after_another_from_its_work_on_its_roots_one_slot(cold_host, script):
    host = cold_host.start("max_running_sessions = 1\nmax_running_threads = 2")
    host.make_repository()
    gate = script.gate()

    def create(prompt, after):
        return lambda request: HostTool(
            "create_thread", {"prompt": prompt, "worktree": True, "after": after(request)}
        )

    def first(request):
        return [result_in(request, 0)["threadId"]]

    def wait_for_the_second(request):
        gate.set()
        return HostTool(
            "wait_threads", {"targets": [{"threadId": result_in(request, 1)["threadId"]}]}
        )

    steps = (create("make it", lambda _: []), create("use it", first), create("too many", first))
    script.on("lead", *steps, wait_for_the_second)
    script.on("make it…", lambda _: gate.wait() and Shell("echo made > made.txt"))
    script.on("use it…", Shell("cat made.txt"))

    host.cli("run", "lead", "--approvals", "never")

    assert "max_running_threads" in script.asked("lead")[-1].tool_outputs[2]
    assert "made" in script.asked("use it")[-1].tool_outputs[0].split()


def test_what_would_fail_in_the_night_is_refused_now_and_nothing_is_stored(host):
    host.make_repository()
    work, merge = str(host.work), LandingPlan("merge")

    def refusal(**options):
        tasks = [NewTask("fine", work, name="a"), NewTask("not", work, **options)]
        with pytest.raises(RefusedError) as refused:
            host.client.add_tasks(tasks, backlog=Backlog("night.md"))
        return str(refused.value)

    assert "claude was not found" in refusal(agent="claude")
    assert "There is no branch night" in refusal(land=LandingPlan("merge", "night"))
    assert "'b', which is no task here and no session" in refusal(after=("b",))
    assert "wait for each other: b after b" in refusal(name="b", after=("b",))
    added = host.client.add_tasks([NewTask("x", work, land=merge)], dry_run=True)
    assert added.warnings[0].startswith("There is no check, so the work lands unchecked.")
    token = host.client.add_key("job", "run").token
    with BlockingClient(url=host.endpoint["url"], token=token) as job:
        job.add_tasks([NewTask("x", work, check="true", confine_check=True)], dry_run=True)
        for wider in ({"check": "true"}, {"approvals": "never"}, {"setup": "true"}):
            with pytest.raises(RefusedError) as refused:
                job.add_tasks([NewTask("x", work, **wider)])
            assert refused.value.code == "forbidden"
    (host.work / "moorage.toml").write_text('setup = "true"')
    assert "moorage trust" in refusal()
    assert host.client.sessions() == []
