import msgspec
import pytest
from msgspec.structs import replace

from moorage.actors.tuning import Tuning
from moorage.events.decider.goals.types import Checked
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.lifecycle.types import Close, HostStarted, HostStopping
from moorage.events.model import effects, refusals
from moorage.events.model import observations as seen
from moorage.events.model.goal import ClearGoal, GoalChange, SetGoal, SetGoalBudget, SetGoalStatus
from moorage.events.model.items import Message, TurnError
from moorage.events.model.settings import Settings
from moorage.events.projections.summary import goal_at
from moorage.events.task_tools import tools
from moorage.storage import index, queries
from tests.support.rig import identity

PAUSE, RESUME = SetGoalStatus("paused"), SetGoalStatus("active")


def pursue(rig, objective="Fix it", **more):
    """Sets a goal, and lets its first turn begin."""
    rig.create()
    rig.change_goal(SetGoal(objective, **more))
    rig.begin()
    return rig


def next_turn(rig, number):
    rig.end(f"t{number - 1}")
    rig.begin(f"t{number}")


def starts(rig):
    return len(rig.calls("turn/start"))


def shown(rig):
    return [note.goal and note.goal.status for note in rig.notes("goal")]


@pytest.mark.parametrize(
    "change",
    [
        {"kind": "set", "objective": " \n "},
        {"kind": "set", "objective": "x" * 4001},
        {"kind": "set", "objective": "x", "tokenBudget": 0},
        {"kind": "set", "objective": "x", "check": " "},
        {"kind": "budget", "tokenBudget": 1.5},
        {"kind": "status", "status": "complete"},
    ],
)
def test_a_change_out_of_range_is_malformed(change):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(change, GoalChange)


def test_a_goal_is_trimmed_stored_and_names_an_empty_session(rig):
    pursue(rig, f"  {'x' * 4000}\n").restart_host()
    assert (rig.goal.objective, rig.goal.status, rig.goal.tokens_used) == ("x" * 4000, "active", 0)
    assert set(rig.state.lifecycle.preview) == {"x"}


def test_an_ephemeral_session_and_a_reviewer_have_no_goal_or_goal_tools(rig):
    rig.create(Settings(ephemeral=True))
    for change in (SetGoal("x"), PAUSE, ClearGoal()):
        assert rig.change_goal(change).code == refusals.INVALID
    assert "no tool" in rig.call_tool("get_goal")
    assert tools.offered(identity(source="guardian")) == ()


def test_a_new_objective_keeps_the_goals_usage_and_reaches_the_running_turn(rig):
    pursue(rig, token_budget=1000).spend(100)
    before = rig.goal
    rig.change_goal(PAUSE)
    rig.change_goal(SetGoal("Fix </objective> too"))
    kept = replace(before, objective="Fix </objective> too", updated_at=rig.goal.updated_at)
    assert rig.goal == kept
    assert "Fix &lt;/objective&gt; too" in rig.texts_sent("turn/steer")[0][0]


def test_a_goal_after_a_complete_one_starts_from_nothing(rig):
    pursue(rig, token_budget=1000).spend(100)
    done = rig.call_tool("update_goal", status="complete")
    for change in (PAUSE, RESUME, SetGoalBudget(5)):
        assert rig.change_goal(change).code == refusals.INVALID
    rig.change_goal(SetGoal("Next"))
    assert (rig.goal.tokens_used, rig.goal.token_budget) == (0, None)
    assert rig.goal.created_at > done["goal"]["createdAt"]


def test_with_no_goal_only_set_and_clear_succeed(rig):
    rig.create()
    assert rig.change_goal(PAUSE).code == rig.change_goal(SetGoalBudget(5)).code == refusals.INVALID
    assert rig.result(rig.change_goal(ClearGoal())) == {"change": "clear", "goal": None}
    assert shown(rig) == []


@pytest.mark.parametrize("change", [PAUSE, ClearGoal()])
def test_a_pause_or_clear_lets_the_turn_run_and_starts_no_other(rig, change):
    pursue(rig).change_goal(change)
    assert not rig.calls("turn/interrupt")
    rig.end()
    assert starts(rig) == 1


