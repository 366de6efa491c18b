"""The tools that change something, called by the real Codex and by the official MCP client."""

import asyncio
import json

import mcp
import pytest
from msgspec.structs import replace

from moorage.events.task_tools import tools
from moorage.ops.client import Message, Sandbox, Settings, SettingsPatch
from moorage.ops.scripted.steps import HostTool, Say, Shell
from tests.support.guardian import GUARDED
from tests.support.host import MOORAGE, READ_ONLY, UNASKED, UNSANDBOXED
from tests.support.model import result_in
from tests.support.waits import PATIENCE_S, until


@pytest.fixture
def calls(cold_host, script):
    """Has a session make those calls in one turn, and gives their results."""

    def calls(session, *made):
        prompt = f"calls {len(script.requests)}"
        script.on(prompt, *made)
        cold_host.client.send(session, prompt)
        cold_host.client.wait(session, timeout_seconds=40, until_asked=False)
        return [result_in(script.asked(prompt)[-1], at) for at in range(len(made))]

    return calls


def create(prompt="help", **more):
    return HostTool("create_thread", {"prompt": prompt} | more)


def send(thread, prompt="more", **more):
    return HostTool("send_message_to_thread", {"threadId": thread, "prompt": prompt} | more)


def archive(thread, archived=True):
    return HostTool("set_thread_archived", {"threadId": thread, "archived": archived})


def test_a_thread_inherits_settings_as_last_changed_and_outlives_the_callers_turn(
    host, script, calls
):
    session = host.create(Settings(instructions="Be brief.", launch_context="Only for the first"))
    sandbox = Sandbox(writable_roots=(str(host.home),), exclude_slash_tmp=True)
    host.client.configure(session, SettingsPatch(sandbox=sandbox))
    first, second = host.client.options(session).models[:2]
    host.client.set_option(session, "model", first.id)
    host.client.set_option(session, "effort", first.efforts[0].value)
    gate = script.held("help…")

    made, refused = calls(session, create(), create(model="no-such-model"))
    assert "does not offer the model" in refused
    own, thread = (host.client.describe(each) for each in (session, made["threadId"]))
    assert (thread.source, thread.parent_session_id, thread.preview) == ("task", session, "help")
    assert thread.settings == replace(own.settings, launch_context=None)
    assert (thread.cwd, thread.account_home, thread.goal) == (own.cwd, own.account_home, None)
    assert host.client.options(thread.session_id).current == host.client.options(session).current
    until(lambda: host.said(thread.session_id) == ["first "])
    assert len(script.asked("help")[0].user_texts) == 1

    assert calls(session, send(thread.session_id.upper(), "steer")) == [made]
    gate.set()
    host.settle(thread.session_id)
    assert len(script.asked("steer")) == 1
    assert len(host.turns(thread.session_id)) == 1

    host.client.close(thread.session_id)
    calls(session, send(thread.session_id, "wake up", model=second.id))
    host.settle(thread.session_id)
    assert script.asked("wake up")[0].body["model"] == second.id
    prompts = [each for each in host.bodies(thread.session_id, Message) if each.role == "user"]
    assert [(each.origin, each.delegation.tool) for each in prompts] == [
        ("task", "create_thread"),
        *[("task", "send_message_to_thread")] * 2,
    ]


def test_a_session_forks_titles_and_archives_threads_but_not_its_own_line(host, script, calls):
    session = host.create()
    host.ask(session, "remember this")
    titled, forked = calls(
        session, HostTool("set_thread_title", {"title": " Mine "}), HostTool("fork_thread")
    )
    fork = host.client.describe(forked["threadId"])
    assert titled == {"threadId": session, "title": "Mine"}
    assert (forked["sourceThreadId"], fork.parent_session_id, fork.source) == (
        *[session] * 2,
        "task",
    )
    assert host.said(fork.session_id, "user") == ["remember this"]
    assert (fork.status.type, len(host.turns(fork.session_id))) == ("idle", 1)
    assert host.client.describe(session).title == "Mine"

    refused = calls(fork.session_id, archive(session), archive(fork.session_id.upper()))
    assert script.requests[-1].user_texts[:-1] == ["remember this"]
    assert all("cannot archive" in each for each in refused)
    own = fork.session_id
    *done, failed, listed = calls(
        session, archive(own), archive(own), send(own), HostTool("list_archived_threads")
    )
    assert done == [{"threadId": own, "archived": True}] * 2
    assert "archived" in failed
    assert [each["id"] for each in listed["threads"]] == [own]
    calls(session, archive(own, False), archive(own, False))
    assert len(host.client.sessions()) == 2


def test_delegation_gains_no_privilege(host, calls):
    caller = host.create(READ_ONLY)
    wider = [
        host.create(each)
        for each in (UNSANDBOXED, replace(GUARDED, sandbox=READ_ONLY.sandbox), READ_ONLY)
    ]
    sent, guarded, alike, forked = calls(
        caller, *map(send, wider), HostTool("fork_thread", {"threadId": wider[0]})
    )
    assert sent == forked == "That thread's sandbox is wider than yours."
    assert guarded == "That thread's approval settings are wider than yours."
    assert alike == {"threadId": wider[2]}
    assert [len(host.said(each, "user")) for each in wider] == [0, 0, 1]


