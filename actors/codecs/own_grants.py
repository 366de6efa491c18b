"""What the user's own settings for an agent add to its sandbox."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from moorage.actors.codecs.wire import MALFORMED
from moorage.events.model import hosts
from moorage.events.model.identity import Identity
from moorage.events.model.settings import MAX_FOLDERS, MAX_HOSTS, Sandbox


def are_kept_from(identity: Identity) -> bool:
    """For an agent that applies them unasked. Where they are not on record, it goes on doing so."""
    is_read_only = identity.settings.sandbox.mode == "read-only"
    return is_read_only or identity.depth > 0 or identity.own_grants is not None


def of_codex(home: Path) -> Sandbox:
    """A file that cannot be read gives nothing. The agent says so itself."""
    with suppress(OSError, *MALFORMED):
        config = tomllib.loads((home / "config.toml").read_text())
        if (
            profile := config.get("permissions", {}).get(config.get("default_permissions"))
        ) is None:
            own = config.get("sandbox_workspace_write", {})
            return _sandbox(own.get("writable_roots", ()), (), own.get("network_access") is True)
        files, network = profile.get("filesystem", {}), profile.get("network", {})
        named = [host for host, how in network.get("domains", {}).items() if how == "allow"]
        is_on = network.get("enabled") is True
        roots = (path for path, how in files.items() if how == "write")
        return _sandbox(roots, named * is_on, is_on and not named)
    return Sandbox()


def of_claude(home: Path) -> Sandbox:
    with suppress(OSError, *MALFORMED):
        settings = json.loads((home / "settings.json").read_bytes())
        own, more = settings.get("sandbox", {}), settings.get("permissions", {})
        roots = (
            *own.get("filesystem", {}).get("allowWrite", ()),
            *more.get("additionalDirectories", ()),
        )
        return _sandbox(roots, own.get("network", {}).get("allowedDomains", ()), False)
    return Sandbox()


def _sandbox(folders: Iterable[str], patterns: Iterable[str], network: bool) -> Sandbox:
    whole = (each for each in folders if each.startswith(("/", "~/")))
    roots = tuple(
        str(Path(f"/{each.lstrip('/')}" if each[0] == "/" else each).expanduser()) for each in whole
    )
    allowed = []
    for each in patterns:
        with suppress(ValueError):
            hosts.check_allowed([each])
            allowed.append(each)
    return Sandbox(
        writable_roots=roots[:MAX_FOLDERS],
        network_access=network,
        allowed_hosts=tuple(allowed[:MAX_HOSTS]),
    )
