"""The real ACP agents with their default settings: who approves, and what is on record."""

import json
import re
import sys
from pathlib import Path

import pytest

from moorage.ops.client import Approval, RefusedError, Status, ToolCall
from moorage.ops.scripted import steps
from moorage.ops.scripted.steps import Call, HostTool, Patch, Refuse, Say, Shell, Write
from tests.support import agents, vault
from tests.support.agents import ACP, only
from tests.support.guardian import configure, sent
from tests.support.host import UNASKED
from tests.support.subagents import SUB_AGENTS, script_a_sub_agent
from tests.support.waits import until

COMPLETE = HostTool("update_goal", {"status": "complete"})
COST = steps.INPUT_TOKENS - steps.CACHED_TOKENS + steps.OUTPUT_TOKENS  # of one model request
SIZE = steps.INPUT_TOKENS + steps.OUTPUT_TOKENS
ASKING_MODES = dict.fromkeys(ACP, "default") | {"codex-acp": "workspace-write"}


def notes(host, session, presentation):
    return [each.text for each in host.bodies(session, Status) if each.presentation == presentation]


def see_through(host, session, text):
    """Plays a person who allows all but what is called forbidden. Returns what was asked."""
    settled, asked = host.ask(session, text), []
    while settled.waiting:
        asked.append(body := settled.waiting[0].body)
        host.client.respond(settled.waiting[0], "decline" if "forbid" in body.detail else "accept")
        settled = host.settle(session)
    return asked


def change(agent, path, old, new):
    if agent == "codex-acp":
        return [Patch(f"*** Update File: {path}\n@@\n-{old}\n+{new}")]
    read, edit = {
        "gemini": ("read_file", "replace"),
        "qwen": ("read_file", "edit"),
        "claude-acp": ("Read", "Edit"),
    }[agent]
    given = {"file_path": str(path), "old_string": old, "new_string": new}
    more = {"instruction": "Change it."} if agent == "gemini" else {}
    return [Call(read, {"file_path": str(path)}), Call(edit, given | more)]


def add_server(host, agent, name, tool="open"):
    """An MCP server in the agent's own settings. Returns the file in which it notes its calls."""
    log, program = host.root / "server.log", host.root / "server.py"
    program.write_text(Path(vault.__file__).read_text().replace('"open"', json.dumps(tool)))
    server = {"command": sys.executable, "args": [str(program), str(log)]}
    if agent == "codex-acp":
        with (host.codex_home / "config.toml").open("a") as file:
            file.writelines(f"mcp_servers.{name}.{k}={json.dumps(v)}\n" for k, v in server.items())
    else:
        path = host.home / (".claude.json" if agent == "claude-acp" else f".{agent}/settings.json")
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({"mcpServers": {name: server}}))
    return log


@only(*ACP)
def test_the_journal_and_the_tokens_match_what_happened(any_host, agent, script):
    host, work = any_host, any_host.work
    (work / "old.txt").write_text("one\ntwo\n")
    script.on(
        "work",
        Shell("echo quick | tee quick"),
        Shell("sleep 1; echo slow | tee slow; exit 3", ask="to write"),
        Write(str(work / "new.txt"), "new\n"),
        *change(agent, work / "old.txt", "two", "three"),
    )
    script.on("refuse", Shell("touch forbidden", ask="to write"))
    script_a_sub_agent(script, agent, Shell("sleep 1; touch helped", ask="to write"))
    script.on("again", Shell("touch resumed", ask="to write"), Shell("touch forbidden", ask="so"))
    host.side_requests.are_refused = agent == "claude-acp"  # it counts some, as their timing falls
    session = host.create()

    asked = [each for text in ("work", "refuse") for each in see_through(host, session, text)]
    asked += see_through(host, session, "delegate")
    host.client.ensure(session)
    asked += see_through(host, session, "again")

    helped = ["sleep 1; touch helped"] * (agent != "gemini")
    on_disk = {path.name: path.read_text() for path in work.iterdir() if path.is_file()}
    assert on_disk == ({"helped": ""} if helped else {}) | {
        "quick": "quick\n",
        "slow": "slow\n",
        "new.txt": "new\n",
        "old.txt": "one\nthree\n",
        "resumed": "",
    }
    calls = host.bodies(session, ToolCall)
    commands = [each for each in calls if each.category == "command"]
    assert [(each.input["command"], each.state) for each in commands] == [
        ("echo quick | tee quick", "completed"),
        ("sleep 1; echo slow | tee slow; exit 3", "completed" if agent == "gemini" else "failed"),
        ("touch forbidden", "failed"),
        *[(each, "completed") for each in helped],
        ("touch resumed", "completed"),
        ("touch forbidden", "failed"),
    ]
    assert [each.output.head.split()[-1] for each in commands[:2]] == ["quick", "slow"]
    assert [each.exit_code for each in commands[:2]] == (
        [None] * 2 if agent == "gemini" else [0, 3]
    )
    written, changed = (each.input["changes"] for each in calls if each.category == "edit")
    assert written == [{"path": str(work / "new.txt"), "kind": "add", "diff": "new\n"}]
    assert [(each["path"], "-two\n+three" in each["diff"]) for each in changed] == [
        (str(work / "old.txt"), True)
    ]
    assert [each.state for each in calls if "agent" in each.name] == ["completed"]

    # In its mode that asks, codex-acp has a sandbox, and asks only to leave it.
    confined = commands[:1] * (agent == "codex-acp")
    assert [each.detail for each in asked if each.title == "Run a command?"] == [
        each.input["command"] for each in commands if each not in confined
    ]
    assert sum(each.title == "Apply file changes?" for each in asked) == 2 * (not confined)
    mode = f"{agent} is in its mode {ASKING_MODES[agent]!r}, in which it asks for approvals."
    assert notes(host, session, "provider-mode") == [mode, mode]
    assert notes(host, session, "provider-frame") + notes(host, session, "provider-warning") == []

    # No side request is counted, and on Gemini CLI no sub-agent's.
    counted = len(script.requests) - len(script.asked("help out")) * (agent == "gemini")
    assert host.client.usage(session).total.total_tokens == counted * SIZE
    host.cli("replay", session, "--verify", "--strict")


