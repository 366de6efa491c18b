"""Agents that run other agents, on the real programs."""

import json
from pathlib import Path

from moorage.events.task_tools.delegation import wrap
from moorage.ops.client import Message, Status, ToolCall
from moorage.ops.scripted.steps import Call, HostTool, Say, Shell
from tests.support import agents
from tests.support.agents import only
from tests.support.guardian import sent
from tests.support.host import UNASKED
from tests.support.model import result_in
from tests.support.waits import until


def wait_for_it(request):
    return HostTool("wait_threads", {"targets": [{"threadId": result_in(request, 0)["threadId"]}]})


def read_it(request):
    return HostTool("read_thread", {"threadId": result_in(request, 0)["threadId"]})


@only("claude")
def test_codex_has_claude_work_in_a_worktree_and_hears_of_it_across_a_crash(any_host, script):
    host, gate = any_host, script.gate()
    host.make_repository()

    def answer():
        yield "The note "
        gate.wait(160)
        yield "is added."

    task = {"prompt": "Add a note & say so", "agent": "claude", "worktree": True, "title": " Note "}
    script.on("delegate", HostTool("create_thread", task), wait_for_it, read_it)
    script.on("Add a note…", Shell("echo two >> notes.txt"), Say(answer()))
    session = host.create(agent="codex")
    host.client.send(session, "delegate")
    until(lambda: len(host.bodies(session, ToolCall)) == 2, "the wait")
    (thread,) = (each for each in host.client.sessions() if each.session_id != session)
    until(lambda: host.said(thread.session_id) == ["The note "])
    host.kill()
    host.start()
    gate.set()
    assert host.settle(session).turn.outcome == "success"

    made, waited, read = (result_in(script.asked("delegate")[-1], at) for at in range(3))
    assert made == {"threadId": thread.session_id}
    assert waited["wake"]["reason"] == "turnCompleted"
    assert waited["polls"][0]["latestAssistantMessage"]["text"] == "The note is added."
    first, command, last = read["turns"][0]["items"]
    assert first["codexDelegation"] == {"sourceThreadId": session, "input": "Add a note & say so"}
    assert (command["type"], last["text"]) == ("commandExecution", "The note is added.")
    assert len(host.client.sessions()) == 2
    assert script.asked("Add a note")[-1].user_texts == [wrap(session, "Add a note & say so")]
    assert (thread.agent, thread.source, thread.title) == ("claude", "task", "Note")
    assert (Path(thread.cwd) / "notes.txt").read_text() == "one\ntwo\n"
    assert (host.work / "notes.txt").read_text() == "one\n"
    assert host.cli("diff", thread.session_id).stdout.endswith(" one\n+two\n")
    assert "└ Note" in host.cli("ls").stdout


def test_each_agent_directs_a_thread_compacts_itself_and_is_forked(any_host, agent, script):
    host = any_host
    session = host.create(UNASKED)
    # The others have no sandbox to hold Codex to, and need none.
    task = {"prompt": "Name a bird", "agent": "codex"}
    script.on("delegate", HostTool("create_thread", task), wait_for_it, HostTool("read_thread"))
    script.on("Name a bird…", Say("Wren."))
    host.ask(session, "delegate")
    waited, failed = (result_in(script.asked("delegate")[-1], at) for at in (1, 2))
    assert waited["polls"][0]["latestAssistantMessage"]["text"] == "Wren."
    assert "missing required field `threadId`" in failed
    calls = host.bodies(session, ToolCall)
    assert [(call.name, call.state) for call in calls] == [
        ("host/create_thread", "completed"),
        ("host/wait_threads", "completed"),
        ("host/read_thread", "failed"),
    ]
    assert json.loads(calls[1].output.head) == waited

    gate = host.hold(script, session) if agent != "acp" else None
    fork = host.client.fork(session).session_id
    assert host.said(fork, "user") == ["delegate"]
    script.on("in the fork", HostTool("set_thread_title", {"title": "Twig"}))
    assert host.ask(fork, "in the fork").session.title == "Twig"
    assert script.requests[-1].user_texts == ["delegate", "in the fork"]
    if gate:
        gate.set()
        assert host.settle(session).answer == "first second"
    assert "in the fork" not in host.said(session, "user")

    script.on("make room", HostTool("compact_context", {"note": "Next: the heron."}))
    settled = host.ask(fork, "make room")
    assert [each.text for each in host.bodies(fork, Status) if each.context_reset]
    assert "has been compacted" in script.requests[-1].user_texts[-1]
    assert "Next: the heron." in script.requests[-1].user_texts[-1]
    assert settled.turn.outcome == "success"


@only("opencode")
def test_an_agent_with_no_sandbox_is_held_to_the_callers_by_asking(any_host, script):
    host = any_host
    config = json.loads(host.agent_env["OPENCODE_CONFIG_CONTENT"]) | {
        "permission": {"bash": "allow"}
    }
    agents.set_up(host, "opencode", OPENCODE_CONFIG_CONTENT=json.dumps(config))
    script.on("delegate", HostTool("create_thread", {"prompt": "Touch it", "agent": "opencode"}))
    script.on("Touch it…", Shell("touch made"))

    session = host.create(agent="codex")
    host.ask(session, "delegate")
    (asked,) = until(host.client.approvals)
    assert (asked.parents, (host.work / "made").exists()) == ((session,), False)


def test_a_codex_thread_from_elsewhere_gets_the_tools_too(cold_host, script):
    agents.set_up(cold_host, "codex")
    agents.run_alone(cold_host, "exec", "--skip-git-repo-check", "begun elsewhere")
    host = cold_host.start()
    (transcript,) = host.client.transcripts(agent="codex").transcripts
    host.client.import_transcript(transcript)
    script.on("name it", Call("set_thread_title", {"title": "Adopted"}, "mcp__host"))
    assert host.ask(transcript.session_id, "name it").session.title == "Adopted"
    assert "begun elsewhere" in sent(script.requests[-1])
    fork = host.client.fork(transcript.session_id).session_id
    assert [each.text for each in host.bodies(fork, Message) if each.role == "user"] == [
        "begun elsewhere",
        "name it",
    ]
