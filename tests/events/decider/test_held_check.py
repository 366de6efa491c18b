"""A goal's check that a stop or a close has cut short."""

import pytest

from moorage.events.decider.kinds import SESSION
from moorage.events.decider.lifecycle.types import Close, HostStarted, HostStopping
from moorage.events.model import effects
from moorage.events.model.goal import SetGoal

DAY_MS = 24 * 3_600_000


def runs(rig):
    return [each for each in SESSION.pending(rig.state) if isinstance(each, effects.Run)]


@pytest.mark.parametrize("is_closed", [False, True])
def test_it_is_a_new_run_with_all_its_time_once_the_session_goes_on(rig, is_closed):
    rig.create().change_goal(SetGoal("Fix it", check="make test"))
    rig.begin()
    rig.call_tool("update_goal", status="blocked")  # so that a close leaves the goal as it is
    rig.call_tool("update_goal", status="complete")
    (first,) = runs(rig)
    rig.apply(Close("tester") if is_closed else HostStopping())
    rig.exit()
    assert runs(rig) == []

    rig.now += DAY_MS
    rig.send("Go on") if is_closed else rig.apply(HostStarted())
    (second,) = runs(rig)
    assert (second.id != first.id, second.began_at) == (True, rig.now)
    rig.apply(effects.Ran(first.id, 0, ""))
    assert rig.goal.status == "blocked"
    rig.apply(effects.Ran(second.id, 0, ""))
    assert rig.goal.status == "complete"
