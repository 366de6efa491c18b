"""Fetching the work of the sessions that another has waited for, from wherever that is."""

from __future__ import annotations

import os
from pathlib import Path

from moorage.actors.errors import LaunchError
from moorage.actors.machine import workspaces
from moorage.actors.machine.landing import bases, leftovers, transfers
from moorage.actors.machine.landing.transfers import Repository
from moorage.actors.machine.site import Machine
from moorage.actors.runtime.shared import Runtime
from moorage.events.decider.landing import words
from moorage.events.decider.schema import State
from moorage.events.model.identity import Identity, Prerequisite
from moorage.events.model.places import Workplace
from moorage.events.text.wording import short_id
from moorage.storage import log


def with_their_work(
    runtime: Runtime, machine: Machine, identity: Identity, workplace: Workplace
) -> Workplace:
    """It blocks. Work in another project only had to come first, and is not fetched."""
    if not (identity.unplaced and identity.unplaced.after):
        return workplace
    own, works = bases.placed(identity, workplace), {}
    path = own.worktree.repository if own.worktree else machine.do(workspaces.repository, own)
    if path is None:
        return workplace
    for each in identity.unplaced.after:
        if found := _work_of(runtime, each, own, path, is_apart=identity.unplaced.new_worktree):
            works[each.session_id], source = found
            transfers.copy(own, works[each.session_id], source, Repository(machine, path))
    return machine.do(bases.with_work, identity, workplace, works) if works else workplace


def _work_of(
    runtime: Runtime, before: Prerequisite, own: Identity, repository: str, *, is_apart: bool
) -> tuple[str, Repository] | None:
    with runtime.store.read() as txn:
        state: State = log.load(txn, before.session_id.lower()).state
    other, tree, landing = state.lifecycle.identity, before.worktree, before.landing
    is_same_url = other and other.clone and own.clone and other.clone.url == own.clone.url
    is_shared = tree and not is_apart and Path(own.cwd).is_relative_to(tree.path)
    if is_shared or not (is_same_url or (tree and tree.repository == repository)):
        return None
    if landing and landing.state == "landed":
        if own.clone or not landing.commit:  # a fresh clone has what has landed
            return None
        on_node = before.node and not os.path.isdir(repository)
        home = runtime.placer.machine(before.node) if before.node and on_node else runtime.site
        return landing.commit, Repository(home, repository)
    if landing and landing.state == "unchanged":
        return None
    name = short_id(before.session_id)
    if other is None or state.lifecycle.deleting:
        raise LaunchError(f"It cannot start: {name} was deleted before its work was taken over.")
    theirs = runtime.machine(other)
    try:
        commit = theirs.do(leftovers.commit, other, words.title(state))
    except leftovers.UnfinishedError as error:
        advice = "Have that finished, and then use `moorage retry`."
        raise LaunchError(f"It cannot start: the agent of {name} left {error}. {advice}") from error
    return commit, Repository(theirs, leftovers.repository_of(other))
