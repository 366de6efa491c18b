"""Creating, taking over, closing, listing and stopping, on the real Codex."""

import fcntl
import os
import signal
from pathlib import Path

import psutil
import pytest

from moorage.ops.client import RefusedError, Settings, ToolCall
from moorage.ops.scripted.steps import Shell
from tests.support.host import CODEX, READ_ONLY, UNSANDBOXED, is_running
from tests.support.rig import Rig
from tests.support.waits import until
from tests.support.wire import message, sealed, turns_completed

INVALID = "agent_session_operation_invalid"


def test_create_opens_a_conversation_in_the_workspace(cold_host):
    host = cold_host.start(f'[workspaces]\ndemo = "{cold_host.work}"')
    wire = host.wire()

    result = wire.mutate("create", "Demo-Session", {"worktree": "id:demo", "agent": "codex"}, None)

    value = result["value"]
    assert (result["ok"], result["replayed"], result["fence"]) == (True, False, 1)
    assert (value["page"]["items"], value["unconfirmedClientMessageIds"]) == ([], [])
    described = wire.call("describe", sessionId="demo-SESSION")
    assert (described["sessionId"], described["cwd"]) == ("Demo-Session", str(host.work))
    assert (described["preview"], described["status"]) == ("", {"type": "idle"})
    assert described["location"]["workspaceId"] == "demo"
    assert described["accountHome"] == {"variable": "CODEX_HOME", "path": str(host.codex_home)}
    (rollout,) = host.codex_home.rglob("rollout-*.jsonl")
    assert described["providerHandle"]["threadId"] in rollout.name
    assert str(host.work) in rollout.read_text()


def test_create_also_takes_the_params_of_ensure(host):
    wire = host.wire()
    fields = wire.attach_fields(host.create()) | {"providerHandle": None}
    assert wire.mutate("create", "second-session", fields, None)["ok"]
    assert wire.call("describe", sessionId="second-session")["cwd"] == str(host.work)


def test_create_refuses_what_cannot_work_and_leaves_no_session(cold_host):
    host = cold_host.start(f'allowed_roots = ["{cold_host.work}", "{cold_host.data}"]')
    wire, good = host.wire(), {"worktree": f"path:{host.work}", "agent": "codex"}
    (host.work / "link").symlink_to(host.home)
    claude = {"providerHandle": {"kind": "claude", "sessionId": "x", "leafUuid": None}}
    wrong = [
        {"worktree": f"path:{host.work}/missing"},
        {"worktree": f"path:{host.home}"},
        {"worktree": f"path:{host.work}/link"},
        {"worktree": f"path:{host.data}"},
        {"worktree": "path:relative"},
        {"worktree": "id:unknown"},
        {"agent": "nobody"},
        {"resumeFrom": claude},
        {"newWorktree": True},
    ]
    for fields in wrong:
        assert wire.refusal("create", "session-1", good | fields, None) == INVALID, fields
    assert wire.refusal("create", "session-1", good, fence=1) == INVALID
    assert wire.call("list")["sessions"] == []

    assert wire.mutate("create", "session-1", good, None)["ok"]
    assert wire.refusal("create", "SESSION-1", good, None) == "agent_session_conflict"
    assert wire.refusal("create", "session-1", good | wrong[0], None) == "agent_session_conflict"


def test_a_child_that_fails_to_start_leaves_neither_session_nor_ledger_entry(host):
    wire = host.wire()
    params = sealed(
        "create", "session-1", {"worktree": f"path:{host.work}", "agent": "codex"}, None
    )
    host.configure(command=("/bin/sh", "-c", "echo no luck >&2; exit 7"))

    refusal = wire.call("create", **params)["refusal"]

    assert refusal["code"] == "agent_session_provider_unavailable"
    assert "status 7" in refusal["message"]
    assert "no luck" in refusal["message"]
    assert wire.error("describe", sessionId="session-1") == "agent_session_not_found"
    assert list(host.data.glob("run/*")) == []
    host.configure()
    assert wire.call("create", **params)["replayed"] is False


def test_a_child_that_never_becomes_ready_is_stopped(cold_host):
    cold_host.configure("launch_timeout_seconds = 0.3", command=("/bin/sh", "-c", "sleep 600"))
    host = cold_host.start()
    with pytest.raises(RefusedError, match="did not become ready"):
        host.create()
    assert host.processes() == []