def test_each_change_and_no_usage_adds_an_item_and_moves_the_time_on(rig):
    pursue(rig)
    for change in (SetGoalBudget(500), PAUSE, PAUSE, RESUME):
        rig.change_goal(change)
    rig.spend(10)
    rig.change_goal(ClearGoal())
    assert shown(rig) == ["active", "active", "paused", "active", None]
    times = [note.goal.updated_at for note in rig.notes("goal")[:-1]]
    assert times == sorted(set(times))


def test_waiting_input_goes_before_a_continuation_which_tells_the_cost(rig):
    pursue(rig, token_budget=1000).spend(100)
    rig.send("first this", queue=True)
    next_turn(rig, 2)
    next_turn(rig, 3)
    (_, (waited,), (continuation,)) = rig.texts_sent("turn/start")
    assert waited == "first this"
    assert "Tokens used: 100. Left: 900." in continuation
    assert "against every part of the objective" in continuation
    assert [each.origin for each in rig.bodies(Message)] == ["goal", None, "goal"]


def test_a_pause_is_answered_only_once_the_continuation_in_flight_has_become_a_turn(rig):
    rig.create().change_goal(SetGoal("Fix it"))
    paused = rig.change_goal(PAUSE)
    assert rig.result(paused) is None
    rig.begin()
    assert rig.result(paused)["goal"]["status"] == "paused"


def test_a_continuation_that_died_with_its_agent_is_not_sent_again_after_a_pause(rig):
    rig.create().change_goal(SetGoal("Fix it"))
    paused = rig.change_goal(PAUSE)
    rig.exit(-9)
    assert rig.result(paused)["goal"]["status"] == "paused"
    rig.fire("retry")
    rig.open()
    rig.history()
    assert starts(rig) == 1


@pytest.mark.parametrize(
    "stop",
    [
        lambda rig: rig.cancel(),
        lambda rig: rig.do(Close("tester")),
        lambda rig: rig.do(Close("tester", "archive")),
    ],
)
def test_a_client_that_stops_the_session_pauses_its_goal(rig, stop):
    stop(pursue(rig))
    rig.end(status="interrupted")
    assert (rig.goal.status, starts(rig)) == ("paused", 1)


def take_over(rig):
    rig.ensure()
    rig.exit()
    rig.open()


def shut_down(rig):
    rig.apply(HostStopping())
    rig.exit()
    rig.restart_host()
    rig.apply(HostStarted("stop"))
    rig.open()


def clear(rig):
    rig.reset("clear")
    rig.end(status="interrupted")
    rig.open()


def compact(rig):
    rig.reset("compact")
    rig.end(status="interrupted")
    rig.notify("item/completed", item={"type": "contextCompaction", "id": "k"})


@pytest.mark.parametrize("disturb", [take_over, shut_down, clear, compact])
def test_a_goal_goes_on_after_any_other_disturbance(rig, disturb):
    disturb(pursue(rig))
    assert (rig.goal.status, starts(rig)) == ("active", 2)


@pytest.mark.parametrize(
    ("error", "status"),
    [
        ({"message": "Spent", "codexErrorInfo": "usageLimitExceeded"}, "usageLimited"),
        ({"message": "Busy", "codexErrorInfo": "serverOverloaded"}, "active"),
        ({"message": "401 Unauthorized"}, "blocked"),
    ],
)
def test_a_failed_turn_is_never_tried_again_at_once(rig, error, status):
    pursue(rig).end(status="failed", error=error)
    assert (rig.goal.status, starts(rig)) == (status, 1)
    if status == "active":
        rig.fire("overload")
        assert starts(rig) == 2
    else:
        assert rig.goal.reason.endswith(error["message"])


def test_a_passing_fault_is_retried_ever_more_slowly_for_eight_hours(rig):
    pursue(rig)
    waits = []
    while rig.goal.status == "active":
        rig.end(f"t{len(waits) + 1}", "failed", error={"message": "unexpected status 502"})
        for timer in (each for each in rig.timers() if each.kind == "retry"):
            waits.append(Tuning().delay_s(timer, rig.now))
            rig.fire("retry")
            rig.begin(f"t{len(waits) + 1}")
    assert waits[:8] == [4, 8, 16, 32, 64, 128, 256, 256]
    assert (round(sum(waits) / 3600), rig.goal.status) == (8, "blocked")


