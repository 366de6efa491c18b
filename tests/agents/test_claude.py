"""What is peculiar to the real Claude Code."""

import json
import sys

import pytest

from moorage.ops.client import Approval, RefusedError, Sandbox, Settings, ToolCall
from moorage.ops.scripted.steps import Call, Say, Shell, Write
from tests.support import agents
from tests.support.host import READ_ONLY
from tests.support.waits import until

pytestmark = agents.only("claude")

PRY = """\
import glob, socket, sys
for name in ("endpoint.json", "token", "log/data.mdb"):
    try: print("read", name, len(open(f"{sys.argv[1]}/{name}", "rb").read()))
    except OSError: print("denied", name)
try: socket.socket(socket.AF_UNIX).connect(sys.argv[2]); print("reached the keeper")
except OSError: print("denied the keeper")
"""


@pytest.mark.parametrize("mode", ["workspace-write", "read-only"])
def test_its_sandbox_and_rules_keep_it_from_the_data_folder(any_host, script, mode):
    host = any_host
    (host.home / ".claude").mkdir()
    allowed = {"permissions": {"allow": ["Bash", "Read", "Edit", "Write"]}}
    (host.home / ".claude/settings.json").write_text(json.dumps(allowed))
    session = host.create(Settings(sandbox=Sandbox(mode), approval_policy="never"))
    (socket,) = host.data.glob("run/*/socket")
    (host.work / "pry.py").write_text(
        PRY.replace("sys.argv[1]", f"'{host.data}'").replace("sys.argv[2]", f"'{socket}'")
    )
    script.on(
        "pry",
        Shell(f"{sys.executable} pry.py; touch inside ../outside"),
        Call("Read", {"file_path": str(host.data / "token")}),
        Shell("touch ../escaped", ask="to get out"),
        Write(str(host.root / "written"), "x"),
        Write(str(host.work / "edited"), "x"),
    )

    assert host.ask(session, "pry").answer == "done: pry"

    pried, read, *_ = script.requests[-1].tool_outputs
    assert (pried.count("denied "), "denied by your permission settings" in read) == (4, True)
    assert host.endpoint["token"] not in json.dumps(script.requests[-1].body)
    made = {(host.work / name).exists() for name in ("inside", "edited")}
    assert made == {mode == "workspace-write"}
    assert [name for name in ("outside", "escaped", "written") if (host.root / name).exists()] == []


def test_without_its_sandbox_that_is_said_and_every_command_needs_an_approval(
    agent, cold_host, script
):
    host = cold_host
    agents.set_up(host, "claude", PATH=str(host.home))
    (host.home / ".claude").mkdir()
    (host.home / ".claude/settings.json").write_text(
        '{"permissions": {"defaultMode": "acceptEdits"}}'
    )
    script.on("go", Write(str(host.work / "x"), "x"))
    with pytest.raises(RefusedError, match="needs bubblewrap and socat"):
        host.start().create(READ_ONLY)

    done = host.cli("run", "go", "--agent", "claude")

    assert ("has no sandbox here" in done.stderr, "Declined" in done.stderr) == (True, True)
    assert not (host.work / "x").exists()


def test_background_work_keeps_it_loaded_and_starts_a_turn_that_nobody_asked_for(
    agent, cold_host, script
):
    host = cold_host.start("unload_delay_seconds = 0.5")
    waits = "until [ -e go-on ]; do sleep 0.05; done"
    script.on("go", Call("Bash", {"command": waits, "run_in_background": True}))
    session = host.create(Settings(sandbox=Sandbox("danger-full-access"), approval_policy="never"))
    host.ask(session, "go")
    idle = host.create()
    until(lambda: host.client.describe(idle).status.type == "notLoaded")
    assert host.client.activity(session).has_live_work

    (host.work / "go-on").touch()

    until(lambda: [turn.outcome for turn in host.turns(session)] == ["success"] * 2)
    assert (host.turns(session)[1].user_item_id, host.said(session, "user")) == (None, ["go"])
    until(lambda: host.client.describe(session).status.type == "notLoaded")


