"""Where sessions go, and what they can do there. The host cannot see any node's files."""

import base64
import json
from pathlib import Path

import psutil
import pytest

from moorage.ops.client import Placement, RefusedError, TextBlock
from moorage.ops.scripted.steps import HostTool, Shell
from tests.agents.test_contract import picture
from tests.support.guardian import GUARDED, sent
from tests.support.model import result_in
from tests.support.waits import until

HOST_KEY, NODE_KEY = "sk-of-the-host-0123456789", "sk-of-the-node-0123456789"


def test_sessions_spread_by_their_resources_and_wait_for_room_and_stop_leaves_nothing(
    cold_host, script, ray
):
    host = cold_host
    host.cluster_config = "give_way_after_seconds = 0.5"
    host.start("")
    big = Placement(cpus=1.5)
    first, second = host.create(placement=big), host.create(placement=Placement(cpus=0.25))
    nodes = [host.client.describe(each).node for each in (first, second)]
    assert sorted(nodes) == ["a", "b"]
    third = host.create(placement=big)
    assert host.client.describe(third).node == nodes[1]
    gates = [host.hold(script, each, f"hold {each}") for each in (first, second, third)]

    started = host.cli("run", "my turn", "--detach", "--cpus", 1, "--model", "chosen-early")
    late = started.stdout.strip()
    assert started.stderr == "Waiting for 1 CPU and 1,024 MiB on a node.\n"
    huge = host.create(placement=Placement(("gpu=a100",), memory_mib=9000))
    assert host.waits_for(huge).endswith("on a node matching gpu=a100; none is that large")
    nowhere = host.cli("run", "never", "--on", "tpu", "--timeout", 1, code=124).stderr
    assert ("no such node offers CPUs" in nowhere, "is deleted" in nowhere) == (True, True)
    assert len(host.client.sessions()) == 5
    assert "is waiting for 1 CPU" in host.cli("clear", late, code=1).stderr
    assert "still waiting for 1 CPU" in host.cli("wait", late, "--timeout", 0.1, code=124).stderr
    assert host.cli("ls").stdout.count("needs room") == 2
    assert host.metric("sessions_waiting", reason="room") == 2
    host.client.delete(huge)
    listed = {each["name"]: each for each in host.cli_json("nodes")}
    assert [each["sessionId"] for each in listed[nodes[0]]["agents"]] == [first]
    assert (listed["a"]["labels"], listed["head"]["agents"]) == ({"gpu": "a100"}, [])
    assert host.metric("node_agents", node=nodes[1]) == 2
    assert host.metric("node_cpus_reserved", node=nodes[1]) == 1.75

    host.kill()
    host.start()
    assert host.waits_for(late) == "1 CPU and 1,024 MiB on a node"
    gates[0].set()
    assert host.settle(late).answer == "done: my turn"
    assert script.asked("my turn")[0].body["model"] == "chosen-early"
    assert host.client.describe(late).node == nodes[0]
    statuses = [host.client.describe(each).status.type for each in (first, second, third)]
    assert statuses == ["notLoaded", "active", "active"]
    assert script.asked("never") == []

    # It goes back to the node that has its conversation, even when the other has room.
    host.hold(script, late, "keep the room")
    host.client.archive(third)
    host.client.send(first, "again")
    until(lambda: host.waits_for(first) == f"1.5 CPUs and 1,024 MiB on node {nodes[0]}")
    host.client.close(late)
    assert host.settle(first).answer == "done: again"

    assert (len(ray.relays()), len(ray.holds())) == (2, 4)
    host.cli("stop", "--keep-agents")
    assert len(host.processes("keeper.py")) == 2
    assert host.cli("stop").stderr == ""
    assert (ray.relays(), ray.holds(), host.processes(), host.runs()) == ([], [], [], [])
    assert host.cli("stop").stdout == "No host is running.\n"