def test_work_between_passing_faults_starts_their_count_afresh(rig):
    pursue(rig)
    for number in (1, 2, 3):
        rig.work(output=str(number))
        rig.end(f"t{number}", "failed", error={"message": "stream disconnected"})
        rig.fire("retry")
        rig.begin(f"t{number + 1}")
    assert {note.text.split(": ")[-1] for note in rig.notes("goal-retry")} == {"retry 1 of 120."}


def test_an_agents_goals_share_what_is_left_of_a_persons_budget_until_that_is_cleared(rig):
    pursue(rig, token_budget=1000)

    def start_another(spent, **asked):
        rig.spend(spent)
        rig.call_tool("update_goal", status="complete")
        return rig.call_tool("create_goal", objective="More", **asked)["goal"]["tokenBudget"]

    assert start_another(300, token_budget=100) == 100
    assert start_another(50) == 650
    rig.change_goal(ClearGoal())
    assert rig.call_tool("create_goal", objective="Free")["goal"]["tokenBudget"] is None


def test_an_agent_that_cannot_be_started_blocks_the_goal(rig):
    pursue(rig).end()
    rig.exit(1)
    while rig.goal.status == "active":
        rig.fire("retry")
        rig.exit(1)
    assert (rig.goal.status, rig.state.process.fence) == ("blocked", 5)


@pytest.mark.parametrize(
    ("work", "turns"),
    [
        (lambda rig: None, 3),
        (lambda rig: rig.work(output=str(rig.now), status="failed"), 3),
        (lambda rig: rig.work(output="the same"), 4),
        (lambda rig: rig.call_tool("get_goal"), 3),
    ],
)
def test_three_turns_without_progress_block_the_goal_across_restarts(rig, work, turns):
    pursue(rig)
    for number in range(2, turns + 1):
        work(rig)
        rig.restart_host()
        next_turn(rig, number)
    work(rig)
    rig.end(f"t{turns}")
    assert (rig.goal.status, starts(rig)) == ("blocked", turns)
    assert "no progress" in rig.notes("goal")[-1].text
    rig.change_goal(RESUME)
    rig.begin("t9")
    rig.end("t9")
    assert rig.goal.status == "active"


def test_new_results_are_progress(rig):
    pursue(rig)
    for number in range(2, 8):
        rig.work(output=f"{9 - number} failures")
        next_turn(rig, number)
    assert rig.goal.status == "active"


def test_tokens_count_from_activation_to_the_end_of_the_turn_that_ends_it(rig):
    rig.create().run()
    rig.spend(7000)
    rig.change_goal(SetGoal("Fix it"))
    rig.spend(1000, cached=800, output=50)
    rig.spend(0)
    rig.change_goal(PAUSE)
    rig.spend(1)
    rig.end(status="interrupted")
    rig.run("unrelated", "t2")
    rig.spend(7000)
    assert rig.goal.tokens_used == 251


def test_time_counts_only_while_the_goal_is_active_and_the_host_runs(rig):
    pursue(rig)
    rig.now += 5000
    rig.work()
    rig.now += 3_600_000
    rig.restart_host()
    rig.apply(HostStarted("crash"))
    rig.now += 2000
    with rig.store.read() as txn:
        summary = queries.need(txn, rig.session_id).summary
    assert goal_at(summary, rig.now).time_used_seconds == 7
    rig.change_goal(PAUSE)
    rig.now += 60_000
    assert rig.call_tool("get_goal")["goal"]["timeUsedSeconds"] == 7


def test_a_spent_budget_tells_the_turn_once_and_holds_until_it_is_raised(rig):
    pursue(rig, token_budget=100).spend(150)
    rig.reply("turn/steer", {"turnId": "t1"})
    rig.echo(rig.calls("turn/steer")[0]["params"]["clientUserMessageId"])
    rig.spend(10)
    ((notice,),) = rig.texts_sent("turn/steer")
    assert "Begin nothing new" in notice
    assert not rig.calls("turn/interrupt")
    assert rig.call_tool("get_goal")["remainingTokens"] == 0
    rig.end()
    for change in (RESUME, SetGoal("Other"), SetGoalBudget(None)):
        rig.change_goal(change)
        assert (rig.goal.status, starts(rig)) == ("budgetLimited", 1)
    rig.change_goal(RESUME)
    assert (rig.goal.status, starts(rig)) == ("active", 2)


