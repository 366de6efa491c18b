"""A session's directory, on the machine that has it: finding, making and removing it."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from moorage.actors.errors import LaunchError
from moorage.actors.machine import checkouts, clones, own_git, projects, worktree_plans, worktrees
from moorage.actors.machine.checkpoints import planning
from moorage.actors.machine.git import Access, access_for
from moorage.actors.machine.launcher import program
from moorage.actors.machine.sandbox import bubblewrap, fitting
from moorage.actors.machine.site import Site
from moorage.actors.machine.unsaved import in_clone, in_worktree
from moorage.events.model.identity import Identity
from moorage.events.model.places import Clone, Location, Workplace, Worktree
from moorage.events.model.settings import Settings
from moorage.storage import sizes

logger = logging.getLogger(__name__)


def _find(site: Site, directory: str, roots: tuple[str, ...] | None) -> Path:
    try:
        cwd = Path(directory).expanduser().resolve()
        is_directory = cwd.is_dir()
    except (OSError, RuntimeError) as error:
        raise LaunchError(f"The directory {directory} cannot be used: {error}") from error
    if not is_directory:
        raise LaunchError(f"There is no directory {cwd}. Create it, or choose another.")
    if cwd.is_relative_to(site.private_folder):
        raise LaunchError(f"{cwd} is in Moorage's data folder, which agents are denied.")
    allowed = (Path(root).expanduser().resolve() for root in roots or ())
    if roots is not None and not any(map(cwd.is_relative_to, allowed)):
        raise LaunchError(f"{cwd} is outside `allowed_roots` in config.toml.")
    return cwd


def located(site: Site, identity: Identity, machine: str) -> tuple[str, Location]:
    """A workspace's id is its name in the configuration, or else its absolute path."""
    wanted, given = identity.unplaced, identity.location.workspace_id
    assert wanted is not None
    cwd = _find(site, wanted.directory or "", wanted.roots)
    name, in_git = str(cwd) if given == wanted.directory else given, (cwd / ".git").exists()
    return str(cwd), Location(machine, None, name, "git-worktree" if in_git else "folder")


def with_files(
    site: Site,
    identity: Identity,
    launch_env: Mapping[str, str] | None,
    *,
    new_worktree: bool,
    base: str | None = None,
    branch: str | None = None,
) -> Identity:
    """A new worktree is only planned here. It is made and set up as the agent first starts."""
    env = site.launcher.environment(site.launcher.agent(identity.agent), launch_env)
    access = access_for(site, env, identity.settings)
    if new_worktree:
        planned = worktree_plans.with_worktree(identity, site.worktree_root, access, base, branch)
        return planning.in_worktree(planned)
    return planning.in_place(identity, access)


def make_worktree(site: Site, identity: Identity) -> list[str]:
    """Returns notes on what it lacks. Raises HeldUpError while it is being checked out."""
    env = site.launcher.session_environment(identity)
    return checkouts.make(site, identity, access_for(site, env, identity.settings))


def abandon(site: Site, identity: Identity) -> None:
    """Ends a clone or a checkout that is under way."""
    clones.abandon(site, identity)
    checkouts.abandon(site, identity, _access(site, identity.settings))


def objection(site: Site, identity: Identity) -> str | None:
    """Why this machine cannot take an unplaced session."""
    assert identity.unplaced is not None
    try:
        agent = site.launcher.agent(identity.agent)
        env, mode = site.launcher.environment(agent, None), identity.settings.sandbox.mode
        program(identity.agent, agent, env)
        if identity.settings.confine_checks:
            bubblewrap.program()
        if identity.unplaced.directory:
            _find(site, identity.unplaced.directory, identity.unplaced.roots)
    except LaunchError as error:
        return str(error)
    if mode != "danger-full-access" and (why := fitting.why_no_sandbox(agent.provider, env)):
        return f"{identity.agent} cannot honour the sandbox {mode}: {why}."
    return None