def test_a_session_has_its_clone_and_all_its_tools_on_its_node(cold_host, script, ray):
    host = cold_host
    host.make_repository()
    host.git("checkout", "-qb", "topic")
    (host.work / "AGENTS.md").write_text("Never touch the blue door.")
    host.git("add", ".")
    host.git("commit", "-qm", "Add a rule")
    host.git("checkout", "-q", "main")
    host.env["HOST_API_KEY"] = HOST_KEY
    host.give_agents(NODE_API_KEY=NODE_KEY)
    host.start()
    of_other_tests = set((ray.nodes / "a").glob("data-worktrees/*"))
    script.on("edit", Shell("echo two >> notes.txt; echo $NODE_API_KEY on $NODE | tee new.txt"))

    source = ("--repo", f"file://{host.work}", "--ref", "topic")
    ran = host.cli("run", "edit", *source, "--on", "gpu", "--approvals", "never")

    (session,) = host.client.sessions()
    own, clone = session.session_id, Path(session.cwd)
    assert (session.node, clone.parent) == ("a", ray.nodes / "a/data-worktrees")
    assert f"Working in {clone} on node a." in ran.stderr
    assert not Path(f"/proc/{host.process.pid}/root{clone}").exists()
    assert "blue door" in sent(script.requests[0])
    assert ("[REDACTED] on a" in ran.stderr, NODE_KEY in ran.stderr) == (True, False)
    seen = [*host.processes(), *ray.relays()]
    assert not any(HOST_KEY in each.environ().values() for each in seen)
    assert not any(name.startswith("RAY_") for name in host.agent().environ())
    assert "ray" not in {
        Path(m.path).parent.name for m in psutil.Process(host.process.pid).memory_maps()
    }
    difference = host.cli("diff", own).stdout
    assert ("+two" in difference, "b/new.txt" in difference) == (True, True)

    host.ask(own, [TextBlock("look"), host.client.upload_image(own, picture())])
    assert base64.b64encode(picture()[:6]).decode() in json.dumps(script.requests[-1].body)

    complete = HostTool("update_goal", {"status": "complete"})
    script.in_turns("the flag…", [complete], [Shell("touch flag"), complete])
    host.client.set_goal(own, "Raise the flag", check="echo on $NODE; test -e flag")
    assert host.settle(own).session.goal.status == "complete"
    assert result_in(script.asked("the flag")[1])["check"]["output"] == "on a"

    script.on("delegate", HostTool("create_thread", {"prompt": "help me", "worktree": True}))
    script.on("help me…", Shell("echo $NODE > helped"))
    host.ask(own, "delegate")
    thread = host.settle(result_in(script.asked("delegate")[-1])["threadId"]).session
    assert (thread.node, Path(thread.cwd, "helped").read_text()) == ("a", "a\n")
    assert "b/helped" in host.client.diff(thread.session_id).diff
    fork = host.client.fork(own)
    assert (fork.node, fork.cwd) == ("a", session.cwd)

    # It takes all of the node, so its reviewer must need no more.
    full = Placement(("b",), cpus=2)
    guarded = host.client.create(repo=str(host.work), ref="topic", settings=GUARDED, placement=full)
    script.on("ask", Shell("touch allowed", ask="to write"))
    host.ask(guarded.session_id, "ask")
    assert Path(guarded.cwd, "allowed").exists()
    assert "blue door" in sent(script.reviews[0])
    assert {each.source for each in host.node("b").agents} == {"client", "guardian"}

    host.client.delete(fork.session_id)
    host.cli("delete", thread.session_id, "--force")
    assert "uncommitted changes" in host.cli("delete", own, code=1).stderr
    host.cli("delete", own, "--force")
    assert set(clone.parent.iterdir()) == of_other_tests


def test_a_directory_leads_to_the_node_that_has_it(host, ray):
    (only_on_b := ray.nodes / "b" / host.root.name).mkdir()
    for _ in range(2):
        made = host.cli("run", "go", "--cwd", only_on_b, "--detach")
        assert made.stderr == f"Working in {only_on_b} on node b.\n"

    refused = host.cli("run", "go", "--cwd", only_on_b, "--on", "a", code=1).stderr
    assert f"No node can take the session. a: There is no directory {only_on_b}." in refused
    with pytest.raises(RefusedError, match=r"cannot be cloned: .*does not exist"):
        host.client.create(repo="/no/such/repository")
    assert "cannot be handed off" in host.cli("handoff", made.stdout.strip(), code=1).stderr
    refused = host.cli("configure", made.stdout.strip(), "--env", "CI=1", code=2).stderr
    assert "that node's PATH and HOME" in refused
    assert len(host.client.sessions()) == 2

    here = host.client.create(host.root, agent="demo", placement=Placement(("local",)))
    assert (here.node, here.location.execution_host_id) == (None, "local")


def test_a_worktree_is_made_and_set_up_on_the_node_that_has_the_project(host, script, ray):
    (project := ray.nodes / "b" / host.root.name).mkdir()
    files = {".gitignore": ".env", ".worktreeinclude": ".env", ".env": "A=1\n"}
    for name, text in (files | {"moorage.toml": 'setup = "cat .env >> made"'}).items():
        (project / name).write_text(text)
    for words in (("init", "-q", "-b", "main"), ("add", "."), ("commit", "-qm", "Start")):
        host.git(*words, cwd=project)
    script.on("look", Shell("cat made; echo $MOORAGE_SOURCE"))

    session = host.client.create(project, base="main", branch="mine")
    host.client.respond(host.ask(session.session_id, "look").waiting[0], "accept")

    assert host.settle(session.session_id).answer == "done: look"
    assert (session.node, session.worktree.branch) == ("b", "mine")
    assert Path(session.cwd, "made").read_text() == "A=1\n"
    assert str(project) in script.requests[-1].tool_outputs[0]
