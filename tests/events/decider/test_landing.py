"""When a landing begins, in what order landings go, and what follows from each end."""

import pytest

from moorage.events.decider.children.types import Delete
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.landing.types import (
    Advance,
    ClearScratch,
    Course,
    Ending,
    Land,
    MakeScratch,
    Merge,
    MergeWork,
    PrepareLanding,
    StepTaken,
)
from moorage.events.decider.landing.words import conflict
from moorage.events.decider.lifecycle.types import HostStarted, HostStopping
from moorage.events.decider.queue.types import CancelTask, RetryTask
from moorage.events.decider.retention.types import FilesGone, Free, Surveyed, SurveyFiles
from moorage.events.model import effects
from moorage.events.model.goal import SetGoal
from moorage.events.model.landing import LandingPlan
from moorage.events.model.places import Worktree
from moorage.events.model.stream import Restored
from moorage.events.projections import summary
from tests.support.landing import create, owed, tell
from tests.support.rig import identity

TREE = Worktree("/repo", "moorage/1", "/shop/.git", "start")
SCRATCH = Worktree("/scratch", "moorage-landing", "/shop/.git", "")
COURSE = Course("work", "main", SCRATCH, check="make test", setup="make")
BY_MERGE = LandingPlan()


def at_work(rig, plan=BY_MERGE):
    create(rig, identity(rig.session_id, worktree=TREE), plan)
    rig.change_goal(SetGoal("Mend it"))
    return rig


def finish(rig):
    turn = f"t{len(rig.calls('turn/start'))}"
    rig.begin(turn)
    rig.call_tool("update_goal", status="complete")
    rig.end(turn)
    return rig


def play(rig, until=None, *, fails=(), merging=None):
    """The check `fails` at those commits. It stops at an effect of the type `until`."""
    while (effect := owed(rig)) and type(effect) is not until:
        rig.now += 1
        match effect:
            case effects.Tell() if not tell(rig, effect):
                break
            case effects.Run(identity=where, command=command):
                is_bad = command == COURSE.check and where.worktree.start in fails
                rig.apply(effects.Ran(effect.id, int(is_bad), "<b>\n1 failed"))
            case PrepareLanding():
                rig.apply(StepTaken(effect.id, course=COURSE, most_attempts=2))
            case MergeWork(broken="target"):
                rig.apply(StepTaken(effect.id, Ending("held", broken="target")))
            case MergeWork():
                rig.apply(StepTaken(effect.id, merging, merge=Merge("target", "merged")))
            case Advance(merge=merge):
                rig.apply(StepTaken(effect.id, Ending("landed", commit=merge.commit)))
            case MakeScratch() | ClearScratch():
                rig.apply(StepTaken(effect.id))
    return rig.state.landing.shown


def ring(rig):
    (alarm,) = SESSION.alarms(rig.state)
    waited, rig.now = alarm.at_ms - rig.now, alarm.at_ms
    rig.apply(effects.TimerFired(alarm.id))
    return waited


def test_a_complete_goal_lands_with_no_idle_moment_and_holds_back_messages(rig):
    finish(at_work(rig))
    since = len(rig.commits) - 1
    rig.send("meanwhile")
    play(rig, effects.Run)
    setup = owed(rig)
    rig.restart_host()
    assert owed(rig) == setup
    rig.apply(effects.Ran(setup.id, 0, ""))

    assert (setup.sandbox.network_access, owed(rig).sandbox.network_access) == (True, False)
    play(rig, ClearScratch)
    assert {summary.status(each.state).type for each in rig.commits[since:]} == {"active"}
    assert len(rig.calls("turn/start")) == 1
    assert (play(rig).state, rig.texts_sent("turn/start")[-1]) == ("landed", ["meanwhile"])
    assert rig.notes("landing")[-1].text == "Landed on main as merged."


def test_a_goal_that_is_blocked_or_interrupted_does_not_land(rig):
    at_work(rig).begin()
    rig.call_tool("update_goal", status="blocked")
    rig.end()
    other = at_work(rig.beside("session-2"))
    other.begin()
    other.call_tool("update_goal", status="complete")
    other.cancel()
    other.end(status="interrupted")

    assert (play(rig).state, play(other).state) == ("planned", "needsPerson")