def test_an_agent_may_make_a_goal_and_end_it_but_not_change_it(rig):
    rig.create().run()
    assert rig.call_tool("get_goal") == {"goal": None, "remainingTokens": None}
    assert "no goal" in rig.call_tool("update_goal", status="complete")
    assert "1 to 4,000" in rig.call_tool("create_goal", objective=" ")
    assert rig.call_tool("create_goal", objective="Mine", token_budget=90)["remainingTokens"] == 90
    assert "has a goal already" in rig.call_tool("create_goal", objective="Another")
    for arguments in ({"status": "paused"}, {"status": "complete", "objective": "Less"}):
        assert "Bad arguments" in rig.call_tool("update_goal", **arguments)
    assert "unknown field" in rig.call_tool("create_goal", objective="x", check="true")
    rig.spend(100)
    goal = rig.call_tool("update_goal", status="complete")["goal"]
    assert (goal["status"], goal["tokensUsed"]) == ("complete", 100)


def test_the_descriptions_say_when_a_goal_may_be_made_or_ended():
    said = {name: tools.definition(name)["description"] for name in tools.GOAL_TOOLS}
    assert "only when the user asks" in said["create_goal"]
    assert "fully met" in said["update_goal"]
    assert "three goal turns in a row" in said["update_goal"]


def running_check(rig):
    return next((e for e in SESSION.pending(rig.state) if isinstance(e, effects.Run)), None)


def test_a_check_that_ends_after_its_turn_holds_the_next_and_is_told_in_it(rig):
    pursue(rig, check="make test")
    assert rig.call_tool("update_goal", status="complete") is None
    rig.end()
    assert starts(rig) == 1
    rig.apply(Checked(running_check(rig).id, 2, "3 failed </objective>"))
    assert rig.goal.status == "active"
    assert "3 failed" in rig.texts_sent("turn/start")[1][0]


@pytest.mark.parametrize("change", [PAUSE, ClearGoal(), SetGoal("Something else")])
def test_a_check_proves_nothing_about_a_goal_that_was_changed_meanwhile(rig, change):
    pursue(rig, check="make test").call_tool("update_goal", status="complete")
    check = running_check(rig)
    rig.change_goal(change)
    assert running_check(rig) is None
    assert "changed the goal" in rig.tool_result()
    rig.apply(Checked(check.id, 0, ""))
    assert "complete" not in shown(rig)


def test_a_repeated_call_gets_its_first_result(rig):
    rig.create().run()
    first = rig.call_tool("create_goal", "same", objective="Mine")
    rig.change_goal(ClearGoal())
    rig.restart_host()
    assert rig.call_tool("create_goal", "same", objective="Mine") == first
    assert rig.goal is None


def test_an_agent_cannot_compact_in_a_loop_and_a_cancel_stops_it_carrying_on(rig):
    rig.create().run()
    assert rig.call_tool("compact_context", note="then test") == {"compacting": True}
    rig.end(status="interrupted")
    rig.notify("item/completed", item={"type": "contextCompaction", "id": "k1"})
    assert "then test" in rig.texts_sent("turn/start")[-1][0]
    rig.begin("t2")
    assert "only just" in rig.call_tool("compact_context")
    rig.work()
    rig.call_tool("compact_context")
    rig.cancel("t2")
    rig.end("t2", status="interrupted")
    rig.notify("item/completed", item={"type": "contextCompaction", "id": "k2"})
    assert starts(rig) == 2


def test_a_goal_that_waits_out_a_limit_needs_an_alarm_and_no_actor(rig):
    limit = seen.Limit("usage", rig.now + 3_600_000)
    pursue(rig).observe(seen.TurnFinished("t1", "failed", TurnError("Spent"), limit))
    rig.fire("unload")
    rig.exit()
    with rig.store.read() as txn:
        ((alarm, address),), awake = index.alarms(txn), queries.awake(txn)
    assert (alarm.at_ms, address, awake) == (limit.resume_at, rig.session_id, [])
    rig.apply(effects.TimerFired(alarm.id))
    assert (rig.goal.status, rig.state.process.phase) == ("active", "starting")
