"""What a person relies on when they walk away: waits, stops, budgets and retries."""

import json
import re

import pytest

from moorage.ops.client import Approval, Settings, Status, ToolCall
from moorage.ops.scripted import steps
from moorage.ops.scripted.steps import Call, Cut, HostTool, Refuse, Say, Shell, Write
from tests.support import agents
from tests.support.agents import only
from tests.support.host import UNASKED
from tests.support.model import result_in
from tests.support.subagents import spawn
from tests.support.waits import until

COMPLETE = HostTool("update_goal", {"status": "complete"})
COST = steps.INPUT_TOKENS - steps.CACHED_TOKENS + steps.OUTPUT_TOKENS  # of one model request


def has_ended(host, session):
    turns = host.turns(session)
    return turns and turns[0].outcome


@pytest.mark.parametrize("model", [None, "gpt-5.5"], ids=["default model", "older model"])
def test_wait_outlasts_a_sub_agent_of_codex_even_across_a_crash(host, script, model):
    older = Call("spawn_agent", {"message": "inner"}, "multi_agent_v1")
    script.on("go", older if model else spawn("codex", "inner"))
    gate, session = script.held("inner"), host.create()
    if model:
        host.client.set_option(session, "model", model)
    host.client.send(session, "go")
    until(lambda: has_ended(host, session) and script.asked("inner"))
    host.kill()
    host.start()
    host.cli("wait", session, "--timeout", "0.2", code=124)

    gate.set()

    assert host.settle(session).answer == "done: go"
    (shown,) = (each for each in host.bodies(session, ToolCall) if each.name == "subagent")
    assert (shown.state, shown.output.head) == ("completed", "first second")
    assert host.client.usage(session).total.output_tokens == 3 * steps.OUTPUT_TOKENS


@only("codex", "claude")
@pytest.mark.parametrize("in_turn", [False, True], ids=["after the turn", "during it"])
def test_an_interrupt_stops_sub_agents_and_their_commands(any_host, agent, script, in_turn):
    host, gate = any_host, script.gate()

    def answer():
        yield "first "
        gate.wait(160 * in_turn)

    script.on("go", spawn(agent, "inner"), Say(answer()))
    script.on("inner", Shell("touch begun; sleep 987", wait_ms=30_000), Shell("touch went-on"))
    session = host.create(UNASKED)
    host.client.send(session, "go")
    until((host.work / "begun").exists)
    until(lambda: in_turn or has_ended(host, session))

    assert host.cli("interrupt", session).stdout == "Interrupted, with its sub-agents.\n"

    assert host.settle(session).session.fence == 1
    until(lambda: not host.processes("sleep 987"))
    assert host.ask(session, "next").answer == "done: next"
    assert host.client.describe(session).fence == 1
    assert not (host.work / "went-on").exists()


def test_a_sub_agent_spends_the_goals_budget_and_stops_when_that_is_gone(host, script):
    script.on("Delegate it…", spawn("codex", "inner"))
    script.on("inner", *(Shell(f"sleep 0.2; echo {n}") for n in range(200)))
    session = host.create(UNASKED)

    host.client.set_goal(session, "Delegate it", budget=8 * COST)

    goal = host.settle(session).session.goal
    assert goal.status == "budgetLimited"
    assert 8 * COST <= goal.tokens_used <= 11 * COST
    assert len(script.requests) * COST - goal.tokens_used in (0, COST)  # one may be cut off


def test_an_agent_cannot_shed_its_budget_or_its_check_with_a_new_goal(host, script):
    again = HostTool("create_goal", {"objective": "Go on for ever", "token_budget": 10**9})
    script.on("Finish it…", COMPLETE, again)
    script.on("for ever…", lambda request: Shell(f"echo {len(script.requests)}"))
    session = host.create(UNASKED)

    host.client.set_goal(session, "Finish it", budget=6 * COST, check="true")

    goal = host.settle(session).session.goal
    assert (goal.objective, goal.status, goal.check) == ("Go on for ever", "budgetLimited", "true")
    assert goal.token_budget <= 5 * COST
    assert len(script.requests) <= 9
    script.on("once more", COMPLETE, again)
    host.ask(session, "once more")
    assert "budget that the user set is spent" in result_in(script.requests[-1])


def test_a_goal_is_no_longer_complete_once_later_work_breaks_its_check(host, script):
    script.in_turns("the flag…", [Shell("touch flag"), COMPLETE])
    script.on("harmless", Shell("touch other"))
    script.on("break it", Shell("rm flag"))
    session = host.create(UNASKED)
    check = "echo >> runs; test -e flag || { echo no flag; exit 3; }"
    host.client.set_goal(session, "Raise the flag", check=check)
    host.settle(session)
    host.ask(session, "only talk")
    assert (host.work / "runs").read_text() == "\n"
    assert host.ask(session, "harmless").session.goal.status == "complete"

    host.client.send(session, "break it")

    assert "its check exits 3. no flag" in host.cli("wait", session, code=1).stderr
    assert host.client.goal(session).status == "blocked"
    host.client.resume_goal(session)
    assert host.settle(session).session.goal.status == "complete"
    assert "no flag" in script.asked("the flag")[-1].user_texts[-1]