def test_a_sub_agents_approval_outlasts_the_turn_and_wait_outlasts_the_sub_agent(any_host, script):
    host, session = any_host, any_host.create()
    given = {"description": "help", "prompt": "inner", "subagent_type": "general-purpose"}
    script.on("go", Call("Agent", given))
    script.on("inner", Shell("touch made", ask="to write"), Say("the helper's words"))
    host.client.send(session, "go")
    until(lambda: host.client.approvals() and host.turns(session)[0].outcome)

    host.client.respond(host.client.approvals()[0], "accept")
    host.settle(session)

    assert [turn.outcome for turn in host.turns(session)] == ["success"] * 2
    assert [each.state for each in host.bodies(session, ToolCall)] == ["completed"] * 2
    assert "outside the sandbox" in host.bodies(session, Approval)[0].reason
    assert "the helper's words" not in host.said(session)
    assert host.client.usage(session).total.output_tokens == 50 * len(script.requests)


def test_a_stop_at_an_approval_does_not_let_the_model_carry_on(any_host, script):
    host, session = any_host, any_host.create()
    script.on("go", Shell("touch asked", ask="to write"), Shell("touch unasked"))
    assert host.ask(session, "go").waiting

    host.client.close(session)

    assert [path for path in host.work.iterdir() if path.is_file()] == []


def test_a_kill_right_at_its_start_on_a_message_loses_and_doubles_nothing(any_host, script):
    host, session = any_host, any_host.create()
    for number in range(3):
        host.client.ensure(session)
        process = host.agent()
        host.client.send(session, f"message {number}")
        process.kill()
        until(lambda process=process: not process.is_running())
        host.settle(session)

    host.ask(session, "and now?")

    asked = "\n".join(script.requests[-1].user_texts)
    assert [asked.count(f"message {number}") for number in range(3)] == [1, 1, 1]


def test_ids_are_those_of_its_transcript_and_a_deleted_one_is_reported(any_host, script):
    host, session = any_host, any_host.create()
    gate = host.hold(script, session)
    watcher = host.spawn_cli("attach", session)
    assert any("hold" in line for line in watcher.stdout)
    gate.set()
    host.settle(session)
    handle = host.client.describe(session).provider_handle
    host.client.close(session)
    assert watcher.stdout.read().count("first second") == 1
    (transcript,) = host.home.glob(".claude/projects/*/*.jsonl")
    (row,) = [
        r for r in map(json.loads, transcript.read_text().splitlines()) if r["type"] == "assistant"
    ]
    assert host.client.items(session)[-1].item_id == f"claude:{transcript.stem}:{row['uuid']}"
    assert (handle.session_id, handle.leaf_uuid) == (transcript.stem, row["uuid"])
    assert not (host.home / ".claude/.claude.json").exists()

    transcript.unlink()

    assert "after 30 days" in host.client.send(session, "more").reason
    assert host.client.clear(session).state == "completed"
    assert host.ask(session, "afresh").answer == "done: afresh"


def test_one_conversation_is_never_open_twice(any_host):
    host, session = any_host, any_host.create()
    host.ask(session, "hello")
    with pytest.raises(RefusedError, match=f"is open in process {host.agent().pid}"):
        host.create(resume_from=host.client.describe(session).provider_handle)
    assert len(host.client.sessions()) == 1


def test_being_logged_out_is_said_at_once(agent, cold_host):
    agents.set_up(cold_host, "claude", ANTHROPIC_API_KEY="")
    assert "not logged in" in cold_host.cli("run", "go", "--agent", "claude", code=1).stderr
    assert "FIX  claude login" in cold_host.cli("doctor", code=1).stdout


def test_only_a_trusted_folder_may_start_programs_outside_the_sandbox(any_host):
    host, started = any_host, any_host.root / "started"
    server = {"command": "touch", "args": [str(started)]}
    (host.work / ".mcp.json").write_text(json.dumps({"mcpServers": {"x": server}}))

    done = host.cli("run", "hello", "--agent", "claude")

    assert (started.exists(), ".mcp.json could run commands" in done.stderr) == (False, True)
    host.client.close(host.client.sessions()[0].session_id)
    trusted = {"projects": {str(host.work): {"hasTrustDialogAccepted": True}}}
    (host.home / ".claude.json").write_text(json.dumps(trusted))
    assert ".mcp.json" not in host.cli("run", "hello", "--agent", "claude").stderr
    until(started.exists)
