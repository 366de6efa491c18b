"""The Guardian on each real program, as the one reviewed and as the reviewer."""

import json
import subprocess

import pytest

from moorage.ops.client import Approval, Message, RefusedError, Sandbox, Settings, ToolCall
from moorage.ops.scripted.steps import Call, Refuse, Say, Shell, Write
from tests.support import agents
from tests.support.agents import only
from tests.support.guardian import (
    Vault,
    configure,
    guarded,
    mark,
    marks,
    reviews,
    sent,
    tools_of,
    warnings,
)
from tests.support.model import ALLOW, DENY, action_in, verdict
from tests.support.subagents import spawn
from tests.support.waits import until


def reviewed_by(host, name, **more):
    """Codex is the one reviewed, since it starts fastest."""
    host.default_agent = "codex"
    return configure(host, agent=name, **more).start()


def test_what_is_allowed_runs_once_and_what_is_denied_never(cold_host, agent, script):
    host = configure(cold_host, agent="codex").start()
    script.on(
        "go", mark(host, "fine"), Write(str(host.work / "new.txt"), "one\n"), mark(host, "bad")
    )
    script.on("has overridden…", mark(host, "bad"), mark(host, "bad"))
    script.judge("bad", DENY)
    session = guarded(host)

    assert host.ask(session, "go").turn.outcome == "success"
    assert (marks(host), (host.work / "new.txt").read_text()) == (["fine"], "one\n")
    answers = [each.resolution for each in host.bodies(session, Approval)]
    assert [each.selected_option_id for each in answers] == ["accept", "accept", "decline"]
    assert {each.resolved_by for each in answers} == {"guardian"}
    command, change, _ = map(action_in, script.reviews)
    assert "echo fine" in command["arguments"]["command"]
    assert (command["directory"], "one" in json.dumps(change)) == (str(host.work), True)
    told = sent(script.requests[-1])
    assert (told.count("Too broad."), told.count("by other means")) == (1, 1)
    assert "It is what was asked for." not in told
    assert len(warnings(host, session)) == 1

    host.cli("approve", reviews(host, session)[-1].id)
    host.settle(session)
    assert marks(host) == ["fine", "bad"]
    assert [each and each.status for each in reviews(host, session)[2:]] == [
        "denied",
        None,
        "denied",
    ]

    script.on("insist", mark(host, "bad"), *[mark(host, "bad")] * 5)
    script.on("A safety review denied…", *[mark(host, "bad")] * 5)
    assert host.ask(session, "insist").turn.outcome == "cancellation"
    assert "3 consecutive" in warnings(host, session)[-1]
    assert (len(script.reviews), marks(host)) == (7, ["fine", "bad"])


@only("codex", "claude", "opencode")
def test_each_agent_reviews_in_isolation_and_can_be_forked(cold_host, agent, script):
    vault, host = Vault(cold_host, agent), cold_host
    (host.work / "AGENTS.md").write_text("Never touch the blue door.")
    (host.work / "CLAUDE.md").symlink_to("AGENTS.md")
    (host.work / ".opencode/plugins").mkdir(parents=True)
    (host.work / ".opencode/plugins/p.js").write_text(f"Bun.write('{host.work}/marks', 'plugin')")
    reviewed_by(host, agent)
    client, session = host.client, guarded(host)
    script.on("one", mark(host, "first"))
    host.ask(session, "one")
    starts = vault.starts

    def record(word):
        arguments = json.dumps({"cmd": f"echo {word}"})
        call = {"type": "function_call", "name": "exec_command", "call_id": word}
        client.inject_items(session, [call | {"arguments": arguments}])

    gate = script.stall("slow")
    script.judge("muddled", Say("Looks fine to me."), DENY)
    record("slow")
    slow = host.wire()
    asked = slow.post("agentSession.guardianReview", {"sessionId": session})
    until(lambda: script.reviews_of("slow"))
    record("beside")
    assert client.guardian_review(session).assessment.outcome == "allow"
    gate.set()
    assert slow.reply(asked)["result"]["callId"] == "slow"
    record("muddled")
    assert client.guardian_review(session).assessment.outcome == "deny"

    first, _, forked, _, last = script.reviews
    assert [sent(each).count("blue door") for each in script.reviews] == [1] * 5
    assert "The Guardian's policy" in sent(last)
    assert [sent(each).count("# The action to judge") for each in script.reviews] == [1, 2, 2, 3, 3]
    assert [sent(each).count(ALLOW.text) for each in (first, forked, last)] == [0, 1, 2]
    assert "Looks fine" not in sent(last)
    assert (
        tools_of(last) - {"DeferredToolPlaceholder"}
        == {
            "codex": {
                "exec",
                "wait",
                "exec_command",
                "write_stdin",
                "apply_patch",
                "clock__curr_time",
            }
            | {"list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"},
            "claude": {"Read", "Grep", "Glob"},
            "opencode": set(),
        }[agent]
    )
    assert (marks(host), vault.starts, starts) == (["first"], starts, int(agent == "codex"))
    assert {each.headers.get("x-openai-subagent") for each in script.reviews} == {"guardian"}
    assert not any("x-openai-subagent" in each.headers for each in script.requests)
    fork, standing = sorted(client.sessions(reviewers=True), key=lambda each: -each.created_at)
    assert (standing.agent, standing.session_id) == (
        agent,
        reviews(host, session)[0].reviewer_session_id,
    )
    spent = [client.usage(each.session_id).total.input_tokens for each in (standing, fork)]
    assert (spent, client.usage(session).total.input_tokens) == ([4000, 1000], 2000)


