"""Archiving and deleting, where they meet other work that is under way."""

import pytest

from moorage.actors.session import forks
from moorage.events.decider.children.types import ChildrenListed, Delete, ListChildren, SetArchived
from moorage.events.decider.guardian.types import Consult
from moorage.events.decider.kinds import CLEANUP, SESSION
from moorage.events.decider.lifecycle.types import Create, HostStarted, HostStopping
from moorage.events.model import effects, refusals
from moorage.events.model import observations as seen
from moorage.events.model.items import Delegation, TextBlock
from moorage.events.model.operation import hosts_operation
from moorage.events.model.refusals import Refusal
from moorage.storage import queries
from tests.support.cleanup import WORKTREE, Cleanup
from tests.support.rig import identity


def owed(rig, sort):
    return [each for each in SESSION.pending(rig.state) if isinstance(each, sort)]


def told(rig, archived, root="root"):
    return SetArchived(hosts_operation("host", rig.now, str(archived)), archived, root)


def list_children(rig, *children):
    (listing,) = owed(rig, ListChildren)
    rig.apply(ChildrenListed(listing.id, children))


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


def test_an_unarchiving_that_leaves_a_session_archived_does_not_cut_its_archiving_short(rig):
    rig.create().do(SetArchived(rig.operation(None), True))
    assert rig.do(told(rig, False)).code == refusals.RECONCILING
    rig.exit()
    list_children(rig, "a")
    assert [each.command.archived for each in owed(rig, effects.Tell)] == [True]


def test_a_second_unarchiving_does_not_lose_what_the_first_brings_back(rig):
    rig.create().do(told(rig, True))
    rig.exit()
    list_children(rig)
    rig.do(SetArchived(rig.operation(None), False))
    assert rig.do(SetArchived(rig.operation(None), False)).code == refusals.RECONCILING
    list_children(rig, "a")
    assert [each.command.along_with for each in owed(rig, effects.Tell)] == ["root"]


def test_an_archiving_that_was_overtaken_does_not_act_again_when_it_is_told_again(rig):
    command = told(rig.create(), True)
    rig.do(command)
    rig.do(SetArchived(rig.operation(None), False))
    list_children(rig)
    rig.commits.clear()  # its parent has lost the reply
    assert rig.result(rig.do(command)).code == refusals.CONFLICT
    assert not rig.state.lifecycle.archived


def test_a_reviewer_at_work_does_not_fail_the_unarchiving_of_its_tree(rig):
    rig.apply(Consult("review-1", (TextBlock("Judge"),), None, identity(source="guardian")))
    rig.open()
    assert rig.do(told(rig, True)).code == refusals.REVIEWER_OWNED
    asked = rig.do(told(rig, False))
    list_children(rig)
    assert (rig.result(asked), rig.state.process.phase) == ({}, "ready")


def test_a_removal_that_is_due_again_does_not_call_off_the_one_under_way(rig):
    cleanup = Cleanup(rig.store)
    cleanup.remove("away"), cleanup.remove("here")
    cleanup.answer("The node is away.")
    under_way, (alarm,) = CLEANUP.pending(cleanup.state), CLEANUP.alarms(cleanup.state)
    cleanup.steps.apply(effects.TimerFired(alarm.id), cleanup.now)
    assert CLEANUP.pending(cleanup.state) == under_way
    cleanup.answer()
    assert [(each.session_id, each.again_at) for each in cleanup.state.removals] == [("away", None)]


def test_an_unarchiving_does_not_wait_for_a_reviewer_whose_agent_never_started(rig):
    rig.apply(Consult("review-1", (TextBlock("Judge"),), None, identity(source="guardian")))
    rig.exit(1)
    assert rig.do(told(rig, False)).code == refusals.NOT_FOUND


@pytest.mark.parametrize(
    ("is_deleted", "is_fork", "is_made"),
    [(False, False, False), (False, True, True), (True, False, False), (True, True, False)],
)
def test_a_child_that_comes_too_late_for_its_parent_is_not_made(rig, is_deleted, is_fork, is_made):
    rig.create()
    own = identity("child", parent_session_id=rig.session_id)
    create = Create(rig.operation(None), own)
    if is_fork:
        with rig.store.read() as txn:
            create = forks.plan(txn, rig.session_id, "child", "client", create.operation)
    rig.do(Delete(rig.operation(None)) if is_deleted else SetArchived(rig.operation(None), True))
    reply = rig.beside("child").do(create)
    with rig.store.read() as txn:
        children = queries.children(txn, rig.session_id)
    assert (len(children), isinstance(reply, Refusal)) == (is_made, not is_made)