def test_failures_go_back_to_the_agent_until_its_attempts_are_spent(rig):
    assert play(finish(at_work(rig)), merging=conflict("main", "target", ["a<b>"])).attempts == 1
    (told,) = rig.texts_sent("turn/start")[-1]
    assert ('["a\\u003cb>"]' in told, "`git merge target`" in told) == (True, True)
    assert play(finish(rig), fails=["merged"]).state == "sentBack"
    assert (rig.goal.status, "1 failed" in rig.texts_sent("turn/start")[-1][0]) == ("active", True)

    spent = play(finish(rig), fails=["merged"])

    assert (spent.state, spent.check_passed, rig.goal.status) == ("needsPerson", False, "complete")
    assert spent.reason.startswith("It was sent back 2 times. Merged with main, it fails the check")
    rig.do(RetryTask(rig.operation()))
    assert play(rig, fails=["merged"]).attempts == 1
    assert play(finish(rig)).state == "landed"


def test_a_broken_target_is_waited_for_quietly_and_spends_no_attempt(rig):
    held = play(finish(at_work(rig)), fails=["merged", "target"])
    assert held.reason.startswith("The target main is broken")
    assert summary.status(rig.state).type == "idle"

    waits, notes = [], rig.notes("landing")
    while rig.now < rig.state.landing.broken_at + 3_300_000:
        waits.append(ring(rig))
        again = play(rig, effects.Run)
        assert (again.state, again.reason, again.attempts) == ("held", held.reason, 0)

    assert (waits[:3], waits[-1], rig.notes("landing")) == ([2000, 4000, 8000], 300_000, notes)
    ring(rig)
    assert play(rig).state == "landed"  # the same commit is tested again after an hour


def test_a_plain_land_sends_nothing_back_and_is_forgotten_with_the_next_turn(rig):
    at_work(rig, None)
    assert "still at work" in rig.do(Land(rig.operation())).message
    finish(rig).do(Land(rig.operation(), is_approved=True))
    assert "in another way" in rig.do(Land(rig.operation(), into="other")).message
    assert rig.result(rig.do(Land(rig.operation())))["state"] == "working"

    assert play(rig, fails=["merged"]).state == "needsPerson"

    assert (len(rig.calls("turn/start")), rig.goal.status) == (1, "complete")
    rig.run("mend that", "t2")
    assert rig.state.landing.shown is None
    plain = rig.beside("session-2").create()
    assert "--worktree" in plain.do(Land(plain.operation())).message


def test_landings_take_turns_and_one_that_is_called_off_makes_way(rig):
    first, second, third = (finish(at_work(rig.beside(f"session-{n}"))) for n in range(3))
    play(first, effects.Run)
    for waiting in (second, third):
        assert (play(waiting).state, type(owed(waiting))) == ("working", effects.Tell)

    second.do(CancelTask(second.operation()))
    assert (play(second).state, play(third).state) == ("needsPerson", "working")
    first.do(Delete(first.operation()))
    first.exit()
    assert first.state.erasure is None
    play(first, ClearScratch)

    play(third, Advance)
    third.do(CancelTask(third.operation()))  # which is too late
    assert play(third).state == "landed"
    assert summary.summarize(third.state).session.task.standing.outcome == "landed"


@pytest.mark.parametrize("how", ["lost", "stopped"])
def test_a_check_that_is_cut_off_gives_no_verdict(rig, how):
    play(finish(at_work(rig)), effects.Run)
    if how == "lost":
        rig.apply(effects.Ran(owed(rig).id, None, "its keeper was lost"))
    else:
        rig.apply(HostStopping())
        rig.exit()
        assert (owed(rig), SESSION.is_at_rest(rig.state)) == (None, False)
        rig.apply(HostStarted("stop"))

    assert play(rig, MergeWork).state == "working"
    assert (play(rig).state, rig.state.landing.shown.attempts) == ("landed", 0)


def test_a_restore_moves_no_branch(rig):
    play(finish(at_work(rig)), Advance)

    rig.apply(Restored("another"))

    assert play(rig, Advance).reason.startswith("The store was restored.")
    assert SESSION.is_at_rest(rig.state)


def test_a_landed_session_gives_up_its_files_unless_it_has_worked_since(rig):
    used = finish(at_work(rig.beside("session-2")))
    play(used)
    used.run("more", "t2")
    used.end("t2")
    play(finish(at_work(rig)))

    assert "in use again" in used.do(Free(used.operation(), 0)).message
    rig.do(Free(rig.operation(), 0))
    assert not any(isinstance(each, SurveyFiles) for each in SESSION.pending(rig.state))
    rig.exit()
    assert [type(each) for each in SESSION.pending(rig.state)] == [SurveyFiles]
    for answer in (Surveyed, FilesGone):
        rig.apply(answer(SESSION.pending(rig.state)[0].id))
    rig.send("once more")
    assert SESSION.pending(rig.state)[0].identity.worktree.start == "merged"
