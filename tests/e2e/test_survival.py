"""Killing the host, the keeper and Codex, and filling the disk."""

import random
import resource
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from moorage.ops.client import Approval, Message, RefusedError, ToolCall
from moorage.ops.scripted.steps import Say, Shell
from tests.support import agents
from tests.support.host import READ_ONLY, UNSANDBOXED, is_running
from tests.support.waits import PATIENCE_S, until
from tests.support.wire import APPEND, STRUCTURED, turns_completed

MOMENTS = ("agent starting", "send acknowledged", "streaming", "approval pending", "answer given")


def pause(seconds):
    """Not a wait for anything: it paces the model, or picks a random moment."""
    threading.Event().wait(seconds)


def paced(pieces, delay_s):
    for piece in pieces:
        pause(delay_s)
        yield piece


def spooled(host):
    return b"".join(path.read_bytes() for path in sorted(host.data.glob("run/*/spool/*")))


@pytest.mark.timeout(3600)
def test_killing_the_host_at_random_moments_loses_and_doubles_nothing(cold_host, script, request):
    agents.set_up(cold_host, request.config.getoption("--kill-agent"))
    host = cold_host.start()
    rounds, chance = request.config.getoption("--kill-rounds"), random.Random(1)
    moments = [MOMENTS[number % len(MOMENTS)] for number in range(rounds)]
    session = agent = None

    def kill_if(moment, condition=lambda: True):
        if moments[number] == moment:
            until(condition, moment)
            pause(chance.choice([0, 0, chance.uniform(0, 0.02), chance.uniform(0, 0.15)]))
            host.kill()
            host.start()

    for number in range(rounds):
        words = [f"word{number}.{each} " for each in range(60)]
        run = Shell(f"echo {number} >> runs.txt", ask="needs to write")
        script.on(
            f"round {number}", [Say(paced(words, 0.005)), run], Say(paced(words[::-1], 0.002))
        )
        if moments[number] == "agent starting":
            if session:
                host.client.close(session)
            with ThreadPoolExecutor() as pool:
                creating = pool.submit(agents.asking_session, host)
                agent = until(host.agent_if_any)
                kill_if("agent starting")
                session, prompts, texts = creating.result(), [], []
        prompts.append(f"round {number}")
        texts += ["".join(words), "".join(words[::-1])]

        host.client.send(session, prompts[-1])
        kill_if("send acknowledged")
        count = len(texts) - 1
        kill_if("streaming", lambda s=session, n=count: len(host.said(s)) == n)
        (prompt,) = host.settle(session).waiting
        kill_if("approval pending")
        host.client.respond(prompt, "accept")
        kill_if("answer given")
        settled = host.settle(session)

        assert (settled.turn.state, settled.session.fence) == ("completed", 1)
        assert (host.said(session), host.said(session, "user")) == (texts, prompts)
        assert (script.requests[-1].user_texts, len(script.requests)) == (prompts, 2 * number + 2)
        assert (host.work / "runs.txt").read_text().split() == [str(n) for n in range(number + 1)]
        assert [len(host.bodies(session, kind)) for kind in (ToolCall, Approval)] == [
            len(prompts)
        ] * 2
        assert host.agent() == agent
    print("kills survived:", dict(Counter(moments)))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP], ids=["SIGTERM", "SIGHUP"])
def test_a_turn_that_ends_while_the_host_is_away_is_whole_before_it_is_ready(host, script, number):
    session = host.create()
    gate, agent = host.hold(script, session), host.agent()

    assert host.signal(number) == 0
    gate.set()
    until(lambda: b"turn/completed" in spooled(host))
    host.start()

    assert host.client.turn(session).final.text == "first second"
    assert (host.agent(), len(script.requests)) == (agent, 1)


def test_an_approval_raised_while_the_host_is_down_can_be_answered(host, script):
    gate = script.gate()
    waits = (gate.wait(PATIENCE_S) and "now" for _ in range(1))
    script.on("go", [Say(waits), Shell("touch made.txt", ask="needs to write")])
    session = host.create(READ_ONLY)
    host.client.send(session, "go")
    host.kill()
    gate.set()
    until(lambda: b"requestApproval" in spooled(host))

    (prompt,) = host.start().client.approvals()
    host.client.respond(prompt, "accept")

    host.settle(session)
    assert (host.work / "made.txt").exists()


def test_a_large_backlog_is_taken_in_and_the_unload_timer_outlasts_the_host(host, script):
    session = host.create()
    gate = script.gate()
    flood = (gate.wait(PATIENCE_S) and "x" * 1000 for _ in range(3000))
    script.on("flood", Say(flood))
    host.client.send(session, "flood")
    host.kill()
    gate.set()
    until(lambda: b"turn/completed" in spooled(host))

    host.start("unload_delay_seconds = 0.001")

    assert len(host.client.turn(session).final.text) == 3_000_000
    until(lambda: not host.processes(), "the unload that was due")