def test_another_writable_folder_is_a_wider_sandbox_but_for_ones_own_threads(host, script, calls):
    host.make_repository()
    for folder in (host.root / "other", host.work / "below", host.work / "swapped"):
        folder.mkdir()
    caller = host.create()
    other, reader, below, swapped = (
        host.client.create(cwd, settings=settings).session_id
        for cwd, settings in (
            (host.root / "other", None),
            (host.root / "other", READ_ONLY),
            (host.work / "below", None),
            (host.work / "swapped", None),
        )
    )
    (host.work / "swapped").rmdir()
    (host.work / "swapped").symlink_to(host.root / "other")
    fork = HostTool("fork_thread", {"threadId": other})

    *refused, read, inside, made = calls(
        caller, send(other), fork, send(swapped), send(reader), send(below), create(worktree=True)
    )

    wider = "That thread's sandbox is wider than yours: it writes in another folder."
    assert refused == [wider] * 3
    assert (read, inside) == ({"threadId": reader}, {"threadId": below})
    thread = made["threadId"]
    host.settle(thread)
    assert calls(caller, send(thread)) == [made]
    host.settle(thread)
    assert calls(thread, send(caller)) == [wider]
    assert host.said(other, "user") == []


def test_an_ephemeral_session_creates_no_thread_and_its_fork_is_ephemeral(host, calls):
    refused, forked = calls(
        host.create(Settings(ephemeral=True)), create(), HostTool("fork_thread")
    )
    assert "ephemeral" in refused
    assert host.client.describe(forked["threadId"]).settings.ephemeral


def test_each_bound_is_named_when_a_call_meets_it(cold_host, script, calls):
    bounds = ("max_prompt_bytes", 1000), ("max_thread_depth", 1), ("max_running_threads", 1)
    lines = [f"{name} = {value}" for name, value in (*bounds, ("thread_messages_per_minute", 2))]
    host = cold_host.start("\n".join(lines))
    session, gate = host.create(), script.gate()

    def held():
        yield "first "
        gate.wait(160)

    script.on("xxx…", create(), Say(held()))
    too_long, made, too_many = calls(session, create("&" * 1000), create("x" * 1000), create())
    thread = made["threadId"]
    until(lambda: host.said(thread) == ["first "])
    too_deep = result_in(script.asked("xxx")[-1])
    _, too_fast = calls(session, send(thread), send(thread))
    names = ["max_prompt_bytes", "max_thread_depth", "max_running_threads", "messages_per_minute"]
    for name, failure in zip(names, (too_long, too_deep, too_many, too_fast), strict=True):
        assert name in failure
    assert (len(host.client.sessions()), len(host.said(thread, "user"))) == (2, 2)


def test_a_grandchilds_approval_names_its_parents_and_an_interrupt_reaches_it(host, script, calls):
    script.on("go deeper…", create("do the work"))
    script.on("do the work…", Shell("touch made", "to write"))
    session = host.create()
    (made,) = calls(session, create("go deeper"))
    (asked,) = until(host.client.approvals)
    assert asked.parents == (session, made["threadId"])
    assert f"{session[:8]} › {made['threadId'][:8]} › " in host.cli("approvals").stdout
    assert host.settle(session).waiting == (asked,)

    host.cli("interrupt", session, "--descendants")
    stopped = host.client.wait(asked.session_id, until_asked=False, timeout_seconds=PATIENCE_S)
    assert stopped.turn.outcome == "cancellation"


def test_the_official_mcp_client_drives_the_task_tools(host, script):
    script.on("Name a bird…", Say("Wren."))
    unreachable = host.create(replace(UNASKED, sandbox=UNSANDBOXED.sandbox))
    host.make_repository()
    persons = host.create(worktree=True)
    server = mcp.StdioServerParameters(command=MOORAGE, args=["mcp"], env=host.env, cwd=host.work)

    async def drive():
        async with mcp.Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                (block,) = result.content
                return block.text if result.is_error else json.loads(block.text)

            assert [tool.name for tool in (await client.list_tools()).tools] == [*tools.TASK_TOOLS]
            made = await call("create_thread", prompt="Name a bird")
            waited = await call("wait_threads", targets=[made])
            assert waited["polls"][0]["latestAssistantMessage"]["text"] == "Wren."
            assert (await call("read_thread", **made))["turns"][0]["status"] == "completed"
            assert "Give `threadId`" in await call("fork_thread")
            assert "no tool" in await call("get_goal")
            refused = await call("send_message_to_thread", threadId=unreachable, prompt="x")
            assert "wider" in refused
            apart = await call("create_thread", prompt="Name a bird", worktree=True)
            assert await call("send_message_to_thread", prompt="x", **apart) == apart
            assert "another folder" in await call("fork_thread", threadId=persons)
            return made["threadId"]

    thread = host.client.describe(asyncio.run(drive()))
    assert (thread.cwd, thread.source, thread.parent_session_id) == (str(host.work), "task", None)
