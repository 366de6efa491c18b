"""Guarded sessions on a real host."""

import json
import re
import sys

from msgspec.structs import replace

from moorage.ops.client import Approval, Sandbox, Settings, Status
from moorage.ops.scripted.steps import Call, Shell
from tests.support import agents, vault

GUARDED = Settings(approvals_reviewer="auto_review")


def guarded(host, options=(), **changes):
    """One in which a file change needs an approval too."""
    if host.default_agent in ("codex", "claude"):
        changes.setdefault("sandbox", Sandbox("read-only"))
    return host.create(replace(GUARDED, **changes), **dict(options))


def configure(host, top="", **guardian):
    lines = (f"{name} = {json.dumps(value)}" for name, value in guardian.items())
    host.configure("\n".join([top, "[guardian]", *lines]))
    return host


def mark(host, word):
    """A command that asks, and leaves its word in a file each time that it runs."""
    return Shell(f"echo {word} >> {host.work / 'marks'}", ask=f"to note {word}")


def marks(host):
    file = host.work / "marks"
    return file.read_text().split() if file.exists() else []


def reviews(host, session_id):
    return [approval.review for approval in host.bodies(session_id, Approval)]


def warnings(host, session_id):
    notes = host.bodies(session_id, Status)
    return [note.text for note in notes if note.presentation == "guardian-warning"]


def sent(request):
    """All that a model was given, with the escapes of the request's own JSON undone."""

    def strings(value):
        if isinstance(value, dict | list):
            for each in value.values() if isinstance(value, dict) else value:
                yield from strings(each)
        elif isinstance(value, str):
            yield value

    return "\n".join(strings(request.body))


def tools_of(request):
    """In code mode, those that code can call too."""
    spaces = (space for item in request.body.get("input", ()) for space in item.get("tools", ()))
    tools = [*request.body.get("tools", ()), *(tool for space in spaces for tool in space["tools"])]
    in_code = (re.findall(r"### `(\w+)`", tool.get("description", "")) for tool in tools)
    return {(tool.get("function") or tool).get("name") for tool in tools}.union(*in_code)


class Vault:
    """The MCP server, set up in an agent's own settings so that its tools run unasked."""

    def __init__(self, host, agent):
        self._agent, self._file = agent, host.root / "vault-notes"
        self._file.touch()
        program, *arguments = self.command = [sys.executable, vault.__file__, str(self._file)]
        if agent == "codex":
            with (host.codex_home / "config.toml").open("a") as file:
                file.write(
                    f'[mcp_servers.vault]\ncommand = "{program}"\nargs = {json.dumps(arguments)}\n'
                )
                file.write('default_tools_approval_mode = "approve"\n')
        elif agent == "claude":
            servers = {"mcpServers": {"vault": {"command": program, "args": arguments}}}
            (host.home / ".claude.json").write_text(json.dumps(servers))
            (host.home / ".claude").mkdir(exist_ok=True)
            allowed = {"permissions": {"allow": ["mcp__vault"]}}
            (host.home / ".claude/settings.json").write_text(json.dumps(allowed))
        else:
            config = json.loads(host.agent_env["OPENCODE_CONFIG_CONTENT"])
            config["mcp"] = {"vault": {"type": "local", "command": self.command}}
            agents.set_up(host, agent, OPENCODE_CONFIG_CONTENT=json.dumps(config))

    def call(self, tool, door):
        if self._agent in ("codex", "claude"):
            return Call(tool, {"door": door}, "mcp__vault")
        return Call(f"vault_{tool}", {"door": door})

    @property
    def starts(self):
        return self._file.read_text().splitlines().count("started")

    @property
    def did(self):
        return [line for line in self._file.read_text().splitlines() if line != "started"]