def test_several_sessions_can_start_together_on_a_new_home(host):
    wire, fields = host.wire(), {"worktree": f"path:{host.work}", "agent": "codex"}
    calls = [
        wire.post("agentSession.create", sealed("create", f"session-{n}", fields, None))
        for n in range(4)
    ]
    assert [wire.reply(call)["result"]["ok"] for call in calls] == [True] * 4


def test_ensure_takes_over_and_leaves_no_old_process(host, script):
    script.on("build", Shell("setsid sleep 600 & sleep 600", wait_ms=30_000))
    session, wire = host.create(UNSANDBOXED), host.wire()
    host.ask(session, "remember this")
    wire.call("subscribe", sessionId=session)
    host.client.send(session, "build")
    until(lambda: host.bodies(session, ToolCall) and len(host.processes("sleep 600")) >= 2)
    old, fields = host.processes(), wire.attach_fields(session)
    epoch = host.client.history(session).page.epoch

    result = wire.mutate("ensure", session, fields)

    assert (result["fence"], result["value"]["page"]["epoch"]) == (2, epoch)
    assert [process for process in old if is_running(process)] == []
    assert host.turns(session)[-1].outcome == "cancellation"
    assert wire.attach_fields(session) == fields
    host.ask(session, "go on")
    assert script.requests[-1].user_texts == ["remember this", "build", "go on"]
    wire.follow_until(turns_completed(2))


def test_ensure_works_before_any_turn_and_announces_the_fence_in_an_empty_batch(host):
    session, wire = host.create(), host.wire()
    wire.call("subscribe", sessionId=session)
    fields = wire.attach_fields(session)
    other = fields | {"providerHandle": {"kind": "codex", "threadId": "other"}}
    assert wire.refusal("ensure", session, other) == "agent_session_conflict"

    assert wire.mutate("ensure", session, fields)["fence"] == 2

    assert wire.next_frame(lambda frame: frame["fence"] == 2)["batch"]["items"] == []
    stale = wire.mutate("send", session, message("late"), fence=1)["refusal"]
    assert (stale["code"], stale["currentFence"]) == ("agent_session_checkpoint_stale", 2)


def test_a_resume_never_widens_the_sandbox(host, script):
    config = host.codex_home / "config.toml"
    config.write_text(f'sandbox_mode="danger-full-access"\n{config.read_text()}')
    script.on("go", Shell(f"sleep 0.2; touch made.txt; cat {host.data}/token"))
    session = host.create(READ_ONLY)

    host.client.ensure(session)
    host.ask(session, "go")

    output = script.requests[-1].tool_outputs[0]
    assert ("Read-only" in output, "Permission denied" in output) == (True, True)


def test_no_child_is_started_while_the_old_one_cannot_be_proved_gone(host):
    session, wire = host.create(), host.wire()
    (lock,) = host.data.glob("run/*/lock")
    lock.unlink()
    with lock.open("w") as stranger:
        fcntl.flock(stranger, fcntl.LOCK_EX)
        fields = wire.attach_fields(session)
        takeover = wire.post("agentSession.ensure", sealed("ensure", session, fields, 1))

        assert wire.refusal("ensure", session, fields) == "execution_owner_reconciling"
        assert (
            wire.reply(takeover)["result"]["refusal"]["code"] == "agent_session_ownership_unknown"
        )
        assert wire.refusal("send", session, message("go")) == "agent_session_ownership_unknown"
        assert (host.client.describe(session).fence, host.processes()) == (1, [])

    until(lambda: host.client.describe(session).status.type == "notLoaded")
    assert host.ask(session, "go").session.fence == 2


def test_close_stops_the_child_and_only_a_mutation_starts_another(host, script):
    session, wire = host.create(), host.wire()
    host.hold(script, session)
    wire.call("subscribe", sessionId=session)

    wire.call("close", sessionId=session)

    assert wire.next_frame(lambda frame: frame["type"] == "end")["reason"] == "closed"
    assert wire.follow_until(bool)[1]["body"]["turnLifecycle"]["outcome"] == "cancellation"
    for read in ("subscribe", "options", "activity", "usage", "insights", "turn"):
        wire.call(read, sessionId=session)
    assert wire.call("describe", sessionId=session)["status"] == {"type": "notLoaded"}
    assert host.processes() == []
    assert wire.mutate("send", session, message("again"))["fence"] == 2


