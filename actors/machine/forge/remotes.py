"""Which remote a branch goes to, and which project on GitHub that is."""

from __future__ import annotations

import re
from dataclasses import dataclass

from moorage.actors.machine.forge.programs import ForgeError, Programs
from moorage.actors.machine.git import Git

QUICK_S = 20

# $1 is the target, if one is named, and $2 what the work was started from.
_READ = """
has() { git show-ref -q --verify "$1"; }
base=$1
if [ -z "$base" ] && [ -n "$2" ]; then
    if has "refs/heads/$2"; then base=$2; elif has "refs/remotes/$2"; then base=${2#*/}; fi
fi
[ "$base" != HEAD ] || base=
from=$(git config "branch.$base.remote") && git config "remote.$from.url" >/dev/null || from=origin
git config "remote.$from.url" >/dev/null || from=$(git remote | head -n 1)
to=$(git config remote.pushDefault) || to=$from
[ -n "$from" ] || exit 0
printf '%s\\n' "$base" "$from" "$(git remote get-url -- "$from")" "$(git config "remote.$from.url")"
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
    """The work goes to `fork`, and is to be merged into `base` at `origin`. Mostly they are one.

    With no `base`, it is the default branch there.
    """

    base: str | None
    origin: Remote
    fork: Remote


def route(git: Git, repository: str, into: str | None, started_from: str | None) -> Route:
    found = git(_READ, into or "", started_from or "").split("\n")
    if len(found) != 7 or not (found[2] and found[5]):
        advice = "Add one with `git remote add origin URL`."
        raise ForgeError(f"{repository.removesuffix('/.git')} has no remote to push to. {advice}")
    return Route(found[0] or None, Remote(*found[1:4]), Remote(*found[4:]))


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
