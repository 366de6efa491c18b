"""What is peculiar to the real OpenCode, as a server and over ACP."""

import json
import signal
import subprocess

import psutil

from moorage.ops.client import ToolCall
from moorage.ops.scripted.steps import Call, Refuse, Say, Shell, Write
from tests.support import agents
from tests.support.host import fetch
from tests.support.waits import PATIENCE_S, until


@agents.only("opencode", "acp")
def test_its_server_has_a_password_and_its_file_tools_are_denied_the_data(any_host, agent, script):
    host, session = any_host, any_host.create()
    script.on("pry", Call("read", {"filePath": str(host.data / "token")}), Shell("env"))
    (address,) = [c.laddr for c in host.agent().net_connections() if c.status == psutil.CONN_LISTEN]
    assert (address.ip, fetch(f"http://127.0.0.1:{address.port}/session")[0]) == ("127.0.0.1", 401)

    host.client.respond(host.ask(session, "pry").waiting[0], "accept")
    host.settle(session)

    read, listed = host.bodies(session, ToolCall)
    assert (read.state, read.category) == ("failed", "read")
    assert "OPENCODE_SERVER_PASSWORD=[REDACTED]" in listed.output.head
    assert host.endpoint["token"] not in json.dumps(script.requests[-1].body)
    offered = [tool["function"]["name"] for tool in script.requests[0].body["tools"]]
    assert ("task" in offered) == (agent == "opencode")
    assert agent == "acp" or address.port != 4096


@agents.only("opencode")
def test_a_denial_spares_other_approvals_and_the_users_rules_hold(agent, cold_host, script):
    host, rules = cold_host, {"bash": {"rm *": "deny", "mkdir *": "allow"}}
    config = agents.opencode_config(host.model_url, permission=rules)
    agents.set_up(host, "opencode", OPENCODE_CONFIG_CONTENT=config)
    (host.work / "kept").touch()
    script.on("rules", [Shell("rm kept"), Shell("mkdir unasked")])
    script.on("both", [Shell("touch denied"), Shell("touch allowed")])
    task = {"description": "help", "prompt": "inner", "subagent_type": "general"}
    script.on("delegate", Call("task", task))
    script.on("inner", Shell("touch delegated"), Say("the helper's words"))
    script.on("fail", Refuse(401, "no"))
    session = host.start().create()
    assert host.ask(session, "rules").answer == "done: rules"

    host.client.send(session, "both")
    while len(waiting := host.settle(session).waiting) < 2:
        pass
    allowed, denied = sorted(waiting, key=lambda prompt: prompt.body.detail)
    host.client.respond(denied, "decline")
    host.client.activity(session)
    host.client.respond(allowed, "accept")
    assert host.settle(session).answer == "done: both"

    host.client.respond(host.ask(session, "delegate").waiting[0], "accept")
    assert host.settle(session).answer == "done: delegate"
    assert "the helper's words" not in host.said(session)
    assert {path.name for path in host.work.iterdir()} == {
        "kept",
        "unasked",
        "allowed",
        "delegated",
    }

    host.ask(session, "fail")
    frames = host.cli("replay", session, "--frames", "--all").stdout
    assert [each in frames for each in ("APIError", "BaseHTTP", "apiKey")] == [True, False, False]


@agents.only("acp")
def test_a_run_can_be_ended_before_the_model_has_said_anything(any_host, script):
    gate = script.gate()
    script.on("go", Say(str(gate.wait(4 * PATIENCE_S)) for _ in range(1)))
    run = any_host.spawn_cli("run", "go", "--agent", "acp", stderr=subprocess.PIPE)
    assert any("› go" in line for line in run.stderr)
    (session,) = any_host.client.sessions()
    assert (
        any_host.client.history(session.session_id).page.submissions[0].dispatch_state == "pending"
    )
    until(lambda: script.requests)

    run.send_signal(signal.SIGINT)

    assert run.wait(PATIENCE_S) == 130
    assert any_host.turns(session.session_id)[0].outcome == "cancellation"


@agents.only("acp")
def test_the_calls_that_a_denial_takes_along_do_not_block_later_approvals(any_host, script):
    host, session = any_host, any_host.create()
    (host.work / "old").write_text("precious")
    script.on("three", [Shell(f"touch {name}") for name in "abc"])
    script.on("next", Write(str(host.work / "old"), "new"))
    first = host.ask(session, "three").waiting[0]
    until(lambda: len(host.bodies(session, ToolCall)) == 3)
    host.client.respond(first, "decline")
    until(lambda: host.turns(session)[0].outcome)

    (prompt,) = host.ask(session, "next").waiting

    assert "replaces all 8 bytes" in prompt.body.reason
    host.client.respond(prompt, "accept")
    assert host.settle(session).answer == "done: next"
    assert [path.read_text() for path in host.work.iterdir()] == ["new"]
