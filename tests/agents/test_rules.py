"""Approval rules on each real program, each of which words its requests in its own way."""

from moorage.ops.client import Approval
from moorage.ops.scripted.steps import Shell, Write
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
        Shell("""mkdir 'a $b' && touch "a \\$b/it's" 2>&1""", ask="to make a file"),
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
    assert made == ["a $b/it's", "c", "d", "docs/new.md"]
    approvals = host.bodies(session, Approval)
    patterns = [each.ruling and [r.pattern for r in each.ruling.rules] for each in approvals]
    assert patterns == [["mkdir", "touch"], ["docs/**"], None, ["rm"]]
    assert "Keep it." in sent(script.requests[-1])
    assert [each.count for each in host.client.backtest_rules().uses] == [1, 1, 1, 1]
