"""The check of an answer is owed by the stored state."""

from moorage.events.decider.answers.types import AnswerRead, JudgeAnswer
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.lifecycle.types import Create, HostStarted, HostStopping
from moorage.events.model.goal import SetGoal, SetGoalStatus
from moorage.events.projections.summary import is_busy
from tests.support.rig import identity


def create(rig):
    rig.do(Create(rig.operation(None), identity(rig.session_id, None), output_schema="{}"))
    rig.open()


def checks(rig):
    return [each for each in SESSION.pending(rig.state) if isinstance(each, JudgeAnswer)]


def test_a_check_that_a_stop_cut_off_is_owed_by_the_next_host(rig):
    create(rig)
    rig.run()
    rig.say("m1", "{}")
    rig.end()
    (owed,) = checks(rig)

    rig.apply(HostStopping())
    rig.exit()
    rig.restart_host()
    rig.apply(HostStarted())

    assert (checks(rig), is_busy(rig.state)) == ([owed], True)
    rig.apply(AnswerRead(owed.id, "It took too long.", is_final=True))
    assert (checks(rig), is_busy(rig.state)) == ([], False)
    assert rig.state.answers.failure.endswith("It took too long.")


def test_a_goal_that_was_paused_is_not_started_again_for_its_answer(rig):
    create(rig)
    rig.run()
    rig.change_goal(SetGoal("Tidy up"))
    rig.change_goal(SetGoalStatus("paused"))
    rig.say("m1", "So far, so good.")
    rig.end()
    assert (rig.state.answers.check.state, checks(rig)) == ("unchecked", [])
