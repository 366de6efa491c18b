"""Each real agent's own commands and to-do list, and plan mode."""

import pytest

from moorage.events.decider.planning.words import GO_AHEAD, PLAN_FIRST
from moorage.ops.client import RefusedError, Status
from moorage.ops.scripted.steps import Call, Say, Shell
from tests.support import agents
from tests.support.agents import only
from tests.support.guardian import sent
from tests.support.host import UNASKED
from tests.support.waits import until

SKILL = "---\nname: greet\ndescription: Says hello\n---\nSECRET-RECIPE for $ARGUMENTS\n"
FILES = {
    "codex": ".codex/skills/greet/SKILL.md",
    "claude": ".claude/commands/greet.md",
    "opencode": ".config/opencode/command/greet.md",
    "acp": ".config/opencode/command/greet.md",
    "claude-acp": ".claude/skills/greet/SKILL.md",
    "codex-acp": ".codex/skills/greet/SKILL.md",
}
BOTH = [("Read", "completed"), ("Write", "in_progress")]
CLAUDES = [
    *(Call("TaskCreate", {"subject": text, "description": text}) for text, _ in BOTH),
    *(Call("TaskUpdate", {"taskId": str(n), "status": s}) for n, (_, s) in enumerate(BOTH, 1)),
]
CODEXS = [Call("update_plan", {"plan": [{"step": t, "status": s} for t, s in BOTH]})]
LISTED = [{"content": t, "status": s, "priority": "high"} for t, s in BOTH]
TO_DO = {"codex": CODEXS, "claude": CLAUDES, "opencode": [Call("todowrite", {"todos": LISTED})]}
TO_DO |= {"claude-acp": CLAUDES, "codex-acp": CODEXS}


@only(*FILES)
def test_a_command_runs_only_when_it_is_picked_and_a_to_do_list_is_kept(cold_host, agent, script):
    (file := cold_host.home / FILES[agent]).parent.mkdir(parents=True)
    file.write_text(SKILL)
    settings = cold_host.codex_home / "config.toml"
    settings.write_text(f"tools.update_plan.enabled=true\n{settings.read_text()}")
    if "claude" in agent:
        agents.set_up(cold_host, agent, CLAUDE_CODE_ENABLE_TODO_TOOLS="1")
    host = cold_host.start()
    session = host.create(UNASKED)
    (own,) = until(lambda: [c for c in host.client.commands(session) if c.name.endswith("greet")])
    assert own.description.startswith("Says hello")
    assert not {"clear", "model"} & {each.name for each in host.client.commands(session)}

    host.ask(session, "/greet Ada")
    assert "SECRET-RECIPE" not in sent(script.requests[-1])
    with pytest.raises(RefusedError, match="offers no command 'clear'"):
        host.client.run_command(session, "clear")
    host.client.run_command(session, own.name, "Grace")
    assert host.settle(session).turn.state == "completed"
    assert all(words in sent(script.requests[-1]) for words in ("SECRET-RECIPE", "Grace"))
    assert host.said(session, "user")[:2] == ["/greet Ada", f"/{own.name} Grace"]

    if agent == "claude":  # which answers this one by itself
        host.client.run_command(session, "context")
        assert "Context" in host.settle(session).answer
    if steps := TO_DO.get(agent):
        script.on("list it", *steps)
        todos = host.ask(session, "list it").session.todos
        assert [(e.text, e.status) for e in todos] == [
            ("Read", "completed"),
            ("Write", "inProgress"),
        ]
        assert [each for each in host.bodies(session, Status) if each.todos][-1].todos == todos


@only("codex", "claude", "opencode", "acp")
def test_nothing_is_changed_until_the_plan_is_approved(any_host, agent, script):
    host, made = any_host, any_host.work / "made.txt"
    session = host.create(UNASKED)
    before = host.client.describe(session).settings
    script.on("a plan before any change…", Shell("echo early > made.txt"), Say("1. Make it."))
    script.on("with a test…", Say("1. Make it. 2. Test it."))
    script.on("approved your plan…", Shell("echo late > made.txt"), Say("Made."))

    host.client.set_planning(session, True)
    (request,) = host.ask(session, "Make a file").waiting
    assert (request.body.detail, made.exists()) == ("1. Make it.", False)
    assert PLAN_FIRST in sent(script.requests[0])

    host.client.respond(request, "decline", reason="Do it with a test.")
    (request,) = until(lambda: [e for e in host.client.approvals() if e.id != request.id])
    assert request.body.detail == "1. Make it. 2. Test it."
    host.stop()
    host.start()
    assert "needs approval" in host.cli("ls").stdout

    host.cli("approve", request.id)
    done = host.settle(session)
    assert (done.answer, made.read_text()) == ("Made.", "late\n")
    assert (done.session.settings, done.session.is_planning) == (before, False)
    assert host.said(session, "user").count(GO_AHEAD) == 1