@only("codex", "claude", "opencode")
def test_a_goal_rides_out_server_errors_and_a_cut_stream(agent, cold_host, script):
    host = cold_host.start("retry_delay_seconds = 0.005")
    session = host.create(UNASKED)
    faults = [Refuse(500, "Oops"), Refuse(502, "Bad gateway"), [Say("Half"), Cut()]]
    cut_once = [faults.pop()] if agent == "opencode" else []  # it tries again itself, but slowly

    def reply(request):
        """Each fault lasts until it has failed a turn, whatever the agent's own retries."""
        failed = sum(turn.outcome == "failure" for turn in host.turns(session))
        return faults[failed] if failed < len(faults) else cut_once.pop() if cut_once else COMPLETE

    script.on("the storm…", reply)

    host.client.set_goal(session, "Weather the storm")

    assert host.settle(session).session.goal.status == "complete"
    told = [each.text for each in host.bodies(session, Status) if each.presentation == "goal-retry"]
    assert [each.split(": ")[-1] for each in told] == [
        f"retry {n} of 120." for n in range(1, len(faults) + 1)
    ]


@only("codex", "claude", "opencode")
def test_a_key_that_is_mended_after_a_401_is_used(agent, cold_host, script):
    host = cold_host

    def give(key):
        if agent == "codex":
            host.configure(agent=f'env = {{ MODEL_KEY = "{key}" }}')
        elif agent == "claude":
            agents.set_up(host, agent, ANTHROPIC_API_KEY=key)
        else:
            config = agents.opencode_config(host.model_url).replace("dummy", key)
            agents.set_up(host, agent, OPENCODE_CONFIG_CONTENT=config)

    def reply(request):
        is_right = "right-key" in json.dumps(request.headers)
        return Say("Welcome.") if is_right else Refuse(401, "Bad key", "authentication_error")

    with (host.codex_home / "config.toml").open("a") as file:
        file.write('model_providers.scripted.env_key="MODEL_KEY"\n')
    script.on("knock…", reply)
    give("wrong-key")
    session = host.start().create()
    assert "Bad key" in host.ask(session, "knock").turn.error.message

    give("right-key")

    assert host.ask(session, "knock again").answer == "Welcome."


@only("claude")
def test_claude_leaves_plan_mode_where_nobody_is_asked_and_asks_where_someone_is(any_host, script):
    host = any_host

    def plan(request):
        path = re.search(r'/[^\s"\\]+/plans/[^\s"\\]+\.md', json.dumps(request.body))[0]
        return Write(path, "Make the file.")

    def run(name, settings):
        made = Write(str(host.work / name), "x")
        script.on(name, Call("EnterPlanMode", {}), plan, Call("ExitPlanMode", {}), made)
        session = host.create(settings)
        return session, host.ask(session, name)

    run("never", UNASKED)
    run("headless", Settings(headless=True))
    session, settled = run("asked", None)

    assert sorted(each.name for each in host.work.iterdir() if each.is_file()) == [
        "headless",
        "never",
    ]
    assert settled.waiting[0].body.detail == "Make the file."
    host.client.respond(settled.waiting[0], "accept")
    host.settle(session)
    assert (host.work / "asked").exists()


@only("claude")
def test_in_plan_mode_claude_does_not_judge_its_own_commands(any_host, script):
    host = any_host
    script.on("go", Call("EnterPlanMode", {}), Shell("touch made", ask="to leave the sandbox"))
    session = host.create()
    host.ask(session, "go")
    assert [each.detail for each in host.bodies(session, Approval)] == ["touch made"]


def test_wait_fails_if_any_message_that_it_outlasts_failed(host, script):
    gate, session = script.gate(), host.create()
    script.on("doomed", lambda request: gate.wait(160) and steps.Fail("It went wrong"))
    host.client.send(session, "doomed")
    host.client.send(session, "fine", queue=True)
    gate.set()

    waited = host.cli("wait", session, code=1)

    assert re.search("An earlier message failed: .*It went wrong", waited.stderr)
    assert waited.stdout == "done: fine\n"
    host.client.send(session, "anew")
    assert host.cli("wait", session).stdout == "done: anew\n"


def test_a_headless_run_lists_what_was_declined_in_its_json(host, script):
    script.on("go", Shell("touch made", ask="please"), steps.question(("Which?", ["A", "B"])))
    result = json.loads(host.cli("run", "go", "--json").stdout.splitlines()[-1])
    assert [(each["action"], each["by"]) for each in result["declined"]] == [
        ("Run a command? touch made", "host"),
        ("Which?", "host"),
    ]
