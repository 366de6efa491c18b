"""Putting an agent or a command into the host's sandbox."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from moorage.actors import bridge, proxy
from moorage.actors.codecs.codec import Launch
from moorage.actors.codecs.needs import Needs
from moorage.actors.errors import LaunchError
from moorage.actors.machine.sandbox import bubblewrap, mounts, paths
from moorage.actors.machine.site import Site
from moorage.events.model import hosts
from moorage.events.model.identity import Identity
from moorage.events.model.settings import Sandbox

PLAN, SCRATCH = "sandbox.json", "sandbox"
# These say what a program loads, and may name a folder that the agent writes.
_LOADER_VARIABLES = ("LD_", "GCONV_PATH")


@dataclass(frozen=True)
class Walls:
    """`env` is the session's, which says where its home and its proxy are."""

    sandbox: Sandbox
    cwd: str
    private_folder: Path
    hidden: Sequence[str]
    env: Mapping[str, str]
    also_reads: Sequence[str] = ()
    fixed: Sequence[str] = ()


def walls_of(site: Site, identity: Identity, sandbox: Sandbox, hidden: Sequence[str]) -> Walls:
    env, tree = site.launcher.session_environment(identity), identity.worktree
    of_tree = (tree.repository, tree.path, tree.source or "") if tree else ()
    also = (identity.account_home.path, *of_tree)
    return Walls(sandbox, identity.cwd, site.private_folder, hidden, env, also)


def confined(launch: Launch, walls: Walls, run_folder: Path, needs: Needs | None) -> Launch:
    """`run_folder` is in the private folder. Only an agent has `needs`, and the host's tools."""
    program, folder = bubblewrap.program(), paths.real(run_folder, {})
    sandbox, env, hidden = walls.sandbox, walls.env, list(map(Path, walls.hidden))
    cwd, private = paths.real(walls.cwd, {}), paths.real(walls.private_folder, {})
    files = mounts.Files(
        cwd=cwd,
        writes_cwd=sandbox.mode == "workspace-write",
        writable=paths.writable(sandbox, walls.cwd, private, hidden),
        hidden=hidden,
        private=paths.outermost((private, folder.parent)),
        scratch=folder / SCRATCH,
        used=_used(launch, walls),
        fixed=list(map(Path, walls.fixed)),
        of_run=(folder / bridge.SOCKET, folder / bridge.DEFINITIONS) if needs else (),
    )
    loading = {k: v for k, v in launch.env.items() if k.startswith(_LOADER_VARIABLES)}
    own_env = {k: str(paths.real(v, env)) for k, v in (needs.env if needs else {}).items()}
    allowed = (*sandbox.allowed_hosts, *(needs.hosts if needs else ()))
    try:
        for each in (folder, files.scratch):
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
        words = bubblewrap.arguments(
            mounts.planned(files, needs or Needs(), env),
            str(cwd),
            loading | {"TMPDIR": str(mounts.TMP)} | own_env,
            shares_network=sandbox.network_access,
        )
        plan = {
            "bubblewrap": [program, *words],
            "hosts": None if sandbox.network_access else list(map(hosts.parts, allowed)),
            "report_to": bridge.SOCKET if needs else None,
        }
        (folder / PLAN).write_text(json.dumps(plan | _users_proxy(env)))
    except OSError as error:
        raise LaunchError(f"The sandbox cannot be set up: {error}") from error
    command = (sys.executable, "-I", "-S", proxy.__file__, str(folder / PLAN), *launch.command)
    return replace(
        launch, command=command, env={k: v for k, v in launch.env.items() if k not in loading}
    )


def _used(launch: Launch, walls: Walls) -> list[Path]:
    named = (
        *(sys.executable, proxy.__file__, *launch.command, walls.cwd, *walls.also_reads),
        *(walls.env.get("HOME", ""), *launch.env.get("PATH", "").split(os.pathsep)),
    )
    given = [each for each in named if each.startswith("/")]
    return [Path(each) for each in (*given, *map(os.path.realpath, (*given, "/etc/resolv.conf")))]


def _users_proxy(env: Mapping[str, str]) -> dict[str, object]:
    """Behind a company's proxy, an allowed host is reached through that."""

    def setting(name: str) -> str:
        return env.get(name) or env.get(name.upper()) or ""

    upstreams: dict[str, object] = {}
    for scheme in ("http", "https"):
        if given := setting(f"{scheme}_proxy"):
            try:
                url = urlsplit(given if "://" in given else f"http://{given}")
                address = url.hostname, url.port or 80
            except ValueError as error:
                raise LaunchError(f"Correct {scheme}_proxy, which is no URL.") from error
            login = f"{unquote(url.username)}:{unquote(url.password or '')}" if url.username else ""
            upstreams |= {scheme: (address, login)} if url.scheme == "http" else {}
    names = setting("no_proxy").lower().replace(",", " ").split()
    direct = [
        (form, None) for name in names for form in (name.lstrip("*."), f"*.{name.lstrip('*.')}")
    ]
    return {"upstreams": {} if "*" in names else upstreams, "direct": direct}
