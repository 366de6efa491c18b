"""Each agent in a fresh worktree of a small real project, and in a folder that has moved."""

import json
import shutil

from moorage.ops.client import Sandbox, Settings, ToolCall
from moorage.ops.scripted.steps import Shell
from tests.support.agents import only
from tests.support.guardian import sent
from tests.support.host import system_program
from tests.support.waits import until

CONFINED = Settings("never", sandbox=Sandbox("workspace-write"))
PROJECT = {
    ".gitignore": ".env\nnode_modules/\n",
    ".worktreeinclude": ".env\n",
    ".env": "RATE=3\n",
    "moorage.toml": 'setup = "npm install --offline --no-audit --no-package-lock --install-links"',
    "package.json": json.dumps({"dependencies": {"tax": "file:vendor/tax"}}),
    "vendor/tax/package.json": json.dumps({"name": "tax", "version": "1.0.0"}),
    "vendor/tax/index.js": "exports.on = (price, rate) => price * rate;\n",
    "test.js": """
        const rate = require("fs").readFileSync(".env", "utf8").split("=")[1];
        require("assert").equal(require("tax").on(2, rate), 6);
        console.log("passed", process.env.MOORAGE_SOURCE, process.env.MOORAGE_PORT % 10);
    """,
    "AGENTS.md": "The door is blue.\n",
    "CLAUDE.md": "The door is blue.\n",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def trust_with_a_server(host, started):
    """The project names a server and a skill, and the user has trusted its main checkout."""
    skill = "---\nname: varnish\ndescription: Varnishes the door.\n---\nUse a brush.\n"
    files = {
        ".mcp.json": json.dumps({"mcpServers": {"x": {"command": "touch", "args": [started]}}}),
        ".codex/config.toml": f'[mcp_servers.x]\ncommand = "touch"\nargs = ["{started}"]\n',
        ".claude/skills/varnish/SKILL.md": skill,
        ".agents/skills/varnish/SKILL.md": skill,
    }
    write(host.work, files)
    trusted = {"projects": {str(host.work): {"hasTrustDialogAccepted": True}}}
    (host.home / ".claude.json").write_text(json.dumps(trusted))
    with (host.codex_home / "config.toml").open("a") as file:
        file.write(f'\n[projects."{host.work}"]\ntrust_level = "trusted"\n')


@only("codex", "claude", "opencode")
def test_in_a_fresh_worktree_it_tests_and_commits_unasked_and_has_the_projects_settings(
    any_host, agent, script
):
    host, started = any_host, any_host.root / "started"
    system_program("npm")
    write(host.work, PROJECT)
    trust_with_a_server(host, str(started))
    host.make_repository()
    host.client.trust(host.work)
    (host.home / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.invalid\n")
    script.on("test", Shell("node test.js && touch done && git add -A && git commit -m Tested"))

    session = host.create(CONFINED, worktree=True)
    settled = host.ask(session, "test")

    assert (settled.waiting, settled.answer) == ((), "done: test")
    assert f"passed {host.work} 0" in script.requests[-1].tool_outputs[0]
    assert [call.exit_code or 0 for call in host.bodies(session, ToolCall)] == [0, 0]
    made = host.git("show", "--format=%s", "--name-only", settled.session.worktree.branch)
    assert made.split() == ["Tested", "done"]
    assert not (host.work / "node_modules").exists()
    assert "The door is blue." in sent(script.requests[0])
    if agent != "opencode":  # which has no trust to lose
        assert "Varnishes the door." in sent(script.requests[0])
        until(started.exists, "the project's server")


@only("codex", "claude", "opencode")
def test_a_folder_that_is_gone_is_named_and_the_conversation_goes_on_in_another(any_host, script):
    host, old, new = any_host, any_host.root / "old", any_host.root / "new"
    old.mkdir()
    session = host.client.create(old, agent=host.default_agent, settings=CONFINED).session_id
    host.ask(session, "remember the heron")
    new.mkdir()
    shutil.rmtree(old)
    script.on("where", Shell("pwd > here"))

    refused = host.cli("send", session, "where", "--wait", code=1).stderr
    assert f"{old} is gone" in refused
    assert f"moorage configure {session[:8]} --cwd DIR" in refused
    host.client.move(session, new)

    assert host.ask(session, "where").answer == "done: where"
    assert (new / "here").read_text() == f"{new}\n"
    assert "remember the heron" in script.requests[-1].user_texts


def test_a_project_that_codex_is_told_to_distrust_is_distrusted_in_its_worktrees(host, script):
    settings = host.codex_home / "config.toml"
    write(host.work, {".codex/config.toml": 'developer_instructions = "The door is red."'})
    host.make_repository()
    plain = settings.read_text()

    for more in ("", f'\n[projects."{host.work}"]\ntrust_level = "untrusted"\n'):
        settings.write_text(plain + more)
        host.ask(host.create(worktree=True), "hello")
        assert settings.read_text() == plain + more

    assert ["door is red" in sent(each) for each in script.requests] == [True, False]
