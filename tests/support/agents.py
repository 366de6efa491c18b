"""The real programs that `make test` installs, each set up to use the scripted model alone."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.host import CODEX, READ_ONLY, system_program
from tests.support.waits import PATIENCE_S

NAMES = ("codex", "claude", "opencode", "acp")
# The ACP agents but OpenCode, which is `acp` above. A test runs on these only if it names them.
ACP = ("gemini", "qwen", "claude-acp", "codex-acp")
TOOLS = Path(__file__).parents[2] / ".tools"
CLAUDE = TOOLS / "claude/claude_agent_sdk/_bundled/claude"
OPENCODE = TOOLS / "opencode/node_modules/.bin/opencode"
COMMANDS = {"codex": [CODEX], "claude": [CLAUDE], "opencode": [OPENCODE], "acp": [OPENCODE, "acp"]}
COMMANDS |= {
    name: [TOOLS / "acp" / name / "node_modules/.bin" / program, *words]
    for name, program, *words in (
        ("gemini", "gemini", "--acp"),
        ("qwen", "qwen", "--acp"),
        ("claude-acp", "claude-agent-acp"),
        ("codex-acp", "codex-acp"),
    )
}
CODEX_EXEC = ("exec", "--skip-git-repo-check", "-s", "danger-full-access")


def only(*names):
    return pytest.mark.parametrize("agent", names, indirect=True)


def opencode_config(url, **more):
    model = {"limit": {"context": 100_000, "output": 4000}}
    model["modalities"] = {"input": ["text", "image"], "output": ["text"]}
    model["variants"] = {each: {"reasoningEffort": each} for each in ("high", "low")}
    provider = {"npm": "@ai-sdk/openai-compatible", "models": {"big": model, "small": model}}
    provider["options"] = {"baseURL": f"{url}/v1", "apiKey": "dummy"}
    config = {"model": "scripted/big", "provider": {"scripted": provider}}
    return json.dumps(config | {"enabled_providers": ["scripted"], "share": "disabled"} | more)


def environment(name, url):
    if name == "gemini":
        trusted = {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy"} | trusted
    if name == "qwen":
        model = {"OPENAI_MODEL": "qwen-vl-max"}  # it tells by the name that this takes images
        return {"OPENAI_BASE_URL": f"{url}/qwen", "OPENAI_API_KEY": "dummy"} | model
    if name == "codex-acp":
        return {}
    if name in ("claude", "claude-acp"):
        quiet = ("DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
        quiet += ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "CLAUDE_CODE_MAX_RETRIES")
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"} | dict.fromkeys(quiet, "1")
    off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE")
    env = {f"OPENCODE_DISABLE_{each}": "1" for each in off} | {"OPENCODE_PURE": "1"}
    # Half of its start goes into reading its catalogue of models, none of which is used here.
    env["OPENCODE_MODELS_PATH"] = str(Path(__file__).with_name("no-models.json"))
    # Over ACP a conversation cannot be given a title, so OpenCode would ask the model for one.
    more = {"agent": {"title": {"disable": True}}} if name == "acp" else {}
    return (
        {} if name == "codex" else env | {"OPENCODE_CONFIG_CONTENT": opencode_config(url, **more)}
    )


def set_up(host, name, *, names_command=True, **more_env):
    command = list(map(str, COMMANDS[name]))
    if not os.path.exists(command[0]):
        assert not os.environ.get("CI"), f"{name} is not installed"
        pytest.skip(f"needs {name}, which `make test` installs with npm")
    for needed in ("bwrap", "socat") if name == "claude" and sys.platform == "linux" else ():
        system_program(needed)
    if name in ACP:
        command.insert(0, system_program("node"))
        host.side_requests.agent = name
    if name == "codex-acp":  # with the model that it picks itself
        settings = host.codex_home / "config.toml"
        settings.write_text(re.sub(r"(?m)^model=.*\n", "", settings.read_text()))
    host.default_agent, host.agent_env = name, environment(name, host.model_url) | more_env
    if name != "codex":
        pairs = ", ".join(f"{key} = {json.dumps(value)}" for key, value in host.agent_env.items())
        named = f"command = {json.dumps(command)}\n" if names_command else ""
        host.more_config = f"[agents.{name}]\n{named}env = {{ {pairs} }}\n"
    host.configure()


def on_a_plan(host):
    """Claude Code then takes itself to be on a subscription, and heeds a `Quota` step."""
    set_up(host, host.default_agent, ANTHROPIC_API_KEY="", CLAUDE_CODE_OAUTH_TOKEN="dummy")


def name_asking_mode(host, mode):
    host.more_config += f'asking_mode = "{mode}"\n'
    host.configure()


def asking_session(host, **options):
    """One in which a file change needs an approval too."""
    if host.default_agent == "codex-acp":
        name_asking_mode(host, "read-only")
    has_sandbox = host.default_agent in ("codex", "claude")
    return host.create(READ_ONLY if has_sandbox else None, **options)


def run_alone(host, *words, cwd=None, **env):
    """The agent's own program, with no Moorage."""
    done = subprocess.run(
        [*map(str, COMMANDS[host.default_agent]), *words],
        env=host.env | host.agent_env | env,
        cwd=cwd or host.work,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=2 * PATIENCE_S,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def say_alone(host, text, own_id=None):
    words = {
        "codex": (*CODEX_EXEC, *(("resume", own_id) if own_id else ()), text),
        "claude": ("-p", text, "--allowedTools", "Bash", *(("--resume", own_id) if own_id else ())),
        "opencode": ("run", *(("--session", own_id) if own_id else ("--title", "Birds")), text),
    }
    run_alone(host, *words[host.default_agent])