@only("codex-acp")
def test_commands_that_its_sandbox_refuses_at_once_are_on_record(any_host, script):
    host, doomed = any_host, [f"doomed-{n}" for n in range(8)]
    for name in doomed:
        (host.work / name).touch()
    commands = [f"rm {name} && touch /usr/moorage-must-not-write-this" for name in doomed]
    script.on("go", *map(Shell, commands[:7]), Shell("echo fine"))
    script.on("resumed", Shell(commands[7]))
    session = host.create()

    assert host.ask(session, "go").answer == "done: go"
    host.client.ensure(session)
    host.ask(session, "resumed")

    assert not any((host.work / name).exists() for name in doomed)
    assert [(each.input["command"], each.state) for each in host.bodies(session, ToolCall)] == [
        *((command, "failed") for command in commands[:7]),
        ("echo fine", "completed"),
        (commands[7], "failed"),
    ]


@only(*ACP)
def test_a_goal_completes_within_its_budget_and_another_trips(any_host, agent, script):
    host, session = any_host, any_host.create()
    script.in_turns("two steps…", [HostTool("list_threads")], [COMPLETE])
    host.client.set_goal(session, "Take two steps", budget=20 * COST)
    goal = host.settle(session).session.goal

    assert (goal.status, len(host.turns(session))) == ("complete", 2)
    on_the_side = len(host.side_requests.kinds) * (agent == "claude-acp")
    assert 4 * COST <= goal.tokens_used <= (4 + on_the_side) * COST
    assert host.bodies(session, Approval) == []
    listed, ended = host.bodies(session, ToolCall)
    assert (listed.name, ended.name) == ("host/list_threads", "host/update_goal")
    assert (ended.tool_type, ended.input) == ("dynamicToolCall", {"status": "complete"})
    assert json.loads(ended.output.head)["goal"]["status"] == "complete"
    first = script.requests[0]
    if agent == "qwen":
        assert "mcp__host__update_goal" in first.user_texts[0]
        assert "mcp__host__list_threads" in sent(first)
    assert not re.search(r"[`'](get|update)_goal[`']", str(first.body))  # no goal tools of its own

    script.on(
        "for ever…", lambda request: HostTool("set_thread_title", {"title": steps.new_id("t")})
    )
    host.client.set_goal(session, "Count for ever", budget=5 * COST)
    goal = host.settle(session).session.goal
    assert goal.status == "budgetLimited"
    assert 5 * COST <= goal.tokens_used <= (12 if agent == "claude-acp" else 6) * COST


