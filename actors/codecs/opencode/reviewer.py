"""OpenCode as a reviewer. It gets no tools, and runs in an empty folder.

Its file tools follow links out of the workspace, and it runs a workspace's plugins whatever it is
told. The agent under review can write both.
"""

from __future__ import annotations

import json
import os
from pathlib import PurePath

from moorage.actors.codecs import programs, proposals
from moorage.actors.codecs.codec import Launch
from moorage.actors.codecs.wire import MALFORMED, Json
from moorage.actors.errors import LaunchError
from moorage.events.model.identity import Identity

AGENT, KEYED_AGENT = "moorage-reviewer", "moorage-reviewer-keyed"
NO_TOOLS = {"permission": "*", "pattern": "*", "action": "deny"}
CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT"

_LEFT_OUT = ("PROJECT_CONFIG", "EXTERNAL_SKILLS", "CLAUDE_CODE")


def folder(private_folder: str) -> str:
    return f"{private_folder}/empty"


def keyed_providers(config: Json) -> list[str]:
    """Others may refuse a request that has a cache key."""
    listed = (config.get("provider") or {}).items()
    return ["openai", *(name for name, p in listed if (p.get("options") or {}).get("setCacheKey"))]


def isolated(bare: Launch, identity: Identity, private_folder: str) -> Launch:
    if PurePath(private_folder).is_relative_to(identity.cwd):
        raise LaunchError("OpenCode cannot review a workspace that holds Moorage's data folder.")
    cwd, env = folder(private_folder), dict(bare.env)
    env |= {f"OPENCODE_DISABLE_{each}": "1" for each in _LEFT_OUT}
    try:
        os.makedirs(cwd, exist_ok=True)
        # MCP servers start even if their tools are denied, and can be switched off only by name.
        listed = programs.output_of([*bare.command, "debug", "config"], env, cwd)
        own = json.loads(env.get(CONFIG_VARIABLE) or "{}")
        env[CONFIG_VARIABLE] = json.dumps(_merged(own, _settings(json.loads(listed), identity)))
    except (OSError, *MALFORMED) as error:
        raise LaunchError(f"OpenCode's settings cannot be read: {error}") from error
    return Launch(bare.command, env, cwd=cwd)


def _settings(config: Json, identity: Identity) -> Json:
    agent = {"mode": "primary", "prompt": "You review actions, by the policy that follows."}
    key = {"promptCacheKey": proposals.cache_key(identity.parent_session_id)}
    marked = {"options": {"headers": {proposals.KIND_HEADER: proposals.KIND}}}
    return {
        "agent": {AGENT: agent, KEYED_AGENT: agent | {"options": key}},
        "mcp": {name: {"enabled": False} for name in config.get("mcp") or ()},
        "provider": dict.fromkeys(config.get("provider") or (), marked),
    }


def _merged(base: object, over: object) -> object:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {name: _merged(base.get(name), value) for name, value in over.items()}