def test_a_client_that_leaves_stops_nothing(host, script):
    session, wire = host.create(), host.wire()
    wire.call("subscribe", sessionId=session)
    gate = host.hold(script, session)
    wire.call("unsubscribe", sessionId=session)
    wire.socket.close()
    gate.set()
    assert host.settle(session).answer == "first second"


def test_an_idle_session_gives_up_child_and_threads_but_no_subscriber(cold_host, script):
    host = cold_host.start("unload_delay_seconds = 0.5")
    script.on("serve", Shell("sleep 600", wait_ms=300))
    serving, session, wire = host.create(), host.create(), host.wire()
    host.ask(serving, "serve")
    wire.call("subscribe", sessionId=session)
    host.ask(session, "one")
    threads = psutil.Process(host.process.pid).num_threads()

    until(lambda: host.client.describe(session).status.type == "notLoaded")

    until(lambda: psutil.Process(host.process.pid).num_threads() <= threads - 2)
    assert host.client.describe(serving).status.type == "idle"
    host.ask(session, "two")
    wire.follow_until(turns_completed(2))
    assert "end" not in [frame["type"] for frame in wire.frames]


def test_archive_hides_a_family_and_unarchive_brings_it_back(cold_host):
    with Rig(cold_host.data / "log", "the-parent") as parent:
        child, grandchild = parent.beside("the-child"), parent.beside("the-grandchild")
        parent.create()
        child.create(source="task", parent_session_id="the-parent")
        grandchild.create(source="guardian", parent_session_id="the-child")
    wire = cold_host.start().wire()

    def listed(**params):
        return {each["sessionId"] for each in wire.call("list", **params)["sessions"]}

    assert listed() == {"the-parent", "the-child"}
    assert listed(sourceKinds=["guardian"]) == {"the-grandchild"}
    wire.call("archive", sessionId="the-parent")
    assert listed(sourceKinds=["client", "task", "guardian"]) == set()
    assert wire.refusal("send", "the-child", message("go")) == INVALID
    wire.call("unarchive", sessionId="the-parent")
    assert (listed(), listed(archived=True)) == ({"the-parent", "the-child"}, set())


def test_delete_erases_a_session_but_its_operations_stay_spent(host):
    wire = host.wire()
    params = sealed(
        "create", "session-1", {"worktree": f"path:{host.work}", "agent": "codex"}, None
    )
    wire.call("create", **params)
    host.ask("session-1", "go")

    wire.call("delete", sessionId="session-1")

    assert (
        wire.error("history", sessionId="session-1", direction="tail") == "agent_session_not_found"
    )
    assert (host.processes(), list(host.data.glob("run/*"))) == ([], [])
    assert wire.call("create", **params)["refusal"]["code"] == "agent_session_not_found"
    assert host.client.items(host.create(session_id="session-1")) == []


def test_an_ephemeral_session_is_never_listed_and_goes_when_closed(host):
    session = host.create(Settings(ephemeral=True))
    assert host.ask(session, "go").answer == "done: go"
    assert host.client.sessions() == []
    host.client.close(session)
    with pytest.raises(RefusedError, match="no session"):
        host.client.describe(session)


def test_list_pages_from_the_most_recently_updated(host):
    first, second, third = (host.create() for _ in range(3))
    host.ask(first, "go")
    wire = host.wire()

    page = wire.call("list", limit=2)
    rest = wire.call("list", limit=2, cursor=page["nextCursor"])

    listed = [each["sessionId"] for each in page["sessions"] + rest["sessions"]]
    assert (listed, rest["nextCursor"]) == ([first, third, second], None)