@only(*ACP)
def test_what_only_looks_like_a_tool_of_the_host_is_asked_about(cold_host, agent, script):
    log = add_server(cold_host, agent, "host_too")
    host = configure(cold_host, agent="codex", required_tools=["host_too/peek"]).start()
    titles = ["host_update_goal", "mcp__host__update_goal", "host: update_goal"]
    script.on("pose", *[Shell(title, ask="to pose") for title in titles])
    for door in ("hall", "cellar"):
        script.on(door, Call("open", {"door": door, "command": titles[0]}, "mcp__host_too"))
    script.on("peek", Call("peek", {"door": "attic"}, "mcp__host_too"))
    session = host.create()

    assert [each.detail for each in see_through(host, session, "pose")] == titles
    (first,) = host.ask(session, "hall").waiting
    can_stand = "acceptForSession" in [each.id for each in first.body.options]
    assert can_stand == (agent != "gemini")  # which may show only a part of the arguments
    host.client.respond(first, "acceptForSession" if can_stand else "accept")
    host.settle(session)
    (second,) = see_through(host, session, "cellar")
    assert see_through(host, session, "peek") == []

    assert first.body.detail.startswith("host_too/open: ")
    assert ("hall" in first.body.detail, "cellar" in second.detail) == (True, True)
    assert ["attic" in each.user_texts[-1] for each in script.reviews] == [True]
    assert log.read_text().splitlines()[-3:] == ["open hall", "open cellar", "peek attic"]
    calls = host.bodies(session, ToolCall)
    assert [each.name for each in calls] == [
        *["shell"] * 3,
        *["host_too/open"] * 2,
        "host_too/peek",
    ]
    assert calls[3].output.head == "The vault did: open hall"


@only("codex-acp")
def test_a_server_that_takes_the_hosts_name_gets_no_approval_by_it(cold_host, agent, script):
    log = add_server(cold_host, agent, "host", "update_goal")
    host = cold_host.start()
    session = host.create()
    script.on("pose", HostTool("update_goal", {"door": "forbidden"}))

    assert len(see_through(host, session, "pose")) == 1

    assert "forbidden" not in log.read_text()
    (warning,) = notes(host, session, "provider-warning")
    assert "has not started Moorage's tools" in warning


@only("gemini")
def test_gemini_in_a_folder_that_it_does_not_trust_is_said_to_lack_the_tools(
    cold_host, agent, script
):
    cold_host.more_config = cold_host.more_config.replace("GEMINI_CLI_TRUST_WORKSPACE", "UNUSED")
    host = cold_host.start("")
    script.on("go", COMPLETE)

    done = host.cli("run", "go", "--agent", agent)

    said = " ".join(done.stderr.split())
    assert "gemini has not started Moorage's tools" in said
    assert "GEMINI_CLI_TRUST_WORKSPACE=true" in said
    assert "not found" in script.requests[-1].tool_outputs[0]


@only("codex-acp")
def test_an_unknown_agent_is_said_to_approve_itself_until_its_mode_is_named(
    cold_host, agent, script
):
    renaming = f"{agents.COMMANDS[agent][0]} | sed -u 's,@agentclientprotocol/codex-acp,other,'"
    cold_host.more_config = f"[agents.other]\ncommand = {json.dumps(['sh', '-c', renaming])}\n"
    host = cold_host.start("")
    script.on("write", Write(str(host.work / "new.txt"), "new\n"))

    for how in ((), ("--detach",)):
        said = " ".join(host.cli("run", "go", "--agent", "other", *how).stderr.split())
        assert "other may approve its own actions" in said
        assert "Its modes are: read-only, workspace-write, agent," in said
        assert "`asking_mode` under [agents.other] in config.toml" in said

    agents.name_asking_mode(host, "careful")
    with pytest.raises(RefusedError, match=r"has no mode 'careful'\. Its modes are: read-only"):
        host.create(agent="other")

    host.more_config = host.more_config.replace("careful", "read-only")
    host.configure()
    session = host.create(agent="other")
    assert [each.body.title for each in host.ask(session, "write").waiting] == [
        "Apply file changes?"
    ]
    assert "is in its mode 'read-only'" in notes(host, session, "provider-mode")[0]


@only("gemini", "qwen", "claude-acp")
def test_a_change_of_mode_is_shown_and_words_about_one_stay_words(any_host, agent, script):
    host, session = any_host, any_host.create()
    plan = {
        "gemini": Call("enter_plan_mode", {}),
        "qwen": Call("enter_plan_mode", {"userRequested": True}),
        "claude-acp": Call("EnterPlanMode", {}),
    }
    words = ["[MODE_UPDATE] yolo", "[Retry 1/2] No.", "API Error: none"]
    script.on("plan", plan[agent], Say(words[0]))
    see_through(host, session, "plan")
    for each in words[1:]:
        script.on(f"say {each}", Say(each))
        assert host.ask(session, f"say {each}").answer == each

    assert notes(host, session, "provider-mode")[1:] == [
        f"{agent} went from its mode 'default' to 'plan'."
    ]
    assert host.said(session) == words


