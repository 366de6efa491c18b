"""Archiving and deleting go on to their end, whoever leaves or dies. So does the host's watch."""

import json
import os
import signal
import sys

import pytest

from moorage.ops.scripted.steps import HostTool
from moorage.storage import log
from moorage.storage.store import Store
from tests.support.model import result_in
from tests.support.waits import until


def call(host, script, session, tool, **arguments):
    script.on(prompt := f"call {len(script.requests)}", HostTool(tool, arguments))
    host.ask(session, prompt)
    return result_in(script.asked(prompt)[-1])


def thread_of(host, script, session):
    thread = call(host, script, session, "create_thread", prompt="help")["threadId"]
    host.settle(thread)
    return thread


def ids(host, **options):
    return {each.session_id for each in host.client.sessions(**options)}


def cut_off(host, how, method, is_recorded, **params):
    """While the session's agent, which is frozen, has yet to stop."""
    (agent := host.agent()).suspend()
    wire = host.wire()
    wire.socket.send(json.dumps({"jsonrpc": "2.0", "id": 9, "method": method, "params": params}))
    until(is_recorded)
    host.kill() if how == "kill" else wire.socket.close()
    agent.kill()
    if how == "kill":
        host.start()


@pytest.mark.parametrize("how", ["kill", "disconnect"])
def test_a_forced_delete_that_is_cut_off_still_removes_the_worktree_and_branch(host, how):
    host.make_repository()
    session = host.create(worktree=True)
    path = host.client.describe(session).worktree.path
    with open(f"{path}/notes.txt", "a") as notes:
        notes.write("unsaved\n")

    def is_recorded():
        with Store(host.data / "log", readonly=True) as store, store.read() as txn:
            state = log.load(txn, session).state
        return state.lifecycle.deleting or not state.exists

    cut_off(host, how, "agentSession.delete", is_recorded, sessionId=session, discardChanges=True)

    until(lambda: not ids(host) and host.git("branch").split() == ["*", "main"])
    assert not os.path.exists(path)
    until(lambda: "is done with the files" in host.cli("replay", "cleanup:host").stdout)
    assert "agree" in host.cli("replay", "cleanup:host", "--verify").stdout


@pytest.mark.parametrize("how", ["kill", "disconnect"])
def test_an_archive_that_is_cut_off_still_reaches_the_whole_tree(host, script, how):
    root = host.create()
    tree = {root, child := thread_of(host, script, root), leaf := thread_of(host, script, child)}
    host.client.close(child), host.client.close(leaf)

    def is_recorded():
        return ids(host, archived=True) == {root}

    cut_off(host, how, "agentSession.archive", is_recorded, sessionId=root)

    until(lambda: ids(host, archived=True) == tree)


def test_unarchiving_brings_back_what_was_archived_along_and_a_working_fork_goes_on(host, script):
    root = host.create()
    along, earlier = thread_of(host, script, root), thread_of(host, script, root)
    host.client.archive(earlier)
    idle, working = (host.client.fork(root).session_id for _ in range(2))
    gate = script.held("hold")
    host.client.send(working, "hold")
    until(lambda: host.said(working)[-1:] == ["first "])

    said = host.cli("archive", root).stdout

    assert f"with 2 sessions below it.\nIts fork {working[:8]} is at work, and goes on." in said
    gate.set()
    assert (host.settle(working).answer, ids(host)) == ("first second", {working})
    assert set(host.cli_json("unarchive", root)["changed"]) == {along, idle}
    assert ids(host, archived=True) == {earlier}


FAULTY = """#!{python}
import signal, pykka
from moorage.ops.cli.app import main

def fail(*_):
    (ref,) = pykka.ActorRegistry.get_by_class_name({name!r})
    sound = ref.actor_class.handle
    def once(*_):
        ref.actor_class.handle = sound
        raise SystemError("a planted fault")
    ref.actor_class.handle = once
    ref.tell(None)

signal.signal(signal.SIGUSR1, fail)
main()
"""


def start_with_a_fault_in(host, name):
    (program := host.root / "faulty").write_text(FAULTY.format(python=sys.executable, name=name))
    program.chmod(0o700)
    host.expects_a_fault = True
    sound, host.program = host.program, str(program)
    host.start().program = sound


@pytest.mark.parametrize("name", ["Toolbox", "StreamingActor", "Alarms"])
def test_an_actor_that_restarts_is_not_ready_meanwhile_and_loses_no_call(cold_host, script, name):
    start_with_a_fault_in(host := cold_host, name)
    waiter, waited = host.create(), host.create()
    gate = host.hold(script, waited)
    script.on("wait", HostTool("wait_threads", {"targets": [{"threadId": waited}]}))
    host.client.send(waiter, "wait")
    until(lambda: host.client.activity(waiter).has_live_work)

    host.process.send_signal(signal.SIGUSR1)

    until(lambda: host.http("/readyz") == 503)
    until(lambda: host.http("/readyz") == 200)
    gate.set()
    assert host.settle(waiter).turn.outcome == "success"
    assert "first second" in json.dumps(result_in(script.asked("wait")[-1]))


@pytest.mark.parametrize("name", ["Writer", "Supervisor"])
def test_a_host_that_loses_a_vital_actor_exits_and_leaves_its_agents(cold_host, script, name):
    start_with_a_fault_in(host := cold_host, name)
    gate = host.hold(script, session := host.create())
    agent = host.agent()

    assert host.signal(signal.SIGUSR1) == 1

    assert f"The {name.lower()} actor failed" in host.output
    host.start()
    gate.set()
    assert (host.settle(session).answer, host.agent()) == ("first second", agent)
