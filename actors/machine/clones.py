"""A workspace that is cloned from a URL. git runs under a keeper, so it outlives the host."""

from __future__ import annotations

import re
import time

from msgspec.structs import replace

from moorage.actors.machine import git as gits
from moorage.actors.machine import unsaved, worktree_plans, worktrees
from moorage.actors.machine.git import Access, GitError
from moorage.actors.machine.launcher import Agent
from moorage.actors.machine.runs import Run
from moorage.actors.machine.site import HeldUpError, Site, run_name
from moorage.events.model.identity import Identity
from moorage.events.model.places import Clone, Delay
from moorage.events.text.cutting import one_line
from moorage.events.text.redaction import Redactor, secrets_in

RUN = "clone"
TIMEOUT_S = 1800
PATIENCE_S = 3  # so that a wrong URL is refused, and not found out later
POLL_S = 0.05
SHOWN_CHARS = 400

# A ref that a clone does not bring, such as a pull request's, is fetched.
_SCRIPT = """
set -e
url=$1 ref=$2 part=$3 path=$4
git() { command git -c core.hooksPath=/dev/null "$@"; }
rm -rf "$part"
git clone --quiet --no-hardlinks -- "$url" "$part"
if [ -n "$ref" ] && ! git -C "$part" checkout --quiet "$ref" -- 2>/dev/null; then
    git -C "$part" fetch --quiet origin "$ref"
    git -C "$part" checkout --quiet FETCH_HEAD --
fi
mv "$part" "$path"
"""
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def project_name(url: str) -> str:
    last = re.split(r"[/:]", url.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
    return re.sub(r"[^\w.-]", "_", last).lstrip(".")[:64] or "repository"


def make(site: Site, identity: Identity, clone: Clone, *, only_remote: bool) -> Clone:
    """Begins it, or looks how it stands. Raises HeldUpError until it is made."""
    if only_remote and clone.url.lower().startswith(("/", "file:")):
        raise GitError("With `allowed_roots` in config.toml, a local path cannot be cloned.")
    name, env = run_name(identity.epoch, RUN), _environment(site, identity, only_remote)
    folder = f"{project_name(clone.url)}-{worktree_plans.short_name(identity)}"
    path, run = site.worktree_root.resolve() / folder, site.run(name)
    if not (path.exists() or run.was_started()):
        try:
            site.worktree_root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise GitError(f"{site.worktree_root} cannot be made: {error.strerror}.") from error
        given = (clone.url, clone.ref or "", str(site.scratch(name)), str(path))
        run.start(("/bin/sh", "-c", _SCRIPT, "clone", *given), "/", env, (), TIMEOUT_S)
    deadline = time.monotonic() + PATIENCE_S
    while not path.exists() and (cause := _why_ended(run)) is None:
        if time.monotonic() > deadline:
            raise HeldUpError(Delay("clone", f"the clone of {clone.url}"))
        time.sleep(POLL_S)
    site.discard(name)
    if not path.exists():
        said = one_line(Redactor(secrets_in(env)).text(cause or ""))[-SHOWN_CHARS:]
        raise GitError(f"{clone.url} cannot be cloned: {said}")
    with gits.opened(str(path), gits.access_for(site, env, identity.settings)) as git:
        start = git("git rev-parse -q --verify HEAD || true")
    return replace(clone, path=str(path), start=start or None)


def _environment(site: Site, identity: Identity, only_remote: bool) -> dict[str, str]:
    env = site.launcher.environment(Agent(""), site.launcher.launch_env(identity, None))
    env = {name: value for name, value in env.items() if name not in _OF_ANOTHER_REPOSITORY}
    protocols = "https:http:ssh:git" if only_remote else "https:http:ssh:git:file"
    return env | {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": protocols, "LC_ALL": "C"}


def _why_ended(run: Run) -> str | None:
    if (ended := run.ending()) is None:
        return None
    if ended.status is None:
        return "git was lost before it had finished."
    return f"It was stopped, or took over {TIMEOUT_S} s." if ended.status < 0 else ended.stderr


def abandon(site: Site, identity: Identity) -> None:
    site.discard(run_name(identity.epoch, RUN))


def remove(clone: Clone, access: Access, *, discard: bool) -> None:
    if clone.path and (discard or unsaved.in_clone(clone, access) is None):
        worktrees.remove_tree(clone.path)
