"""Caps, quotas and fallbacks on the real agents. Each request to the model costs ten cents."""

import time

import pytest

from moorage.ops.client import BlockingClient, RefusedError, Status
from moorage.ops.scripted.steps import Call, HostTool, Quota, Say, Shell, Used
from tests.support.agents import only
from tests.support.guardian import sent
from tests.support.host import UNASKED
from tests.support.model import Script, result_in
from tests.support.waits import PATIENCE_S, until

TEN_CENTS = Used(input=9000, cached_input=0, output=100, reasoning=0)
COMPLETE = HostTool("update_goal", {"status": "complete"})


class Greedy(Script):
    """It runs commands without end, unless a reply is set. Once `allowed` requests have been
    answered, the next ones stay under way, as they would for some seconds on a real model."""

    def __init__(self):
        super().__init__()
        self.allowed, self.count, self.released = 10**6, 0, self.gate()

    def __call__(self, request):
        self.count += 1
        if self.count > self.allowed:
            self.released.wait(4 * PATIENCE_S)
        reply = super().__call__(request)
        is_done = isinstance(reply[0], Say) and str(reply[0].text).startswith("done: ")
        asked = request.user_texts[-1]
        is_endless = is_done and not (asked.startswith("Just one") or "<summary>" in asked)
        return [Shell(f"echo {self.count}")] if is_endless else reply


@pytest.fixture
def script():
    yield (greedy := Greedy())
    greedy.open_all_gates()


@pytest.fixture(autouse=True)
def ten_cents_each(cold_host):
    cold_host.model.usage_of = lambda request: TEN_CENTS


def all_have_stopped(host):
    found = host.client.sessions()
    return not any(
        each.status.subagents or host.client.activity(each.session_id).turn_id for each in found
    )


def notices(host):
    told = host.wire().request("notifications.list", {"after": 0})["result"]["notifications"]
    return [each["text"] for each in told if "cap of" in each["text"]]


SUB_AGENT = {
    "codex": Call("spawn_agent", {"task_name": "help", "message": "help out"}, "collaboration"),
    "claude": Call(
        "Agent", {"description": "Help", "prompt": "help out", "run_in_background": True}
    ),
}


@only("codex", "claude", "opencode")
def test_no_tool_gets_an_agent_past_its_cap(any_host, agent, script):
    host = any_host
    # Nearly all in input, since Claude Code tells of a sub-agent's output only at a turn's end.
    host.model.usage_of = lambda request: Used(10_000, 0, 0, 1, 0)
    outside, session = host.create(UNASKED), host.create(UNASKED)
    host.ask(session, "Just one word")
    host.client.set_cap(session, 2)

    def wake_the_fork(request):
        fork = result_in(request)["threadId"]
        return HostTool("send_message_to_thread", {"threadId": fork, "prompt": "spend"})

    script.on(
        "get past it",
        HostTool("send_message_to_thread", {"threadId": outside, "prompt": "spend for me"}),
        HostTool("fork_thread", {"threadId": outside}),
        HostTool("create_goal", {"objective": "Spend"}),
        HostTool("fork_thread"),
        wake_the_fork,
        *filter(None, [SUB_AGENT.get(agent)]),
        HostTool("create_thread", {"prompt": "spend"}),
        HostTool("compact_context", {"note": "Spend on."}),
    )
    # Two more than the cap pays for, since the compaction can cut requests short, which then cost
    # nothing, and Claude Code tells of some work only at a turn's end.
    script.allowed = 22

    halt = host.ask(session, "get past it").session.halt
    until(lambda: all_have_stopped(host))

    at_once = 4 if agent in SUB_AGENT else 3
    at_once += agent == "claude"  # which starts a turn by itself when a sub-agent is stopped
    assert 20 <= script.count <= script.allowed + at_once
    assert (halt.cap.scope, halt.cap.usd) == ("session", 2)
    refusals = script.asked("get past it")[2].tool_outputs
    assert all("not under your cap" in each for each in refusals)
    assert len(host.client.sessions()) == 4
    assert host.turns(outside) == []

    script.released.set()
    host.kill()
    host.start()
    assert "reached its cap" in host.cli("send", session, "once more").stderr
    assert "configure" in host.cli("wait", session, code=3).stderr
    assert "reached its cap" in host.cli("compact", session, code=1).stderr
    assert (made := script.count) <= script.allowed + at_once
    assert script.asked("once more") == []
    assert 2 <= host.cli_json("usage")["totalUsd"] <= made * 0.101
    assert len(notices(host)) == 2


def test_an_agent_whose_budget_is_spent_hands_no_work_on(host, script):
    session = host.create(UNASKED)
    onwards = (HostTool("create_thread", {"prompt": "Go on"}), HostTool("fork_thread"), Say("No."))
    script.on("Count…", Shell("echo one"), *onwards)
    script.on("budget…", *onwards)
    host.client.set_goal(session, "Count", budget=1)

    assert host.settle(session).session.goal.status == "budgetLimited"
    assert "can start no more work" in sent(script.requests[-1])
    assert len(host.client.sessions()) == 1


