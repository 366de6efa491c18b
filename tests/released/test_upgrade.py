"""The released program beside today's, each on the real Codex."""

from pathlib import Path

import pytest

from moorage.ops.scripted.steps import HostTool, Say, Shell
from tests.released import installed
from tests.released.installed import RELEASED, TODAY
from tests.support import agents
from tests.support.guardian import mark, marks
from tests.support.host import is_running
from tests.support.model import DENY, result_in
from tests.support.subagents import spawn
from tests.support.waits import PATIENCE_S, until

COMPLETE = HostTool("update_goal", {"status": "complete"})


@pytest.fixture(autouse=True)
def _needs_the_release():
    installed.need()


@pytest.fixture
def released_host(cold_host):
    """Its `cli` is the released one too. Today's client need not work on it, so it is not used."""
    cold_host.program = RELEASED
    cold_host.configure()  # with no prices, which it would not know
    return cold_host.start()


def start(host, prompt, *options):
    return host.cli("run", "--detach", *options, prompt).stdout.strip()


def asked(host, session):
    """The id of the approval for which the session stops."""
    (approval,) = host.cli_json("wait", session, code=3)["approvals"]
    return approval["id"]


def answer(host, session):
    return host.cli("wait", session).stdout.strip()


def said(host, session):
    bodies = (item["body"] for item in host.cli_json("show", session)["items"])
    return [each["blocks"][0]["text"] for each in bodies if each.get("role") == "assistant"]


def listed(host, *options):
    return {each["sessionId"] for each in host.cli_json("ls", *options)}


@pytest.mark.parametrize("how", ["restart", "kill"])
def test_an_open_approval_and_a_queued_message_outlast_the_upgrade(released_host, script, how):
    host = released_host
    script.on("first", mark(host, "before"), mark(host, "across"), Say("One."))
    script.on("second", HostTool("get_goal"), Shell("echo queued >> marks"), Say("Two."))
    session = start(host, "first")
    host.cli("approve", asked(host, session))
    approval = asked(host, session)
    host.cli("send", session, "--queue", "second")
    agent, old = host.agent(), host.process
    assert marks(host) == ["before"]

    host.program = TODAY
    if how == "restart":
        host.cli("restart")
        old.wait(PATIENCE_S)
    else:
        host.kill()
        host.start()

    assert host.endpoint["pid"] != old.pid
    assert [each["id"] for each in host.cli_json("approvals")] == [approval]
    host.cli("approve", approval)
    assert answer(host, session) == "Two."
    assert marks(host) == ["before", "across", "queued"]
    assert [turn.outcome for turn in host.turns(session)] == ["success", "success"]
    assert (host.said(session), len(script.requests)) == (["One.", "Two."], 6)
    assert script.requests[-1].user_texts == host.said(session, "user") == ["first", "second"]
    assert (host.agent(), host.client.describe(session).fence) == (agent, 1)
    host.cli("stop")
    until(lambda: not is_running(agent), "today's host to end the agent of the released one")


@pytest.fixture
def surveyor(host, script):
    """A session on today's host with a long output, whose sub-agent works until the gate is set."""
    script.on("survey", Shell("seq 20000"), spawn("codex", "inner task"), Say("Surveyed."))
    script.on("ask first", mark(host, "asked"), Say("Noted."))
    script.on("finish the job…", COMPLETE, Say("Finished."))
    gate, session = script.held("inner task"), host.create()
    host.client.send(session, "survey")
    until(lambda: host.client.describe(session).status.subagents and host.said(session))
    until(lambda: host.client.turn(session).state == "completed")
    return session, gate


def test_the_released_command_line_drives_todays_host(host, surveyor):
    busy, gate = surveyor
    host.program = RELEASED
    host.configure()

    assert [each["status"]["type"] for each in host.cli_json("ls")] == ["active"]
    gate.set()
    assert answer(host, busy) == "Surveyed."
    shown = host.cli("show", busy).stdout
    assert ("seq 20000" in shown, "\n  3\n" in shown, "Surveyed." in shown) == (True, True, True)

    ran = host.cli("run", "--wait-for-person", "--title", "work", "hello")
    assert ran.stdout == "done: hello\n"
    (session,) = listed(host) - {busy}
    host.cli("send", "work", "ask first")
    approval = asked(host, "work")
    assert [each["id"] for each in host.cli_json("approvals")] == [approval]
    host.cli("approve", approval)
    assert (answer(host, "work"), marks(host)) == ("Noted.", ["asked"])
    host.cli("goal", "set", "work", "finish the job", "--check", "true")
    assert answer(host, "work") == "Finished."
    assert host.cli_json("goal", "show", "work")["status"] == "complete"

    fork = host.cli_json("fork", "work")["sessionId"]
    assert said(host, fork) == ["done: hello", "Noted.", "Finished."]
    host.cli("archive", fork)
    assert (listed(host), listed(host, "--archived")) == ({busy, session}, {fork})
    host.cli("unarchive", fork)
    assert host.cli("send", fork, "again", "--wait").stdout == "done: again\n"
    host.cli("delete", fork)
    assert (listed(host), listed(host, "--archived")) == ({busy, session}, set())


