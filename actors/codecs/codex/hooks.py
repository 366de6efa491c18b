"""The settings that have Codex run a command of ours before and after each command and edit."""

from __future__ import annotations

import hashlib

import msgspec

from moorage.actors.codecs.wire import Json

_EVENTS = {"PreToolUse": "pre_tool_use", "PostToolUse": "post_tool_use"}


def settings(command: str) -> Json:
    """A hook runs only if it is trusted by its hash. No hook of the user's is trusted here."""
    handler = {"type": "command", "command": command, "timeout": 600, "async": False}
    hook: Json = {"matcher": "^(Bash|apply_patch)$", "hooks": [handler]}
    trusted = {
        f"/<session-flags>/config.toml:{name}:0:0": {"trusted_hash": _hash(hook, name)}
        for name in _EVENTS.values()
    }
    return {f"hooks.{event}": [hook] for event in _EVENTS} | {"hooks.state": trusted}


def _hash(hook: Json, event: str) -> str:
    canonical = msgspec.json.encode(hook | {"event_name": event}, order="sorted")
    return f"sha256:{hashlib.sha256(canonical).hexdigest()}"