def test_stop_ends_turns_and_agents_and_the_conversation_goes_on_afterwards(host, script):
    script.on("build", Shell("setsid sleep 600 & sleep 600", wait_ms=30_000))
    session, building, wire = host.create(), host.create(UNSANDBOXED), host.wire()
    host.ask(session, "remember this")
    host.hold(script, session)
    host.client.send(building, "build")
    until(lambda: len(host.processes("sleep 600")) >= 2)
    wire.call("subscribe", sessionId=session)
    token, epoch = host.endpoint["token"], host.client.history(session).page.epoch

    assert host.stop() == 0

    assert host.processes() == []
    assert wire.next_frame(lambda frame: frame["type"] == "end")["reason"] == "shutdown"
    stored = host.cli_json("show", session)["items"]
    assert stored == wire.follow_until(bool)
    assert stored[-1]["body"]["blocks"][0]["text"] == "first "
    assert stored[-2]["body"]["turnLifecycle"]["outcome"] == "cancellation"
    host.start()
    assert (host.endpoint["token"], host.client.history(session).page.epoch) == (token, epoch)
    assert host.ask(session, "go on").session.fence == 2
    assert script.requests[-1].user_texts == ["remember this", "hold", "go on"]


def test_queued_input_outlasts_a_stop(host, script):
    session = host.create()
    host.hold(script, session)
    host.client.send(session, "next", queue=True)
    host.stop()
    host.start()
    assert host.settle(session).answer == "done: next"


def test_a_stopping_host_refuses_mutations_and_ctrl_c_must_be_pressed_twice(host, script):
    session, wire = host.create(), host.wire()
    host.hold(script, session)
    host.process.send_signal(signal.SIGINT)
    until(lambda: "Ctrl-C again" in host.output)
    assert (host.http("/readyz"), host.client.turn(session).state) == (200, "running")
    host.agent().send_signal(signal.SIGSTOP)  # so that stopping takes a while

    host.process.send_signal(signal.SIGINT)

    until(lambda: host.http("/readyz") == 503)
    assert wire.refusal("send", session, message("late")) == "execution_owner_unavailable"
    assert (host.process.wait(), host.processes()) == (0, [])


def test_the_environment_is_layered_reread_and_never_stored(cold_host):
    host = cold_host
    profile = "echo noise\nexport A=shell B=shell C=shell PATH=/from/shell:/bin\n"
    (host.home / ".profile").write_text(profile)
    shell_path = host.root / "counting-shell"
    shell_path.write_text(f'#!/bin/sh\necho x >> {host.root}/shell-runs\nexec /bin/sh "$@"\n')
    shell_path.chmod(0o755)
    host.env |= {"B": "host", "ONLY_HOST": "yes", "SHELL": str(shell_path)}
    host.configure(agent='env = { C = "first" }')
    host.start()
    given = {"B": "given", "C": "given", "PATH": "/from/run", "RARE_NAME": "rare-value"}
    given |= {"HOME": str(host.home), "MOORAGE_TOKEN": "x", "CODEX_THREAD_ID": "x"}

    session = host.create(env=given)

    env = host.agent().environ()
    assert [env.get(name) for name in "ABC"] == ["shell", "given", "first"]
    assert env["PATH"].split(os.pathsep)[-3:] == ["/from/run", "/from/shell", "/bin"]
    assert not env.keys() & {"ONLY_HOST", "MOORAGE_TOKEN", "MOORAGE_DATA", "CODEX_THREAD_ID"}
    assert host.endpoint["token"] not in env.values()

    host.configure(agent='env = { C = "second", CODEX_HOME = "/elsewhere" }')
    host.client.ensure(session)
    env = host.agent().environ()
    assert (env["B"], env["C"], env["CODEX_HOME"]) == ("given", "second", str(host.codex_home))
    assert (host.root / "shell-runs").read_text() == "x\n"
    stored = b"".join(path.read_bytes() for path in host.data.rglob("*") if path.is_file())
    assert b"RARE_NAME" not in stored
    assert b"rare-value" not in stored

    host.stop()
    host.start()
    host.ask(session, "go")
    assert host.agent().environ()["B"] == "host"


@pytest.mark.parametrize(("version", "used"), [("0.167.0", True), ("0.120.0", False)])
def test_the_users_own_codex_is_used_only_if_it_is_supported(cold_host, version, used):
    host, own = cold_host, cold_host.root / "bin" / "codex"
    own.parent.mkdir()
    own.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && exec echo codex-cli {version}\n'
        f'OWN=yes exec {CODEX} "$@"\n'
    )
    own.chmod(0o755)
    host.env["PATH"] = f"{own.parent}:/usr/bin:/bin"
    host.configure(command=())

    host.start().create()

    assert ("OWN" in host.agent().environ(), Path(host.agent().exe())) == (
        used,
        Path(CODEX).resolve(),
    )