def test_the_released_python_client_drives_todays_host(host, surveyor):
    tour = Path(__file__).with_name("client_tour.py")

    printed = installed.run_python(tour, host.work, surveyor[0], env=host.env)

    assert (printed, marks(host)) == ("agent_session_not_found\n", ["asked"])


def converse(host, script):
    """Approvals, a kill, steering, new settings, a compaction, a fork and a handoff."""
    script.on("ask", mark(host, "allowed"), mark(host, "denied"))
    session = start(host, "ask")
    approval = asked(host, session)
    host.kill()
    host.start()
    host.cli("approve", approval)
    host.cli("deny", asked(host, session), "--reason", "Not that one.")
    answer(host, session)

    gate = script.held("hold")
    host.cli("send", session, "hold")
    until(lambda: script.asked("hold"))
    host.cli("send", session, "steer")
    gate.set()
    assert answer(host, session) == "first second\n\ndone: steer"

    host.cli("configure", session, "--instructions", "Be brief.")
    host.cli("compact", session)
    fork = host.cli_json("fork", session)["sessionId"]
    host.cli("send", fork, "in the fork", "--wait")
    conversation, host.agent_env = host.cli_json("handoff", session)["command"][-1], {}
    agents.run_alone(host, "exec", "--skip-git-repo-check", "resume", conversation, "elsewhere")
    host.cli("send", session, "back", "--wait")
    assert said(host, session)[-2:] == ["done: elsewhere", "done: back"]
    return session


def work_alone(host, script):
    """The Guardian's allow and denial, a goal with a check in a worktree, and a thread."""
    script.judge("reckless", DENY)
    script.on("guarded", mark(host, "careful"), mark(host, "reckless"))
    host.cli("run", "--approvals", "guardian", "guarded")

    script.in_turns("make it pass…", [COMPLETE], [Shell("touch ok"), COMPLETE, Say("Green.")])
    done = host.cli("run", "--worktree", "--check", "test -e ok", "make it pass")
    assert done.stdout == "Green.\n"

    def wait_for_it(request):
        return HostTool("wait_threads", {"targets": [{"threadId": result_in(request)["threadId"]}]})

    script.on("delegate", HostTool("create_thread", {"prompt": "a part"}), wait_for_it)
    parent = start(host, "delegate")
    answer(host, parent)
    assert "done: " in script.asked("delegate")[-1].tool_outputs[-1]
    host.cli("archive", parent)


def everything(host):
    lists = [host.cli_json("ls", *which) for which in ((), ["--archived"], ["--reviewers"])]
    ids = [each["sessionId"] for sessions in lists for each in sessions]
    return {"ls": lists, "show": {each: host.cli_json("show", each) for each in ids}}


def cut_to(released, today):
    """Today's JSON without the fields that the release did not have."""
    if isinstance(released, dict) and isinstance(today, dict):
        return {key: cut_to(released[key], today[key]) for key in today if key in released}
    if isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        return list(map(cut_to, released, today))
    return today


def verified(host, source):
    result = host.cli_json("replay", source, "--verify", "--strict")
    assert (result["ok"], result["difference"], result["driftedCommits"]) == (True, None, 0)
    return result["commits"]


def test_a_released_store_and_its_bundles_verify_and_open_whole(released_host, script):
    host = released_host
    host.make_repository()
    session = converse(host, script)
    work_alone(host, script)
    assert marks(host) == ["allowed", "careful"]
    host.stop()
    before = everything(host)
    assert list(map(len, before["ls"])) == [4, 2, 1]
    bundles = {each: host.root / f"{each}.moorage" for each in before["show"]}
    for each, bundle in bundles.items():
        host.cli("export", each, "-o", bundle)

    host.program = TODAY
    lengths = {each: verified(host, bundle) for each, bundle in bundles.items()}
    assert verified(host, session) == lengths[session], "before a host of today has opened it"
    host.start()

    assert cut_to(before, everything(host)) == before
    host.stop()
    # The stop left one thing to do, which was to release the reviewer. Nothing else is owed.
    (reviewer,) = before["ls"][-1]
    grown = {each for each, length in lengths.items() if verified(host, each) != length}
    assert grown <= {reviewer["sessionId"], reviewer["parentSessionId"]}
    host.cli("store", "check")
    host.cli("store", "rebuild")
    assert cut_to(before, everything(host)) == before
    assert host.start().ask(session, "and today").answer == "done: and today"
    assert script.requests[-1].user_texts[-2:] == ["back", "and today"]
