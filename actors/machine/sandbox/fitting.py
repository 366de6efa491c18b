"""Fitting a session's sandbox to the machine that it is on."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace as changed
from pathlib import Path

from msgspec.structs import replace

from moorage.actors.codecs import own_grants
from moorage.actors.codecs.codec import Launch
from moorage.actors.codecs.needs import Needs
from moorage.actors.codecs.registry import CODECS
from moorage.actors.errors import LaunchError
from moorage.actors.machine.launcher import Agent
from moorage.actors.machine.sandbox import bubblewrap, paths
from moorage.actors.machine.site import Site
from moorage.events.model import hosts
from moorage.events.model.effects import Open
from moorage.events.model.identity import Identity
from moorage.events.model.settings import Sandbox

Hide = Sequence[str] | None  # `hide` in the host's config.toml


def is_confined_by_host(identity: Identity) -> bool:
    """A reviewer with no sandbox of its own has no tools either."""
    has_none = CODECS[identity.provider].needs is not None
    return has_none and not (identity.settings.sandbox.is_open or identity.is_reviewer)


def why_no_sandbox(provider: str, env: Mapping[str, str]) -> str | None:
    """Why a session that asks for one cannot have it, be it the agent's own or the host's."""
    if CODECS[provider].needs is None:
        return CODECS[provider].why_no_sandbox(env)
    try:
        bubblewrap.program()
    except LaunchError as error:
        return str(error).removesuffix(".")
    return None


def hidden(site: Site, identity: Identity, hide: Hide, *, by_host: bool) -> list[Path]:
    """A node's own config.toml can hide more."""
    env, here = site.launcher.session_environment(identity), site.launcher.settings().sandbox.hide
    own_home = None if by_host else identity.account_home.path
    hides_keys = by_host or identity.settings.sandbox.hide_keys
    usual = paths.usual_keys(env, own_home) if hide is None and hides_keys else ()
    return paths.existing((*usual, *(hide or ()), *(here or ())), env)


def fitted(site: Site, opening: Open, hide: Hide) -> Open:
    """With the paths to hide, and with folders that cannot expose those or the data folder."""
    identity, by_host = opening.identity, is_confined_by_host(opening.identity)
    kept, private = (
        hidden(site, identity, hide, by_host=by_host),
        paths.real(site.private_folder, {}),
    )
    opening, sandbox = replace(opening, hidden=tuple(map(str, kept))), identity.settings.sandbox
    roots = paths.writable(sandbox, identity.cwd, private, kept)
    for missing in (each for each in roots if not os.path.lexists(each)):
        with suppress(OSError):  # as for a cache that has not been used yet
            missing.mkdir(parents=True)
    if by_host or sandbox.mode != "workspace-write":
        return opening
    roots += paths.holders([Path(identity.cwd), *roots], [private, *kept])
    sandbox = replace(sandbox, writable_roots=tuple(dict.fromkeys(map(str, roots))))
    return replace(opening, identity=with_sandbox(identity, sandbox))


def with_sandbox(identity: Identity, sandbox: Sandbox) -> Identity:
    return replace(identity, settings=replace(identity.settings, sandbox=sandbox))


def needs_of(agent: Agent, bare: Launch) -> Needs:
    """What is built in for it, and what config.toml declares."""
    built_in = CODECS[agent.provider].needs
    assert built_in is not None
    homes = ("~", "~/.config", "~/.local/share", "~/.cache")
    named = (bare.env.get(f"XDG_{each}_HOME") for each in ("CONFIG", "DATA", "CACHE"))
    shared = [paths.real(each, bare.env) for each in (*homes, *filter(None, named))]
    for folder in agent.state_folders:
        if any(each.is_relative_to(paths.real(folder, bare.env)) for each in shared):
            advice = 'Name only the agent\'s own in `state_folders`, such as "~/.config/NAME".'
            raise LaunchError(f"{folder} holds other programs' files too. {advice}")
    own = built_in(bare)
    return changed(
        own, hosts=(*own.hosts, *agent.allow_hosts), state=(*own.state, *agent.state_folders)
    )


def notices(identity: Identity) -> Iterator[str]:
    """Where the agent's sandbox is not what the user would think."""
    sandbox, codec = identity.settings.sandbox, CODECS[identity.provider]
    if sandbox.is_open or identity.is_reviewer:
        return
    named = (hosts.parts(each) for each in sandbox.allowed_hosts if not sandbox.network_access)
    if not codec.knows_ports and (whole := dict.fromkeys(host for host, port in named if port)):
        yield f"{identity.agent} cannot tell ports apart, so it reaches all of {', '.join(whole)}."
    if sandbox.mode == "read-only":
        return
    own = codec.own_grants(Path(identity.account_home.path)).without(sandbox)
    own = replace(own, allowed_hosts=()) if sandbox.network_access else own
    if codec.applies_own_grants and own_grants.are_kept_from(identity):
        opened = [Path(each) for each in (identity.cwd, *sandbox.writable_roots)]
        around = (
            root for root in own.writable_roots if any(Path(root) in at.parents for at in opened)
        )
        own = Sandbox(writable_roots=tuple(around))
    if not (grants := ", ".join(own.grants)):
        return
    if codec.applies_own_grants:
        yield f"Your own settings for {identity.agent} also open {grants} to this session."
    elif not identity.depth:
        how = "" if identity.node else "set `inherit = true` under [sandbox] in config.toml, or "
        yield (
            f"Your own settings for {identity.agent} allow {grants}, and this session's sandbox "
            f"does not. To allow that, {how}use --network, --allow-host or --writable."
        )