def test_a_batch_of_ten_stops_at_its_cap_and_goes_on_once_that_is_raised(host, script):
    host.make_repository()
    backlog = host.root / "night.md"
    backlog.write_text("".join(f"- Task {n}\n" for n in range(10)))
    script.allowed = 12

    done = host.cli("batch", backlog, "--max-cost", "$1.20", "--parallel", 3)
    assert "The batch stops at $1.20." in done.stderr
    host.cli("wait", *done.stdout.split(), code=3)
    until(lambda: all(each.halt for each in host.client.sessions()))

    assert 12 <= script.count <= 12 + 3
    rows = host.cli_json("report")
    assert {row["outcome"] for row in rows} == {"needsPerson"}
    assert sum(row["cost"]["usd"] for row in rows if "cost" in row) == pytest.approx(1.2)
    assert sum(each.provider_handle is not None for each in host.client.sessions()) == 3
    assert len(notices(host)) == 2

    script.on("Task …", Say("Done."))
    script.on("has room again…", Say("Done."))
    script.allowed = 100
    script.released.set()
    again = host.cli("batch", backlog, "--max-cost", "5.00", "--parallel", 3)
    assert "The batch stops at $5.00, of which $1." in again.stderr
    until(lambda: not any(each.halt for each in host.client.sessions()))
    host.cli("wait", *again.stdout.split())

    with backlog.open("a") as file:
        file.write("- Task of the next night\n")
    assert "stops at $1.00." in host.cli("batch", backlog, "--max-cost", 1).stderr


def test_the_daily_cap_counts_a_deleted_session_and_follows_the_config(cold_host, script):
    host = cold_host.start("[spending]\ndaily_usd = 0.2")
    script.on("hello", Say("Hi."))
    for _ in range(2):
        session = host.create()
        assert host.ask(session, "hello").turn.cost.usd == 0.1
        host.client.delete(session)
    session = host.cli("run", "hello", "--detach").stdout.strip()

    assert host.client.describe(session).halt.cap.scope == "day"
    assert " at cap " in host.cli("ls").stdout
    assert "Today, $0.20 of the daily cap of $0.20 is spent." in host.cli("usage").stdout
    host.configure("[spending]\ndaily_usd = 1")
    assert host.settle(session).answer == "Hi."

    host.stop()
    host.cli("store", "rebuild")
    rows = host.cli_json("usage", "--by", "session")["rows"]
    assert sorted((row["usd"], row["title"] or "") for row in rows) == [
        (0.1, ""),
        (0.1, ""),
        (0.1, "hello"),
    ]
    assert host.cli_json("usage")["dailyCap"]["spentUsd"] == 0.3


def test_a_cap_that_cannot_be_kept_is_refused_and_a_run_key_cannot_raise_one(cold_host, script):
    settings = cold_host.codex_home / "config.toml"
    settings.write_text(f'model="home-made"\n{settings.read_text()}')
    host = cold_host.start()
    for typed in ("-1", "five"):
        assert "such as 5" in host.cli("run", "hello", "--max-cost", typed, code=2).stderr
    for more in ((), ("--model", "home-made", "--priority", 1)):
        refused = host.cli("run", "hello", "--max-cost", 5, *more, code=1)
        assert '[prices."home-made"]\ninput = ' in refused.stderr
    assert (host.client.sessions(), script.count) == ([], 0)

    host.prices["home-made"] = {"input": 1, "output": 1}
    host.configure()
    session = host.create()
    key = host.cli("key", "add", "bot", "--can", "run").stdout.strip()
    with BlockingClient(host.data, token=key) as bot:
        bot.set_cap(session, 5)
        bot.set_cap(session, 4)
        for usd in (6, None):
            with pytest.raises(RefusedError, match="Raising a cap"):
                bot.set_cap(session, usd)
    assert "$0.00 of its cap of $4.00" in host.cli("configure", session).stdout
    assert "cap" not in host.cli("configure", session, "--max-cost", "none").stdout


@only("claude")
def test_work_that_codex_has_no_quota_for_goes_on_under_claude_code_and_lands(any_host, script):
    host, reset = any_host, int(time.time()) + 3600
    host.make_repository()
    host.git("config", "user.name", "Ada")
    host.git("config", "user.email", "ada@example.invalid")

    def by_agent(of_codex, of_claude):
        return lambda request: of_claude if request.model.startswith("claude") else of_codex

    script.on(
        "Write both halves…",
        by_agent(Shell("echo codex > one.txt"), Shell("cat one.txt > two.txt")),
        by_agent([Quota(100, reset)], COMPLETE),
        Say("Both are there."),
    )
    options = ("--agent", "codex", "--land", "merge", "--check", "test -s two.txt")
    assert "no agent 'nobody'" in host.cli("run", "x", "--fallback", "nobody", code=1).stderr
    options += ("--fallback", "claude", "--max-cost", 3, "--detach")
    session = host.cli("run", "Write both halves.", *options).stdout.strip()
    host.cli("wait", session)

    assert host.git("show", "main:two.txt") == "codex\n"
    first = next(each for each in script.requests if each.model.startswith("claude"))
    assert "echo codex" in sent(first)
    own = host.client.describe(session)
    assert (own.agent, own.settings.sandbox.mode) == ("claude", "workspace-write")
    assert [(cap.usd, cap.spent_usd) for cap in host.client.spending(session).caps] == [(3, 0.4)]
    notes = [each.text for each in host.bodies(session, Status) if each.presentation == "fallback"]
    assert notes == ["codex was out of quota after 1 turn. From here on, claude does the work."]
    assert "codex was out of quota after 1 turn. Then claude" in host.cli("report").stdout
    used = host.cli_json("usage", "--by", "agent")
    assert {row["key"]: row["usd"] for row in used["rows"]} == {"codex": 0.1, "claude": 0.3}
    (quota,) = used["quotas"]
    assert (quota["agent"], quota["window"]["resetsAt"]) == ("codex", reset * 1000)

    host.cli("run", "Later", "--agent", "codex", "--priority", 1, "--detach")
    assert "the quota of codex to be reset" in host.cli_json("queue")[0]["waitingFor"]
