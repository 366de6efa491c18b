"""Making a worktree. It is filled aside and then moved, so it is either whole or not there.

The filling runs under a keeper, so it may take long, and goes on while no host runs.
"""

from __future__ import annotations

import os
import re
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

from moorage.actors.errors import LaunchError
from moorage.actors.machine import filling
from moorage.actors.machine import git as gits
from moorage.actors.machine.git import Access, Git, GitError
from moorage.actors.machine.runs import Run
from moorage.actors.machine.sandbox import for_git
from moorage.actors.machine.site import HeldUpError, Site, run_name
from moorage.events.model.identity import Identity
from moorage.events.model.places import Delay, Worktree

RUN = "checkout"
TIMEOUT_S = 3600
PATIENCE_S = 5  # most are done by then, and nobody is told of a wait
POLL_S = 0.02
PROGRESS_STEP = 10  # in percent
ERRORS, ERRORS_BYTES = "errors", 4096

_PROGRESS = re.compile(rb"[A-Z][a-z]+ [a-z]+: +(\d+)% \(\d+/\d+\)[^\r\n]*")
# An attempt that was cut off may have left its entry, locked, and so may a worktree that is gone.
_FORGET = """
for left in "$1" "$2"; do git worktree remove --force --force "$left" 2>/dev/null || true; done
"""
# git-crypt looks for its key in a worktree's own folder.
_ADD = f"""{_FORGET}
git rev-parse -q --verify "refs/heads/$3" >/dev/null || git branch --no-track -- "$3" "$4"
git -c worktree.useRelativePaths=false worktree add --quiet --no-checkout "$1" "$3"
[ ! -d git-crypt ] || ln -s "$PWD/git-crypt" "$(git -C "$1" rev-parse --absolute-git-dir)"
"""
_FINISH = """
own=$(git -C "$1" rev-parse --absolute-git-dir)
cp -p "$TMPDIR/index" "$own/index"
printf '%s\\n' "$2/.git" > "$own/gitdir"
"""


def make(site: Site, identity: Identity, access: Access) -> list[str]:
    """Begins it, or looks how it stands. Raises HeldUpError until it is made.

    It returns notes on what the worktree lacks. A branch that exists is checked out as it is.
    """
    worktree, name = identity.worktree, run_name(identity.epoch, RUN)
    assert worktree is not None
    notes = [] if os.path.exists(worktree.path) else _check_out(site, name, worktree, access)
    if site.run(name).folder.exists():
        shutil.rmtree(_aside(worktree).parent, ignore_errors=True)
        site.discard(name)
    if not Path(os.path.realpath(identity.cwd)).is_relative_to(worktree.path):
        raise GitError(f"In its commit, {identity.cwd} is a link that leads out of the worktree.")
    with suppress(OSError):
        os.makedirs(identity.cwd, exist_ok=True)  # git keeps no empty or ignored folder
    return notes


def _aside(worktree: Worktree) -> Path:
    """It has the worktree's own name, which git gives to its entry."""
    path = Path(worktree.path)
    return path.with_name(f".part-{path.name}") / path.name


def _check_out(site: Site, name: str, worktree: Worktree, access: Access) -> list[str]:
    run, tree = site.run(name), _aside(worktree)
    box = for_git.Sandbox(access.private_folder, run.folder / "git", access.hidden)
    try:
        patience_s = 0 if run.was_started() and tree.exists() else PATIENCE_S
        if patience_s:
            site.discard(name)
            box.scratch.mkdir(mode=0o700, parents=True)
            _begin(Git(worktree.repository, access, box), run, worktree)
        if (notes := _notes_at_end(run, patience_s)) is None and not patience_s:
            return _check_out_afresh(site, name, worktree, access)
        if notes is None:
            raise GitError("The checkout was lost before it had finished. Try again.")
        git, writing = Git(worktree.repository, access, box), gits.writing(worktree.repository)
        with gits.changing:
            git(_FINISH, str(tree), worktree.path, grants=writing)
            tree.rename(worktree.path)
    except (LaunchError, OSError) as error:
        site.discard(name)
        remove_part(worktree, access)
        if isinstance(error, OSError):
            raise GitError(f"{worktree.path} cannot be made: {error.strerror}.") from error
        raise
    return notes


def _check_out_afresh(site: Site, name: str, worktree: Worktree, access: Access) -> list[str]:
    """Its keeper was lost, as when the machine went down."""
    shutil.rmtree(_aside(worktree), ignore_errors=True)
    return _check_out(site, name, worktree, access)


def _begin(git: Git, run: Run, worktree: Worktree) -> None:
    tree = _aside(worktree)
    shutil.rmtree(tree.parent, ignore_errors=True)
    tree.parent.mkdir(parents=True)
    named = (str(tree), worktree.path, worktree.branch, worktree.start)
    with gits.changing:
        git(_ADD, *named, grants={**gits.writing(worktree.repository), str(tree.parent): "write"})
    source = worktree.source or worktree.repository
    fill = (sys.executable, "-I", "-S", filling.__file__, str(tree), source, worktree.repository)
    command, env = git.confined(fill, {str(tree.parent): "write", f"{tree}/.git": "read"})
    # A keeper passes only whole lines, and git's progress has none.
    logged = ("/bin/sh", "-c", f'exec "$@" </dev/null 2>{ERRORS}', "checkout", *command)
    run.start(logged, str(run.folder), env, (), TIMEOUT_S)


def _notes_at_end(run: Run, patience_s: float) -> list[str] | None:
    """None if its keeper was lost."""
    deadline = time.monotonic() + patience_s
    while (ending := run.ending()) is None:
        if time.monotonic() >= deadline:
            raise HeldUpError(Delay("clone", f"its checkout{_progress(run)}", "checkout"))
        time.sleep(POLL_S)
    if ending.status is None:
        return None
    if ending.status < 0:
        raise GitError(f"The checkout was stopped, or took over {TIMEOUT_S} s.")
    if ending.status:
        raise GitError(f"The checkout failed: {for_git.said(_PROGRESS.sub(b'', _errors(run)))}")
    return ending.lines


def _errors(run: Run) -> bytes:
    with suppress(OSError), (run.folder / ERRORS).open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - ERRORS_BYTES))
        return file.read()
    return b""


def _progress(run: Run) -> str:
    shares = [int(share) for share in _PROGRESS.findall(_errors(run))]
    done = max(shares, default=0) // PROGRESS_STEP * PROGRESS_STEP
    return f", which has {done}% of the files" if done else ""


def abandon(site: Site, identity: Identity, access: Access) -> None:
    if identity.worktree and site.discard(run_name(identity.epoch, RUN)):
        remove_part(identity.worktree, access)


def remove_part(worktree: Worktree, access: Access) -> None:
    """What is left of a checkout that did not finish."""
    tree = _aside(worktree)
    if tree.parent.exists():
        shutil.rmtree(tree.parent, ignore_errors=True)
        with gits.changing, suppress(LaunchError), gits.opened(worktree.repository, access) as git:
            git(_FORGET, str(tree), str(tree), grants=gits.writing(worktree.repository))