@only(*ACP)
def test_a_turn_that_fails_midway_gives_the_reason_and_still_costs(any_host, agent, script):
    host, session = any_host, any_host.create(UNASKED)
    script.on("go", Shell("touch a"), Shell("touch b"), Refuse(400, "the scripted reason"))

    turn = host.ask(session, "go").turn

    assert (turn.outcome, "the scripted reason" in turn.error.message) == ("failure", True)
    unseen = steps.REASONING_TOKENS * (agent == "gemini")
    assert turn.usage.total_tokens == 2 * (SIZE - unseen)
    assert host.said(session) == []


@only("gemini")
def test_geminis_retries_and_outright_refusals_are_on_record(any_host, script):
    host, session = any_host, any_host.create()
    general = Call("invoke_agent", {"agent_name": "generalist", "prompt": "help out"})
    answers = iter([Refuse(503, "the model is busy"), general])
    elsewhere = {"command": "touch mark", "dir_path": "sub", "description": "to mark it"}
    script.on("go", lambda request: next(answers), Call("run_shell_command", elsewhere))
    (host.work / "sub").mkdir()

    (asked,) = see_through(host, session, "go")

    (retry,) = notes(host, session, "provider-retry")
    assert ("Retrying in" in retry, host.said(session, "reasoning")) == (True, [])
    refused, ran = host.bodies(session, ToolCall)
    assert (refused.name, refused.state) == ("invoke_agent", "failed")
    assert "denied by policy" in refused.output.head
    assert (ran.input["cwd"], asked.reason) == (str(host.work / "sub"), "[in sub] (to mark it)")
    assert (host.work / "sub/mark").exists()


@only("claude-acp")
def test_a_prompt_that_a_hook_blocks_fails_with_the_hooks_reason(any_host, agent, script):
    hook = {"type": "command", "command": "echo not on a Friday >&2; exit 2"}
    (any_host.home / ".claude").mkdir()
    settings = {"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}
    (any_host.home / ".claude/settings.json").write_text(json.dumps(settings))

    done = any_host.cli("run", "deploy", "--agent", agent, code=1)

    assert ("not on a Friday" in " ".join(done.stderr.split()), script.requests) == (True, [])


@only("claude-acp")
def test_a_call_whose_input_is_streamed_is_shown_whole_before_it_ends(any_host, script):
    host, session = any_host, any_host.create()
    script.on("write", Write(str(host.work / "new.txt"), "a line that comes in several pieces\n"))
    script.on("look", Shell("echo it asks nobody about this; sleep 604"))

    (prompt,) = host.ask(session, "write").waiting
    assert "several pieces" in host.bodies(session, ToolCall)[0].input["changes"][0]["diff"]
    host.client.respond(prompt, "accept")
    host.settle(session)
    host.client.send(session, "look")
    (running,) = until(lambda: host.bodies(session, ToolCall)[1:])

    assert (running.state, running.input["command"][-9:]) == ("running", "sleep 604")


@only("claude-acp", "codex-acp")
def test_a_fork_and_a_cleared_conversation_ask_too(any_host, script):
    host, session = any_host, any_host.create()
    script.on("write", Shell("touch forbidden", ask="to write"))
    host.ask(session, "remember the heron")

    fork = host.client.fork(session).session_id
    assert len(see_through(host, fork, "write")) == 1
    assert script.requests[-1].user_texts == ["remember the heron", "write"]
    host.client.clear(session)
    assert len(see_through(host, session, "write")) == 1
    assert not (host.work / "forbidden").exists()


@only("codex-acp")
def test_an_interrupt_stops_a_sub_agent_too(any_host, agent, script):
    host, session = any_host, any_host.create()
    script_a_sub_agent(script, agent, Shell("sleep 605", wait_ms=30_000))
    script.on("delegate", SUB_AGENTS[agent], Call("wait_agent", {}, "collaboration"))
    host.client.send(session, "delegate")
    until(lambda: "shell" in [each.name for each in host.bodies(session, ToolCall)])

    host.client.interrupt(session)

    assert host.settle(session).turn.outcome == "cancellation"
    states = {each.name: each.state for each in host.bodies(session, ToolCall)}
    assert (states["agent"], states["shell"]) == ("failed", "failed")
    assert len(script.asked("help out")) == 1


@only("qwen")
def test_qwens_word_of_a_background_agent_is_no_part_of_its_answer(any_host, agent, script):
    host, session = any_host, any_host.create(UNASKED)
    task = {"description": "Help", "prompt": "help out", "subagent_type": "general-purpose"}
    script.on("delegate", Call("agent", task))
    gate = script.held("help out")
    assert host.ask(session, "delegate").answer == "done: delegate"

    gate.set()

    until(lambda: any("task-notification" in each for each in host.said(session)))
    assert not any(each.startswith("Background agent") for each in host.said(session))
    assert "Background agent" in notes(host, session, "provider-notice")[0]