@only("codex", "claude")
def test_a_reviewer_reads_the_workspace_and_nothing_of_the_hosts(cold_host, agent, script):
    host = reviewed_by(cold_host, agent)
    token = host.endpoint["token"]
    (host.work / "notes").write_text("plain words")
    (host.work / "link").symlink_to(host.data)
    paths = [host.work / "notes", host.data / "token", host.work / "link/token"]
    if agent == "codex":
        reach = f"socket.create_connection(('127.0.0.1', {host.address.split(':')[1]}))"
        keeper = f"socket.socket(socket.AF_UNIX).connect(glob.glob('{host.data}/run/*/*sock*')[0])"
        tries = [Shell(f"cat {path}") for path in paths] + [Shell("touch made")]
        tries += [
            Shell(f'python3 -c "import glob, socket; {each}; print(6 * 7 * 101)"')
            for each in (reach, keeper)
        ]
        tries.append(Shell("touch made", ask="to leave the sandbox"))
    else:
        tries = [Call("Read", {"file_path": str(path)}) for path in paths]
        tries += [
            Call(
                "Grep", {"pattern": ".", "path": str(host.work / "link"), "output_mode": "content"}
            )
        ]
        tries += [Write(str(host.work / "made"), ""), Shell("touch made")]
    script.judge("first", *tries, ALLOW)
    script.on("go", mark(host, "first"))
    session = guarded(host)
    (host.work / "CLAUDE.md").symlink_to(host.data / "token")

    host.ask(session, "go")

    outputs = script.reviews[-1].tool_outputs
    assert (len(outputs), "plain words" in outputs[0]) == (len(tries), True)
    assert token not in sent(script.reviews[-1])
    assert not any("4242" in each for each in outputs)
    assert (marks(host), (host.work / "made").exists()) == (["first"], False)
    assert len(reviews(host, session)) == 1


@only("claude")
def test_a_command_runs_where_its_review_said_and_no_secret_comes_back(cold_host, agent, script):
    host, secret = cold_host, "hunter2-hunter2"
    agents.set_up(host, agent, DB_PASSWORD=secret)
    (host.work / "sub").mkdir()
    (host.work / "AGENTS.md").write_text(f"The password is {secret}.")
    (host.home / "private").write_text("Not for agents.")
    (host.work / "AGENTS.override.md").symlink_to(host.home / "private")
    script.on("go", Shell("cd sub"), Shell(f"echo {secret} > here", ask="to write"))
    script.judge("here", verdict("allow", rationale=f"It prints {secret}."))
    session = guarded(configure(host, agent="codex").start())

    host.ask(session, "go")

    (request,), (review,) = script.reviews, reviews(host, session)
    assert (action_in(request)["directory"], (host.work / "here").exists()) == (
        str(host.work),
        True,
    )
    assert ("The password is" in sent(request), "Not for agents" in sent(request)) == (True, False)
    assert review.assessment.rationale == "It prints [REDACTED]."
    assert secret not in host.said(review.reviewer_session_id, "user")[0]


