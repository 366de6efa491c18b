"""What every step of a landing needs of git."""

from __future__ import annotations

from contextlib import AbstractContextManager

from moorage.actors.errors import LaunchError
from moorage.actors.machine import git as gits
from moorage.actors.machine.git import Access, Git
from moorage.actors.machine.site import Site
from moorage.events.model.identity import Identity

PATIENCE_S = 600


class StuckError(LaunchError):
    """Waiting will not mend it."""


def access(site: Site, identity: Identity) -> Access:
    return gits.access_for(site, site.launcher.session_environment(identity), identity.settings)


def opened(site: Site, identity: Identity, folder: str) -> AbstractContextManager[Git]:
    return gits.opened(folder, access(site, identity))


def has(git: Git, commit: str, ancestor: str) -> bool:
    script = '! git merge-base --is-ancestor "$2" "$1" 2>/dev/null || echo yes'
    return bool(git(script, commit, ancestor, timeout_s=PATIENCE_S))


def listed(output: str) -> list[str]:
    """The names that git ended with NULs. Bytes that are not UTF-8 are shown as escapes."""
    text = output.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return text.split("\0")[:-1]
