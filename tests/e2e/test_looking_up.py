"""Finding sessions, and parts of them, from the command line."""

import time

from moorage.ops.scripted.steps import Refuse
from tests.support.waits import until


def test_sessions_are_found_by_folder_status_and_time(host, script):
    (elsewhere := host.root / "elsewhere").mkdir()
    assert "No session was started in" in host.cli("attach", code=1).stderr
    older, newer = host.create(), host.create()
    away = host.client.create(elsewhere).session_id
    for text in ("first", "second"):
        host.ask(older, text)
    gate = host.hold(script, away)
    host.client.send(away, "third", queue=True)

    def listed(*filters):
        return {each["sessionId"] for each in host.cli_json("ls", *filters)}

    assert listed("--here", "--since", "1h") == {older, newer}
    assert listed("--status", "working,needs-approval") == {away}
    assert "No session matches" in host.cli("ls", "--since", "now").stderr
    assert "needs-approval" in host.cli("ls", "--status", "busy", code=2).stderr

    host.client.rename(away, "last")
    assert newer in host.spawn_cli("attach", "--json").stdout.readline()
    gate.set()
    host.settle(away)
    shown = host.cli("show", "last", "--last", "1").stdout
    assert (shown.count("third"), "hold" in shown, "second" in shown) == (2, False, False)

    host.stop()
    entries = host.cli_json("replay", "--since", "1h", "--kind", "turn")["timeline"]
    assert [each["sessionId"] for each in entries] == [older] * 4 + [away] * 4
    assert "Nothing matches" in host.cli("replay", "--since", "now").stderr


def test_a_goal_that_waits_says_when_it_is_tried_again(host, script):
    script.on("the rush…", Refuse(429, "Too many requests"))
    session = host.create()
    host.client.set_goal(session, "Survive the rush")

    due_s = until(lambda: host.client.describe(session).retries_at) / 1000

    assert abs(due_s - 300 - host.turns(session)[-1].completed_at / 1000) < 1
    minute = time.strftime("%H:%M", time.localtime(due_s))
    for words, label in ((["ls"], "retry at"), (["goal", "show", session], "Next try")):
        assert minute in host.cli(*words).stdout.partition(label)[2]
    assert minute in host.cli("show", session).stdout.partition("The next try is in")[2]
    host.client.pause_goal(session)
    assert host.client.describe(session).retries_at is None