def place(site: Site, identity: Identity, machine: str) -> Workplace:
    """A repeat gives the same. Raises HeldUpError while its clone is being made."""
    wanted, launcher, clone = identity.unplaced, site.launcher, identity.clone
    assert wanted is not None
    env = launcher.launch_env(identity, None)
    home = launcher.account_home(launcher.agent(identity.agent), env)
    if clone and wanted.directory is None:  # or it is a thread, in its parent's clone
        clone = clones.make(site, identity, clone, only_remote=wanted.roots is not None)
        path = clone.path or ""
        location = Location(machine, None, path, "git-worktree")
        return Workplace(path, location, home, clone.start, None, clone, planning.at(path))
    cwd, location = located(site, identity, machine)
    found = replace(identity, cwd=cwd, location=location)
    named = {"base": wanted.base, "branch": wanted.branch}
    found = with_files(site, found, env, new_worktree=wanted.new_worktree, **named)
    return Workplace(
        found.cwd, found.location, home, found.baseline, found.worktree, clone, found.checkout
    )


def elsewhere(site: Site, identity: Identity, to: str, roots: tuple[str, ...] | None) -> Workplace:
    """What it would have in that directory. A worktree or clone is left only once it is gone."""
    tree, clone, home = identity.worktree, identity.clone, identity.account_home
    own = tree.path if tree else clone.path if clone else None
    has_own = own is not None and os.path.isdir(own)
    cwd = _find(site, to, None if has_own else roots)
    location = replace(identity.location, workspace_id=str(cwd))
    if own and has_own:
        if cwd.is_relative_to(own):
            return Workplace(
                str(cwd), location, home, identity.baseline, tree, clone, identity.checkout
            )
        advice = "Name a folder in there, or start another session."
        raise LaunchError(f"The session's own files are still in {own}. {advice}")
    location = replace(
        location, workspace_kind="git-worktree" if (cwd / ".git").exists() else "folder"
    )
    moved = with_files(site, replace(identity, cwd=str(cwd)), None, new_worktree=False)
    before = identity.checkout  # its checkpoints go on in the store that has the earlier ones
    checkout = replace(before, top=projects.top_of(moved.cwd)) if before else moved.checkout
    return Workplace(moved.cwd, location, home, moved.baseline, checkout=checkout)


def size(site: Site, worktree: Worktree) -> int:
    """0 only if it is gone."""
    folders = (worktree.path, own_git.folder_of(worktree.path))
    return sum(sizes.taken(each)[0] for each in folders) + os.path.isdir(worktree.path)


def is_there(site: Site, identity: Identity) -> bool:
    return os.path.isdir(identity.cwd)


def hand_out(site: Site, identity: Identity) -> None:
    assert identity.worktree is not None
    own_git.hand_out(identity.worktree, _access(site, identity.settings))


def take_in(site: Site, identity: Identity) -> None:
    """If it fails, the agent only sees the other branches as they were."""
    assert identity.worktree is not None
    try:
        own_git.take_in(identity.worktree, _access(site, identity.settings))
    except LaunchError as error:
        logger.warning("The other branches cannot be fetched into a worktree: %s", error)


def repository(site: Site, identity: Identity) -> str | None:
    return worktrees.repository_of(identity.cwd, _access(site, identity.settings))


def _access(site: Site, settings: Settings) -> Access:
    return access_for(site, os.environ, settings)


def unsaved(
    site: Site, settings: Settings, worktree: Worktree | None, clone: Clone | None
) -> str | None:
    """What would be lost with them, as a sentence."""
    access = _access(site, settings)
    if worktree and (lost := in_worktree(worktree, access)):
        return f"The worktree {worktree.path} has {lost}. Commit them"
    if clone and (lost := in_clone(clone, access)):
        return f"The clone {clone.path} has {lost}. Commit and push them"
    return None


def remove(
    site: Site, settings: Settings, worktree: Worktree | None, clone: Clone | None, *, discard: bool
) -> None:
    if worktree:
        checkouts.remove_part(worktree, _access(site, settings))
        worktrees.remove(worktree, _access(site, settings), discard=discard)
    if clone and not (worktree and os.path.exists(worktree.path)):
        clones.remove(clone, _access(site, settings), discard=discard)
