"""Archiving and deleting, where they meet other work that is under way."""

from moorage.events.decider.kinds import SESSION
from moorage.events.decider.lifecycle.types import Create, HostStarted, HostStopping
from moorage.events.model import effects
from moorage.events.model import observations as seen
from moorage.events.model.items import Delegation
from tests.support.cleanup import WORKTREE
from tests.support.rig import identity


def owed(rig, sort):
    return [each for each in SESSION.pending(rig.state) if isinstance(each, sort)]


def test_a_thread_that_is_being_erased_starts_no_agent_for_its_prompt(rig):
    prompt = (Delegation("create_thread", "parent"), "Do it")
    rig.do(Create(rig.operation(None), identity(worktree=WORKTREE), prompt=prompt))
    rig.apply(HostStopping())
    rig.observe(seen.Gone("The agent was not started."))
    rig.apply(HostStarted())
    assert rig.state.process.phase == "none"
    (tell,) = owed(rig, effects.Tell)
    rig.apply(effects.Replied(tell.id))
    assert rig.state.lifecycle.identity is None
