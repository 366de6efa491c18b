"""Which commits call for a notification, and what it says."""

from moorage.events.decider.lifecycle.types import Close
from moorage.events.model.goal import SetGoal
from moorage.ops.notifying import wording
from moorage.ops.protocol import Notice
from moorage.storage import outbox


def told(rig):
    with rig.store.read() as txn:
        found = wording.notices(txn, outbox.after(txn, 0, 100))
        return [(each.title, each.text) for each in found]


def test_a_request_is_told_of_until_it_is_answered_and_then_the_answer_is(rig):
    rig.create()
    rig.run("Tidy up")
    rig.ask_approval(command="/bin/bash -lc 'rm -r build'")
    assert told(rig) == [("Needs you: Tidy up", "Run a command? rm -r build")]
    rig.respond("accept")
    rig.say("m1", "All\ntidy.")
    assert told(rig) == []
    rig.end()
    assert told(rig) == [("Finished: Tidy up", "All tidy.")]
    rig.do(Close("tester", "delete"))
    rig.exit()
    assert told(rig) == []


def test_a_failure_is_told_of_but_no_stop_and_no_end_with_more_to_come(rig):
    rig.create()
    rig.run("Go")
    rig.cancel()
    rig.end(status="interrupted")
    rig.run("again", "t2")
    rig.send("more", queue=True)
    rig.end("t2")
    assert told(rig) == []
    rig.begin("t3")
    rig.end("t3", "failed", error={"message": "No quota."})
    assert told(rig) == [("Failed: Go", "No quota.")]


def test_a_goal_is_told_of_when_it_ends_and_not_after_each_turn(rig):
    rig.create()
    rig.change_goal(SetGoal("Ship it"))
    rig.begin()
    rig.work()
    rig.end()
    assert told(rig) == []
    rig.begin("t2")
    rig.call_tool("update_goal", status="complete")
    rig.end("t2")
    assert told(rig) == [("Goal ended: Ship it", "Goal complete: Ship it")]


def test_a_message_mentions_nobody_and_can_leave_out_all_that_was_said():
    notice = Notice(1, "finished", "session-1", 0, "Finished: @all", "<!channel> [a](http://b)")
    title, body = wording.message([notice], "http://host", details=True)
    assert not any(each in title + body for each in ("@all", "<!channel>", "]("))
    assert (title + body).replace("\u2060", "").startswith(notice.title + notice.text)
    bare = wording.message([notice], "http://host", details=False)
    assert bare == ("Finished: session-1", "http://host/#/s/session-1")
    digest = wording.message([notice] * 4, "http://host", details=False)
    assert digest == ("4 notifications", "Finished: session-1\n" * 4 + "http://host/")