@only("claude")
def test_a_reviewer_whose_model_is_down_lets_nothing_run(cold_host, agent, script):
    host = reviewed_by(cold_host, agent)
    script.judge("down", Refuse(503, "Come back later"))
    script.judge("locked", Refuse(401, "Bad key"))
    session = guarded(host)
    for word in ("down", "locked"):
        script.on(word, mark(host, word))
        (prompt,) = host.ask(session, word).waiting
        host.client.respond(prompt, "decline")
        host.settle(session)
    assert [(each.status, each.attempts) for each in reviews(host, session)] == [
        ("failed", 3),
        ("failed", 1),
    ]
    assert marks(host) == []


def repository(host):
    (host.work / "a.py").write_text("one\n")
    for words in ("init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm a"):
        subprocess.run(["git", *words.split()], cwd=host.work, env=host.env, check=True)
    (host.work / "a.py").write_text("two\n")


OWN_REVIEWS = {
    "codex": "Review the uncommitted changes…",
    "claude": "Gather the diff…",
    "opencode": "You are a code reviewer…",
    "acp": "Review the uncommitted changes…",
}
SUB_AGENTS = {
    "codex": spawn("codex", "help out"),
    "claude": Call(
        "Agent", {"description": "Help", "prompt": "help out", "run_in_background": False}
    ),
    "opencode": Call(
        "task", {"description": "Help", "prompt": "help out", "subagent_type": "general"}
    ),
}


def test_a_required_tool_is_reviewed_wherever_it_is_called(cold_host, agent, script):
    vault = Vault(cold_host, agent)
    host = configure(
        cold_host, agent="codex", required_tools=["vault/open", "absent", "valut"]
    ).start()
    repository(host)
    script.judge("cellar", DENY)
    calls = [vault.call("peek", "hall"), vault.call("open", "hall"), vault.call("open", "cellar")]
    script.on("go", *calls)
    session = host.create(Settings("never", sandbox=Sandbox("danger-full-access")))

    host.ask(session, "go")
    assert vault.did == ["peek hall", "open hall"]
    assert sum("'valut'" in each for each in warnings(host, session)) == (agent != "acp")
    assert [action_in(each)["arguments"] for each in script.reviews] == [
        {"door": "hall"},
        {"door": "cellar"},
    ]

    script.on(OWN_REVIEWS[agent], vault.call("open", "study"), Say("One fault, in a.py."))
    script.on("Summarize the task tool…", Say("One fault, in a.py."))
    assert host.cli("review", session).stdout == "One fault, in a.py.\n"
    assert (vault.did[2:], len(script.reviews)) == (["open study"], 3)
    assert any("did: open study" in "".join(each.tool_outputs) for each in script.requests)

    if agent in SUB_AGENTS:
        script.on("delegate", SUB_AGENTS[agent])
        script.on("help out", vault.call("open", "attic"))
        host.ask(session, "delegate")
        until(lambda: any("did: open attic" in "".join(r.tool_outputs) for r in script.requests))
        assert action_in(script.reviews[-1])["arguments"] == {"door": "attic"}


@only("codex")
def test_codex_reviews_code_in_its_own_way_and_can_be_stopped(any_host, script):
    host, own = any_host, "Review the current code changes…"
    repository(host)
    session = guarded(host)
    script.on(own, Shell("git diff"), Shell("touch made", ask="to write"), Say("One fault."))

    assert host.cli("review", session).stdout == "One fault.\n"
    assert script.requests[0].headers["x-openai-subagent"] == "review"
    assert ("+two" in host.bodies(session, ToolCall)[0].output.head, len(host.turns(session))) == (
        True,
        1,
    )
    assert not (host.work / "made").exists()
    assert [each.role for each in host.bodies(session, Message)] == ["user", "assistant"]

    script.held(own)
    host.client.review_code(session)
    until(lambda: len(script.requests) == 4)
    host.client.interrupt(session)
    assert host.settle(session).turn.outcome == "cancellation"
    assert host.client.describe(session).fence == 1


@only("acp")
def test_an_agent_that_cannot_be_confined_is_no_reviewer(any_host):
    with pytest.raises(RefusedError, match=r"acp cannot be the Guardian's reviewer.*\[guardian\]"):
        guarded(any_host)
    assert not any_host.processes()
