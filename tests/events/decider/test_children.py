"""Archiving a tree and deleting, as steps that the state owes."""

import msgspec
import pytest

from moorage.events.decider.children.types import ChildrenListed, Delete, ListChildren, SetArchived
from moorage.events.decider.cleanup import removals
from moorage.events.decider.cleanup.types import CLEANUP_ADDRESS
from moorage.events.decider.kinds import CLEANUP, SESSION
from moorage.events.decider.lifecycle.types import Create
from moorage.events.model import effects, refusals
from moorage.events.model import observations as seen
from moorage.events.model.operation import hosts_operation
from moorage.events.model.refusals import Refusal
from moorage.events.model.results import Archived
from moorage.events.model.stream import Restored
from moorage.storage import index, queries, streams
from tests.support.cleanup import WORKTREE, Cleanup
from tests.support.rig import identity

DAY_MS = 24 * 3_600_000


def owed(rig, sort):
    rig.restart_host()  # so only what is stored counts
    return [each for each in SESSION.pending(rig.state) if isinstance(each, sort)]


def list_children(rig, *children):
    (listing,) = owed(rig, ListChildren)
    rig.apply(ChildrenListed(listing.id, children))


def archive(rig, archived=True, along_with=None):
    reply = rig.do(SetArchived(rig.operation(None), archived, along_with))
    if archived and rig.state.process.phase == "stopping":
        rig.exit()
    return reply


def in_worktree(rig):
    rig.do(Create(rig.operation(None), identity(worktree=WORKTREE)))
    rig.observe(seen.WorktreeReady())
    rig.open()
    return rig


def test_children_are_listed_only_once_the_parent_has_closed(rig):
    rig.create().do(SetArchived(rig.operation(None), True))
    assert (rig.state.lifecycle.archived, owed(rig, ListChildren)) == (True, [])
    rig.exit()
    assert len(owed(rig, ListChildren)) == 1


def test_each_child_is_told_until_it_has_replied_and_the_result_names_them(rig):
    asked = archive(rig.create())
    list_children(rig, "a", "b", "deleted")
    first, second, third = owed(rig, effects.Tell)
    rig.apply(effects.Replied(first.id, value=msgspec.to_builtins(Archived(("a", "a1")))))
    rig.now += 2 * DAY_MS

    assert (owed(rig, effects.Tell), rig.result(asked)) == ([second, third], None)
    assert not SESSION.is_at_rest(rig.state)
    rig.apply(effects.Replied(second.id, value={"leftRunning": ["b"]}))
    rig.apply(effects.Replied(third.id, refusals.no_such_session("deleted")))
    assert rig.result(asked) == {"changed": ["a", "a1"], "leftRunning": ["b"]}
    assert SESSION.is_at_rest(rig.state)


def test_what_the_host_tells_acts_once_however_late_and_however_many(tmp_path, rig):
    cleanup = Cleanup(rig.store, capacity=1)
    cleanup.now += 3 * DAY_MS
    replies = [cleanup.remove(name) for name in ("one", "two", "one")]
    assert [reply.replayed for reply in replies] == [False, False, True]
    assert [each.session_id for each in cleanup.state.removals] == ["one", "two"]


def test_a_childs_refusal_is_reported_once_the_others_are_done(rig):
    asked = archive(rig.create())
    list_children(rig, "a", "b")
    first, second = owed(rig, effects.Tell)
    rig.apply(effects.Replied(first.id, Refusal(refusals.UNREADABLE, "It is damaged.")))
    assert owed(rig, effects.Tell) == [second]
    rig.apply(effects.Replied(second.id, value={}))
    assert rig.result(asked).message == "Session a: It is damaged."


@pytest.mark.parametrize(
    ("archived_with", "is_back"), [("root", True), (None, False), ("x", False)]
)
def test_unarchiving_brings_back_only_what_was_archived_along(rig, archived_with, is_back):
    archive(rig.create(), along_with=archived_with)
    list_children(rig)
    archive(rig, along_with="root")
    list_children(rig)
    asked = archive(rig, False, "root")
    list_children(rig)
    assert rig.state.lifecycle.archived != is_back
    assert rig.result(asked) == ({"changed": ["session-1"]} if is_back else {})


def test_an_agent_that_cannot_be_proved_gone_is_reported_and_the_rest_is_still_owed(rig):
    asked = rig.create().do(SetArchived(rig.operation(None), True))
    rig.observe(seen.Unproved("its node is away."))
    assert "on record, but the agent may still be running" in rig.result(asked).message
    rig.exit()
    list_children(rig, "a")
    assert [each.address for each in owed(rig, effects.Tell)] == ["a"]


def test_unarchiving_overtakes_an_archiving_that_no_child_has_heard_of(rig):
    asked = rig.create().do(SetArchived(rig.operation(None), True))
    archive(rig, False)
    assert (rig.result(asked).code, rig.state.lifecycle.archived) == (refusals.CONFLICT, False)
    list_children(rig, "a")
    assert archive(rig).code == refusals.RECONCILING


def test_a_parent_waits_for_a_child_that_is_still_being_made(rig):
    rig.do(Create(rig.operation(None), identity()))
    told = SetArchived(hosts_operation("host", rig.now, "cause"), True, "root")
    assert rig.do(told).code == refusals.RECONCILING
    rig.open()
    rig.do(told)
    assert rig.state.lifecycle.archived


@pytest.mark.parametrize("is_restored", [False, True])
def test_a_session_is_erased_only_once_the_cleanup_has_its_files(rig, is_restored):
    in_worktree(rig).do(Delete(rig.operation(None), discard=True))
    rig.exit()
    if is_restored:
        rig.apply(Restored("later"))
    (tell,) = owed(rig, effects.Tell)
    assert (tell.address, tell.command.files.worktree) == (CLEANUP_ADDRESS, WORKTREE)
    assert (rig.state.exists, tell.command.discard) == (True, not is_restored)
    rig.apply(effects.Replied(tell.id))
    with rig.store.read() as txn:
        assert (queries.find(txn, rig.session_id), streams.awake(txn)) == (None, [])


def test_files_are_kept_for_a_session_until_it_is_leaving_too(rig):
    def are_free():
        with rig.store.read() as txn:
            return queries.own_files(txn, None, WORKTREE, None) == (WORKTREE, None)

    own = msgspec.structs.replace(identity(worktree=WORKTREE), cwd=f"{WORKTREE.path}/src")
    rig.do(Create(rig.operation(None), own))
    assert not are_free()
    rig.observe(seen.Gone("It cannot start.", lasting=True))
    assert (are_free(), len(owed(rig, effects.Tell))) == (True, 1)


def test_a_removal_that_cannot_be_done_waits_on_an_alarm_and_holds_up_no_other(rig):
    cleanup = Cleanup(rig.store)
    cleanup.remove("away"), cleanup.remove("here")
    cleanup.answer("The node is away.")
    cleanup.answer()
    with rig.store.read() as txn:
        ((alarm, address),), awake = index.alarms(txn), streams.awake(txn)
    assert (alarm.at_ms - cleanup.now, address, awake) == (2000, CLEANUP_ADDRESS, [])

    cleanup.steps.apply(effects.TimerFired(alarm.id), cleanup.now)
    cleanup.steps.apply(Restored("later"), cleanup.now)
    assert [each.discard for each in CLEANUP.pending(cleanup.state)] == [False]
    cleanup.now += removals.GIVEN_UP_AFTER_MS
    cleanup.answer("The node is away.")
    assert cleanup.state.removals == ()