def test_no_deadline_fires_before_the_waiting_output_is_taken_in(host, script):
    session = host.create()
    host.hold(script, session)
    agent = host.agent()
    agent.send_signal(signal.SIGSTOP)
    receipts = spooled(host).count(b"\nr")
    host.client.interrupt(session)
    until(lambda: spooled(host).count(b"\nr") > receipts, "the interrupt to be written")
    host.kill()
    agent.send_signal(signal.SIGCONT)
    until(lambda: b"turn/completed" in spooled(host))

    host.start("cancel_timeout_seconds = 0.000001")

    assert (host.ask(session, "again").session.fence, host.agent()) == (1, agent)


def test_a_turn_streams_through_a_restart_and_attach_shows_it_whole(host, script):
    session = host.create()
    gate = script.held("go", "Before the restart.\n\nAnd ", "after it.")
    host.client.send(session, "go")
    watcher, agent, old = host.spawn_cli("attach", session), host.agent(), host.endpoint
    lines = []
    while "Before the restart.\n" not in lines:
        lines.append(watcher.stdout.readline())

    host.cli("restart")
    gate.set()

    while "Worked for" not in lines[-1]:
        lines.append(watcher.stdout.readline())
        assert lines[-1]
    assert [line.strip() for line in lines[1:-1] if line.strip()] == [
        "› go",
        "Before the restart.",
        "And after it.",
    ]
    assert (host.agent(), host.endpoint["url"]) == (agent, old["url"])
    assert host.endpoint["pid"] != old["pid"]


def test_the_client_follows_through_a_kill_without_a_gap(host, script):
    session = host.create()
    gate = host.hold(script, session)
    with closing(host.client.follow(session)) as updates:
        assert next(updates).items[-1].body.text == "first "
        host.kill()
        gate.set()
        host.start()
        bodies = (item.body for update in updates if not update.reset for item in update.items)
        assert next(body.text for body in bodies if isinstance(body, Message)) == "first second"


STUBBORN = "(trap '' TERM; setsid env -i sleep 600 &) ; sleep 601"


@pytest.mark.parametrize("victim", ["agent", "keeper"])
def test_a_killed_child_leaves_no_process_and_the_next_input_resumes(host, script, victim):
    command = STUBBORN if victim == "agent" else STUBBORN.replace("env -i ", "")
    script.on("build", Shell(command, wait_ms=30_000))
    session = host.create(UNSANDBOXED)
    host.client.send(session, "build")
    until(lambda: host.bodies(session, ToolCall))
    agent = host.agent()
    keeper = agent.parent()
    until(lambda: [p for p in keeper.children() if p.name() == "sleep"], "the escaped process")
    family = [keeper, *keeper.children(recursive=True)]
    bystander = host.create()
    gate = host.hold(script, bystander)

    (agent if victim == "agent" else keeper).kill()

    settled = host.settle(session)
    assert [process for process in family if is_running(process)] == []
    assert (settled.turn.outcome, settled.session.status.type) == ("failure", "systemError")
    assert ("signal 9" if victim == "agent" else "keeper") in settled.turn.error.message
    assert host.bodies(session, ToolCall)[0].state == "failed"
    gate.set()
    assert host.settle(bystander).answer == "first second"
    assert host.ask(session, "go on").session.fence == 2
    assert script.requests[-1].user_texts == ["build", "go on"]


def test_a_turn_whose_end_nobody_saw_is_unverifiable(host, script):
    session = host.create()
    host.hold(script, session)
    host.kill()
    host.agent().parent().kill()

    host.start()

    item = host.client.items(session)[1]
    turn = item.body.turn_lifecycle
    assert (turn.state, turn.completed_at, turn.outcome) == ("unverifiable", None, None)
    assert (item.recovered, host.processes()) == (True, [])


def test_an_orphaned_child_is_stopped_and_its_output_waits_for_the_next_host(cold_host, script):
    host = cold_host.start("orphan_seconds = 2")
    session = host.create()
    gate = host.hold(script, session)
    host.kill()
    gate.set()

    until(lambda: not host.processes(), "the orphan's end")

    assert host.start().settle(session).answer == "first second"


def test_a_turn_that_ignores_its_interrupt_costs_the_child(cold_host, script):
    host = cold_host.start("cancel_timeout_seconds = 0.2")
    session = host.create()
    host.hold(script, session)
    host.agent().send_signal(signal.SIGSTOP)

    host.client.interrupt(session)

    assert (host.settle(session).turn.outcome, host.processes()) == ("cancellation", [])


def test_a_frozen_keeper_holds_up_neither_the_host_nor_a_takeover(host):
    session = host.create()
    old = host.processes()
    host.kill()
    host.agent().parent().send_signal(signal.SIGSTOP)

    assert host.start().client.activity(session).state == "unknown"

    assert host.client.ensure(session).fence == 2
    assert [process for process in old if is_running(process)] == []


