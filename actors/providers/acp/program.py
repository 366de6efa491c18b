"""Starting and trying an ACP agent, which is whatever command the user has configured."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from moorage.actors.providers import jsonrpc
from moorage.actors.providers.acp import opening
from moorage.actors.providers.codec import Finding, Launch
from moorage.actors.providers.opencode import program as opencode
from moorage.actors.providers.wire import MALFORMED
from moorage.actors.runs import LaunchError
from moorage.events.effects import Open


def locate(env: Mapping[str, str]) -> str:
    raise LaunchError("An ACP agent needs a `command` in config.toml.")


def launch(bare: Launch, effect: Open, private_folder: str) -> Launch:
    """The command could be a wrapper of `opencode acp`, and other agents ignore its variables.

    That one also opens its HTTP API, and never forwards a sub-agent's approval.
    """
    env = opencode.guarded(bare.env, effect, private_folder, denied=("task",))
    return Launch(bare.command, env)


def examine(name: str, bare: Launch) -> Iterator[Finding]:
    try:
        with jsonrpc.trial(bare.command, opencode.with_password(bare.env)) as call:
            greeting = call("initialize", opening.INITIALIZE)
            offer = opening.read_offer(greeting)
    except (OSError, *MALFORMED) as error:
        advice = f"Check that agents.{name}.command starts the agent in its ACP mode."
        yield Finding(name, False, f"does not speak ACP 1: {error}", advice)
        return
    info = greeting.get("agentInfo") or {}
    named = " ".join(str(info[each]) for each in ("name", "version") if info.get(each))
    lacks = "" if offer.loads or offer.resumes else "; it cannot resume a conversation"
    yield Finding(name, True, f"{named or 'an ACP agent'} at {bare.command[0]}{lacks}")
    yield Finding(f"{name} sandbox", True, "none: the agent decides what to ask about")
