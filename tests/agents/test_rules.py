"""Approval rules on each real program, each of which words its requests in its own way."""

from moorage.ops.client import Approval
from moorage.ops.scripted.steps import Call, Patch, Shell, Write
from tests.support import agents
from tests.support.agents import only
from tests.support.guardian import sent
from tests.support.rules import allow, deny, write_rules


@only(*agents.NAMES, *agents.ACP)
def test_rules_allow_and_deny_and_leave_the_rest_to_a_person(cold_host, agent, script):
    host, work = cold_host, cold_host.work
    rules = (allow("touch"), allow("mkdir"), allow(path="docs/**"), deny("rm", reason="Keep it."))
    write_rules(host, *rules).start()
    (work / "docs").mkdir()
    script.on(
        "go",
        Shell("""mkdir 'a $b' && touch "a \\$b" "it's" 2>&1""", ask="to make a file"),
        Write(str(work / "docs/new.md"), "one\n"),
        Shell("touch c > d", ask="to write two"),
        Shell("touch e; rm -r docs", ask="to clean up"),
    )
    session = agents.asking_session(host)

    (waiting,) = host.ask(session, "go").waiting
    assert "touch c > d" in waiting.body.detail
    host.client.respond(waiting, "accept")
    assert not host.settle(session).waiting

    made = sorted(str(each.relative_to(work)) for each in work.rglob("*") if each.is_file())
    assert made == ["c", "d", "docs/new.md", "it's"]
    assert (work / "a $b").is_dir()
    approvals = host.bodies(session, Approval)
    patterns = [each.ruling and [r.pattern for r in each.ruling.rules] for each in approvals]
    assert patterns == [["mkdir", "touch"], ["docs/**"], None, ["rm"]]
    if agent != "codex-acp":  # where a denial stops the turn
        assert "Keep it." in sent(script.requests[-1])
    assert [each.count for each in host.client.backtest_rules().uses] == [1, 1, 1, 1]


@only("codex", "codex-acp")
def test_a_move_needs_a_rule_for_both_of_its_ends(cold_host, agent, script):
    host = write_rules(cold_host, allow(path="docs/**")).start()
    (host.work / "old.md").write_text("one\n")
    script.on("go", Patch("*** Update File: old.md\n*** Move to: docs/new.md\n@@\n-one\n+two"))

    (waiting,) = host.ask(agents.asking_session(host), "go").waiting

    assert {*waiting.body.wanted.paths} == {f"{host.work}/old.md", f"{host.work}/docs/new.md"}


@only("claude", "opencode", "acp")
def test_rules_answer_for_a_fetch_and_for_a_file_outside(cold_host, agent, script):
    host, file = cold_host, cold_host.root / "outside.txt"
    file.write_text("from outside")
    write_rules(host, deny(host="127.0.0.1"), allow(path=str(file))).start()
    url = {"url": f"{host.model_url}/page"}
    if agent == "claude":
        steps = Call("Read", {"file_path": str(file)}), Call("WebFetch", url | {"prompt": "Read"})
    else:
        steps = Call("read", {"filePath": str(file)}), Call("webfetch", url | {"format": "text"})
    script.on("go", *steps)
    session = agents.asking_session(host)

    assert not host.ask(session, "go").waiting
    assert [each.ruling.decision for each in host.bodies(session, Approval)] == ["allow", "deny"]
    assert "from outside" in sent(script.requests[-1])
