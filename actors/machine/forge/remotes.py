"""Which remote a branch goes to, and which project on GitHub that is."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from moorage.actors.machine.forge.programs import ForgeError, Programs
from moorage.actors.machine.git import Git
from moorage.events.model.pull_requests import Source

QUICK_S = 20

# $1 is the target, if it is known.
_READ = """
from=$(git config "branch.$1.remote") && git config "remote.$from.url" >/dev/null || from=origin
git config "remote.$from.url" >/dev/null || from=$(git remote | head -n 1)
to=$(git config remote.pushDefault) || to=$from
[ -n "$from" ] || exit 0
printf '%s\\n' "$from" "$(git remote get-url -- "$from")" "$(git config "remote.$from.url")"
printf '%s\\n' "$to" "$(git remote get-url --push -- "$to")" "$(git config "remote.$to.url")"
"""
_URL = re.compile(
    r"(?:(?P<scheme>https?|ssh|git)://)?(?:[^/@]+@)?(?P<host>[a-z0-9][a-z0-9._-]*)"
    r"(?(scheme)(?::\d+)?/|:/?)(?P<project>\w[\w.-]*/(?!\.\.?/?$)[\w.-]+?)(?:\.git)?/?",
    re.IGNORECASE | re.ASCII,
)
_GITHUB = re.compile(r"(?:ssh\.|www\.)?(github\.com|github\.localhost|[\w-]+\.ghe\.com)")
_ENTERPRISE_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


@dataclass(frozen=True)
class Remote:
    """`written` is its URL before any `insteadOf`."""

    name: str
    url: str
    written: str


@dataclass(frozen=True)
class Route:
    """The work goes to `fork`, and is to be merged at `origin`. Mostly they are one."""

    origin: Remote
    fork: Remote


def route(git: Git, source: Source, base: str | None) -> Route:
    if source.url:
        return Route(*[Remote("origin", source.url, source.url)] * 2)
    found, top = git(_READ, base or "").split("\n"), source.repository.removesuffix("/.git")
    if len(found) != 6 or not (found[1] and found[4]):
        advice = "Add one with `git remote add origin URL`."
        raise ForgeError(f"{top} has no remote to push to. {advice}")
    origin, fork = (
        Remote(name, url if ":" in url else os.path.join(top, url), written)
        for name, url, written in (found[:3], found[3:])
    )
    return Route(origin, fork)


def project_of(programs: Programs, remote: Remote) -> tuple[str, str] | None:
    """Its host and `owner/name`, if it is on GitHub."""
    for found in filter(None, map(_URL.fullmatch, dict.fromkeys((remote.url, remote.written)))):
        host = found["host"].lower()
        if found["scheme"] in (None, "ssh") and not _GITHUB.fullmatch(host):
            host = _behind_alias(programs, host)
        if known := _GITHUB.fullmatch(host):
            return known[1], found["project"]
        if _is_enterprise(programs, host):
            return host, found["project"]
    return None


def _behind_alias(programs: Programs, host: str) -> str:
    ssh = programs.find("ssh")
    settings = programs.run([ssh, "-G", "--", host], QUICK_S).output if ssh else b""
    named = re.search(rb"(?m)^hostname ([\w.-]+)$", settings)
    return named[1].decode().lower() if named else host


def _is_enterprise(programs: Programs, host: str) -> bool:
    """gh would send a token from the environment to any host, so that alone does not count."""
    if programs.env.get("GH_HOST", "").lower() == host:
        return True
    bare = Programs({k: v for k, v in programs.env.items() if k not in _ENTERPRISE_TOKENS})
    gh = programs.find("gh")
    return bool(gh and bare.run([gh, "auth", "token", "--hostname", host], QUICK_S).status == 0)