def test_stop_ends_the_agents_that_an_earlier_stop_kept(host, script):
    session = host.create()
    host.hold(script, session)
    host.cli("stop", "--keep-agents")
    assert host.agent()

    host.cli("stop")

    assert host.processes() == []
    assert host.cli_json("ls")[0]["status"] == {"type": "notLoaded"}


def limit_writes(pid, size):
    psutil.Process(pid).rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.mark.parametrize("keeper_too", [False, True])
def test_while_writes_fail_nothing_is_acknowledged_and_afterwards_nothing_is_missing(
    host, script, keeper_too
):
    host.expects_a_fault = True  # its own log cannot be written either
    session = host.create()
    gate = host.hold(script, session)
    stalled = [host.process.pid, *([host.agent().ppid()] if keeper_too else [])]
    for pid in stalled:
        limit_writes(pid, 1)
    gate.set()

    with pytest.raises(RefusedError, match="cannot store it") as refused:
        host.client.send(session, "refused")

    assert "cannot be written" in refused.value.refusal.cause
    assert (host.http("/readyz"), host.http("/healthz")) == (503, 200)
    until(lambda: "task_complete" in next(host.codex_home.rglob("rollout-*")).read_text())
    assert host.said(session) == ["first "]
    assert (host.metric("ready"), host.metric("commit_failures_total") > 0) == (0, True)
    for pid in stalled:
        limit_writes(pid, resource.RLIM_INFINITY)
    assert host.settle(session).answer == "first second"
    until(lambda: host.http("/readyz") == 200)
    assert (host.said(session, "user"), len(script.requests)) == (["hold"], 1)


def test_a_second_host_names_the_first(host):
    assert f"pid {host.process.pid}" in host.cli("serve", code=1).stderr
    assert host.http("/readyz") == 200


def test_a_damaged_record_makes_one_session_read_only(host):
    host.has_damage = True
    broken, sound = host.create(), host.create()
    host.ask(broken, "go")
    host.stop()
    host.start().client.rename(broken, "a title to damage")
    host.stop()
    file = host.data / "log" / "data.mdb"
    event = b'"session.title_set","title":"a title to d'
    file.write_bytes(file.read_bytes().replace(event, event[:-1] + b"D"))

    host.start()

    with pytest.raises(RefusedError, match=r"read-only.*position \d+") as refused:
        host.client.send(broken, "more")
    assert refused.value.code == "agent_session_journal_unreadable"
    assert host.said(broken) == ["done: go"]
    replayed = host.cli("replay", broken, code=1)
    assert ("done: go" in replayed.stdout, "at position" in replayed.stderr) == (True, True)
    assert host.ask(sound, "go").answer == "done: go"
    assert f"session {broken}" in host.cli("store", "check", code=1).stdout


def test_a_backup_beside_a_running_host_restores_without_sending_anything_again(host, script):
    session = host.create()
    gate = host.hold(script, session)
    host.client.send(session, "queued", queue=True)
    cursor = host.client.history(session).page.live_cursor
    host.cli("store", "backup", host.root / "backup")
    gate.set()
    host.settle(session)
    for command in (["rebuild"], ["compact"], ["restore", host.root / "backup"]):
        assert "already running" in host.cli("store", *command, code=1).stderr
    host.stop()

    for command in (["restore", host.root / "backup"], ["rebuild"], ["compact"], ["check"]):
        host.cli("store", *command)

    host.start()
    assert (host.said(session), host.turns(session)[0].state) == (["first "], "unverifiable")
    assert host.client.history(session, "after", cursor).reset == "epoch_changed"
    host.ask(session, "go on")
    assert script.requests[-1].user_texts == ["hold", "queued", "go on"]


@pytest.mark.timeout(600)
def test_stored_and_sent_bytes_grow_in_line_with_a_long_answer(host, script, request):
    """The window shrinks with the duration, so there are as many commits as in 60 s at 60 ms."""
    seconds, chance = request.config.getoption("--stream-seconds"), random.Random(1)
    host.stop()
    host.start(f"coalesce_ms = {seconds}")
    pieces = [chance.randbytes(50).hex() for _ in range(10_000)]
    script.on("long", Say(paced(pieces, seconds / len(pieces))))
    session, wire = host.create(), host.wire((STRUCTURED, APPEND))
    wire.call("subscribe", sessionId=session)
    file = host.data / "log" / "data.mdb"
    before = file.stat().st_size

    host.client.send(session, "long")

    while "final" not in str(wire.receive().get("params", {}))[:4000]:
        pass
    answer = wire.follow_until(turns_completed(1))[-1]
    assert answer["body"]["blocks"][0]["text"] == "".join(pieces)
    grown = file.stat().st_size - before
    print(f"{answer['revision']} writes, {grown} bytes stored, {wire.bytes_received} received")
    assert answer["revision"] > 100
    assert max(grown, wire.bytes_received) < 5_000_000
    assert len(spooled(host)) < 2_000_000
