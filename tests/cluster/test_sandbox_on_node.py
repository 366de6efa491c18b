"""The host's own sandbox on a node."""

from moorage.ops.client import Settings
from moorage.ops.scripted.steps import HostTool, Shell
from tests.support import walls
from tests.support.agents import only


@only("opencode")
def test_an_agent_and_its_check_are_confined_on_a_node(agent, cold_host, script, targets):
    host = cold_host.start(walls.hiding(targets))
    settings = Settings("never", sandbox=walls.sandbox_for(targets), confine_checks=True)
    session = host.create_on("a", settings)
    host.ask(session, "hello")
    (run,) = host.runs()
    commands = walls.probe(host, targets, run)
    script.on("go", Shell(" && ".join(commands)))
    script.on("Try…", HostTool("update_goal", {"status": "complete"}))

    host.ask(session, "go")
    assert walls.tried(host) == walls.promised("OpenCode, ACP agents")
    (host.work / "tried").unlink()
    host.client.set_goal(session, "Try it", check=" && ".join(commands))

    assert host.settle(session).session.goal.status == "complete"
    assert walls.tried(host) == walls.promised("A confined check")
