"""Goals on each real program. One session meets every end, since a start can take seconds."""

import time

from moorage.ops.client import Message, Status
from moorage.ops.scripted import steps
from moorage.ops.scripted.steps import HostTool, Refuse, Say, Shell
from tests.support.agents import only
from tests.support.guardian import sent
from tests.support.host import UNASKED
from tests.support.model import result_in
from tests.support.waits import until

COMPLETE = HostTool("update_goal", {"status": "complete"})
COST = steps.INPUT_TOKENS - steps.CACHED_TOKENS + steps.OUTPUT_TOKENS  # of one model request


def usage_limit(agent, resets_in_s=3600):
    if agent == "claude":
        return Refuse(400, "Your credit balance is too low", "invalid_request_error")
    if agent != "codex":
        return Refuse(429, "You exceeded your quota", "insufficient_quota", {"retry-after-ms": "1"})
    window = {"used-percent": 100, "window-minutes": 300, "reset-at": time.time() + resets_in_s}
    headers = {f"x-codex-primary-{name}": str(int(value)) for name, value in window.items()}
    return Refuse(429, "The usage limit has been reached", "usage_limit_reached", headers)


def pursue(host, session, objective, **options):
    """The goal as it ends, and how many turns it took."""
    before = len(host.turns(session))
    host.client.clear_goal(session)
    host.client.set_goal(session, objective, **options)
    goal = host.settle(session).session.goal
    return goal, len(host.turns(session)) - before


@only("codex", "claude", "opencode")
def test_a_goal_runs_turn_after_turn_and_ends_in_each_way(any_host, agent, script):
    host, log = any_host, any_host.work / "log"
    session = host.create(UNASKED)

    script.in_turns("two steps…", *([Shell(f"echo {n} >> log")] for n in (1, 2)), [COMPLETE])
    goal, turns = pursue(host, session, "Take two steps <now>")
    assert (goal.status, turns, log.read_text()) == ("complete", 3, "1\n2\n")
    assert goal.tokens_used == 6 * COST
    assert result_in(script.requests[-1])["goal"]["status"] == "complete"
    assert "Take two steps &lt;now&gt;" in script.requests[0].user_texts[-1]
    assert {each.origin for each in host.bodies(session, Message) if each.role == "user"} == {
        "goal"
    }
    assert "never for a budget that is running out" in sent(script.requests[0])

    script.in_turns("the flag…", [COMPLETE], [Shell("touch flag"), COMPLETE])
    check = "test -e flag || { echo no flag yet; exit 3; }"
    goal, turns = pursue(host, session, "Raise the flag", check=check)
    assert (goal.status, turns) == ("complete", 2)
    refused = result_in(script.asked("the flag")[1])
    assert refused["goal"]["status"] == "active"
    assert refused["check"] == {"passed": False, "exitCode": 3, "output": "no flag yet"}

    script.on("for ever…", lambda request: Shell(f"echo {len(script.requests)}"))
    goal, turns = pursue(host, session, "Count for ever", budget=3 * COST)
    assert goal.status == "budgetLimited"
    assert turns >= 2
    assert 3 * COST <= goal.tokens_used <= 5 * COST

    script.on("the wall…", Shell("exit 1"))
    goal, turns = pursue(host, session, "Push the wall")
    assert (goal.status, turns) == ("blocked", 3)
    assert "no progress" in goal.reason

    script.in_turns("the quota…", [Shell("echo once")], [usage_limit(agent)])
    goal, turns = pursue(host, session, "Use up the quota")
    assert (goal.status, turns, goal.resumes_at) == ("usageLimited", 2, None)

    shown = [each.goal for each in host.bodies(session, Status) if each.presentation == "goal"]
    ends = ["complete", "complete", "budgetLimited", "blocked", "usageLimited"]
    assert [each.status for each in shown if each and each.status != "active"] == ends
    assert host.metric("goal_checks_total", result="failed") == 1
    assert host.metric("goals", status="usage_limited") == 1


@only("acp")
def test_an_acp_agent_sets_itself_a_goal_and_completes_it(any_host, script):
    host = any_host
    session = host.create(UNASKED)
    script.on("keep at it", HostTool("create_goal", {"objective": "Tidy up"}), Say("I will."))
    script.on("Tidy up…", COMPLETE)
    goal = host.ask(session, "keep at it").session.goal
    assert (goal.objective, goal.status, len(host.turns(session))) == ("Tidy up", "complete", 2)


def test_a_goal_resumes_when_the_usage_limit_does(cold_host, script):
    host = cold_host.start("resume_after_usage_limit = true")
    session = host.create()
    script.in_turns("the quota…", [usage_limit("codex", resets_in_s=2)], [COMPLETE])
    goal, turns = pursue(host, session, "Wait out the quota")
    assert (goal.status, turns) == ("complete", 2)
    shown = [each.goal for each in host.bodies(session, Status) if each.presentation == "goal"]
    assert [each.status for each in shown] == ["active", "usageLimited", "active", "complete"]
    assert shown[2].updated_at >= shown[1].resumes_at


def test_a_goal_and_its_check_outlive_the_host_and_a_pause_holds(host, script):
    session, runs = host.create(), host.work / "runs"
    gate = script.held("the night…")
    host.client.set_goal(session, "Work through the night")
    until(lambda: host.said(session) == ["first "])
    assert host.client.pause_goal(session).status == "paused"
    host.kill()
    gate.set()
    host.start()
    assert host.settle(session).answer == "first second"
    assert len(script.requests) == 1

    script.in_turns("the morning…", [Shell("echo one")], [COMPLETE])
    check = "echo ran >> runs; until test -e go; do sleep 0.05; done"
    host.client.set_goal(session, "Go on to the morning", check=check)
    until(runs.exists)
    host.kill()
    host.start()
    (host.work / "go").touch()
    assert host.settle(session).session.goal.status == "complete"
    assert (runs.read_text(), len(host.turns(session))) == ("ran\n", 3)


def test_a_check_that_hangs_is_ended_and_fails(cold_host, script):
    host = cold_host.start("check_timeout_seconds = 0.1")
    script.on("the hang…", COMPLETE, HostTool("update_goal", {"status": "blocked"}))
    goal, _ = pursue(host, host.create(), "Find the hang", check="echo begun; exec sleep 987")
    assert goal.status == "blocked"
    assert result_in(script.requests[1])["check"]["output"].startswith(
        "begun\nThe command was stop"
    )
    assert not host.processes("sleep 987")
