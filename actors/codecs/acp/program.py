"""Starting and trying an ACP agent, which is whatever command the user has configured."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator, Mapping

from moorage.actors import bridge
from moorage.actors.codecs import jsonrpc
from moorage.actors.codecs.acp import handshake, needs
from moorage.actors.codecs.codec import Finding, Launch
from moorage.actors.codecs.codex import hooks
from moorage.actors.codecs.opencode import program as opencode
from moorage.actors.codecs.wire import MALFORMED
from moorage.actors.errors import LaunchError
from moorage.events.model.effects import Open

CODEX_SETTINGS = "CODEX_CONFIG"
_WITHOUT_QWENS_GOALS = ("--exclude-tools", "get_goal,update_goal")


def locate(env: Mapping[str, str]) -> str:
    raise LaunchError("An ACP agent needs a `command` in config.toml.")


def launch(bare: Launch, effect: Open, private_folder: str) -> Launch:
    """The command could be a wrapper of any agent, and each ignores the others' variables.

    `opencode acp` also opens its HTTP API, and never forwards a sub-agent's approval. Codex and
    Qwen Code have goal tools of their own, which a model would take for the host's.
    """
    env = opencode.guarded(bare.env, effect, private_folder, denied=("task",))
    env[CODEX_SETTINGS] = _for_codex(env.get(CODEX_SETTINGS) or "{}", effect.bridge)
    env.setdefault("QWEN_CODE_LEGACY_MCP_BLOCKING", "1")  # or its first request has no MCP tools
    is_qwen = any(needs.QWEN.search(word) for word in bare.command)
    return Launch((*bare.command, *_WITHOUT_QWENS_GOALS * is_qwen), env)


def _for_codex(given: str, command: tuple[str, ...]) -> str:
    told = hooks.settings(shlex.join([*command, bridge.HOOK])) if command else {}
    try:
        settings = json.loads(given) | told
        return json.dumps(settings | {"features": settings.get("features", {}) | {"goals": False}})
    except MALFORMED:
        return given  # which the agent that reads it will say


def examine(name: str, bare: Launch) -> Iterator[Finding]:
    try:
        with jsonrpc.trial(bare.command, opencode.with_password(bare.env)) as call:
            greeting = call("initialize", handshake.INITIALIZE)
            offer = handshake.read_offer(greeting)
    except (OSError, *MALFORMED) as error:
        advice = f"Check that agents.{name}.command starts the agent in its ACP mode."
        yield Finding(name, False, f"does not speak ACP 1: {error}", advice)
        return
    info = greeting.get("agentInfo") or {}
    named = " ".join(str(info[each]) for each in ("name", "version") if info.get(each))
    lacks = "" if offer.loads or offer.resumes else "; it cannot resume a conversation"
    yield Finding(name, True, f"{named or 'an ACP agent'} at {bare.command[0]}{lacks}")
