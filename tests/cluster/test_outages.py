"""What becomes of turns when Ray, or a whole node, dies."""

import psutil
import pytest

from moorage.ops.client import RefusedError, ToolCall
from moorage.ops.scripted.steps import HostTool, Shell
from tests.support.cluster import kill
from tests.support.host import UNASKED, is_running
from tests.support.model import result_in
from tests.support.waits import until

AWAY = "node a, which cannot be reached"


def test_the_death_of_ray_ends_no_turn_and_no_check(host, script, ray):
    talking, checked = host.create_on("a", cpus=1.5), host.create_on("a", UNASKED)
    gate = host.hold(script, talking)
    script.on("finish…", HostTool("update_goal", {"status": "complete"}))
    check = "echo once >> checks; until test -e go; do sleep 0.1; done; echo passed"
    host.client.set_goal(checked, "finish", check=check)
    until((host.work / "checks").exists)
    agents = host.on("a", "app-server")

    ray.kill("a")
    until(lambda: host.waits_for(talking) == host.waits_for(checked) == AWAY)
    gate.set()
    (host.work / "go").touch()
    assert host.client.send(talking, "meanwhile", queue=True).dispatch_state == "pending"
    assert host.cli("ls").stdout.count("node lost") == 2
    until(lambda: host.node("a").state == "lost")
    assert [host.metric("node_up", node=each) for each in "ab"] == [0, 1]
    assert "waiting for node a" in host.cli("diff", talking, code=1).stderr
    host.kill()
    host.start()
    assert (host.waits_for(talking), host.turns(talking)[0].state) == (AWAY, "running")
    ray.start("a")

    assert host.settle(talking).answer == "done: meanwhile"
    assert host.said(talking) == ["first second", "done: meanwhile"]
    assert host.notices(talking) == [f"Waiting for {AWAY}.", "Node a is back."]
    assert host.settle(checked).session.goal.status == "complete"
    assert result_in(script.asked("finish")[-1])["goal"]["status"] == "complete"
    assert (host.work / "checks").read_text() == "once\n"
    assert "on node a" in host.waits_for(host.client.fork(checked).session_id)

    # The whole cluster starts afresh, and knows nothing of what it had.
    gate = host.hold(script, talking, "hold on")
    for name in ("head", "a", "b"):
        ray.kill(name)
    until(lambda: host.waits_for(talking))
    gate.set()
    ray.start_head()
    ray.start()
    assert host.settle(talking).answer == "first second"
    assert (all(map(is_running, agents)), host.client.describe(talking).fence) == (True, 1)


def test_a_dead_node_ends_only_its_own_turns_and_a_stale_agent_cannot_write(cold_host, script, ray):
    host, ticks = cold_host, cold_host.work / "ticks"
    host.cluster_config = "lost_after_seconds = 3"
    host.start("")
    dead, stale, other = (host.create_on(each, UNASKED) for each in "aab")
    at_rest = host.create_on("a")
    host.client.close(at_rest)
    host.ask(dead, "remember the heron")
    host.hold(script, dead, "hold here")
    others_gate = host.hold(script, other, "hold there")
    stale_gate = script.held("work", "stale ", "words")
    loop = Shell("while :; do echo x >> ticks; sleep 0.05; done", wait_ms=300)
    script.on("work", loop, *script.responses("work"))
    host.client.send(stale, "work")
    until(lambda: host.said(stale) == ["stale "])
    its_keeper = max(host.on("a", "keeper.py"), key=lambda each: each.create_time())
    survivors = [its_keeper, *its_keeper.children(recursive=True)]

    # One agent dies with the node. For the other it is as if only the network had gone.
    ray.kill("a")
    kill(set(host.on("a")) - set(survivors))

    for session in (dead, stale):
        settled = host.settle(session)
        assert (settled.turn.state, settled.turn.outcome) == ("unverifiable", None)
        assert "given up" in host.notices(session)[-1]
    until(lambda: [host.waits_for(each) for each in (dead, at_rest, other)] == [AWAY, AWAY, None])
    others_gate.set()
    assert host.settle(other).answer == "first second"
    stale_gate.set()
    size = ticks.stat().st_size
    until(lambda: ticks.stat().st_size > size)
    assert host.client.send(dead, "and now?").dispatch_state == "pending"
    script.on("count", Shell("wc -l < ticks"))

    ray.start("a")

    assert host.settle(dead).answer == "done: and now?"
    assert "remember the heron" in script.asked("and now?")[0].user_texts
    assert [each for each in survivors if is_running(each)] == []
    assert host.ask(stale, "count").answer == "done: count"
    assert host.said(stale) == ["stale ", "done: count"]
    assert int(host.bodies(stale, ToolCall)[-1].output.head) == len(ticks.read_text().split())
    assert (host.waits_for(at_rest), host.client.describe(stale).fence) == (None, 2)


def test_nothing_on_a_lost_node_is_said_to_have_stopped_until_the_node_is_back(host, script, ray):
    closed, rebooted = host.create_on("a"), host.create_on("a")
    host.hold(script, closed, "hold one")
    host.hold(script, rebooted, "hold two")
    its_keeper = max(host.on("a", "keeper.py"), key=lambda each: each.create_time())
    ray.kill("a")
    kill([its_keeper, *its_keeper.children(recursive=True)])

    with pytest.raises(RefusedError, match="its node, a, cannot be reached"):
        host.client.archive(closed)
    assert host.client.describe(closed).archived
    assert host.on("a", "app-server")
    ray.start("a")

    until(lambda: host.client.describe(closed).status.type == "notLoaded")
    assert host.turns(closed)[0].outcome == "cancellation"
    assert host.settle(rebooted).turn.state == "unverifiable"
    assert host.processes() == []

    host.hold(script, rebooted, "hold three")
    ray.kill("a")
    assert "may still be running" in host.cli("stop", code=1).stderr
    assert "left on these nodes: a." in host.output
    ray.start("a")
    assert (host.cli("stop").stdout, host.processes()) == ("Stopped.\n", [])


def test_an_agent_ends_itself_when_its_host_stays_away_and_a_dead_relay_is_replaced(
    cold_host, script, ray
):
    host = cold_host.start("orphan_seconds = 5")
    session = host.create_on("a")
    gate = host.hold(script, session)
    kill(ray.relays())
    gate.set()
    assert host.settle(session).answer == "first second"

    own = psutil.Process(host.process.pid)
    kill([own, *own.children()])  # with its driver, so that nothing says goodbye
    until(lambda: not host.processes())
    assert len(ray.relays()) == 2


def test_a_node_that_cannot_run_a_relay_says_why_and_is_not_used(cold_host, ray):
    (ray.data("a") / "config.toml").write_text("no_such_key = 1")
    host = cold_host.start()

    until(lambda: host.node("a").state == "unusable")

    assert "no_such_key" in host.cli("nodes").stderr
    assert host.client.describe(host.create()).node == "b"
    assert "none can be used now" in host.waits_for(host.create_on("a"))
