"""A model of git worktrees, and what must hold of their removal."""

from msgspec.structs import replace

from moorage.actors.machine import workspaces
from moorage.events.decider.children.types import Delete
from moorage.events.decider.cleanup.types import ErasureStepped, RemovalEnded, RemovalPostponed
from moorage.events.decider.lifecycle.types import SessionCreated
from moorage.events.model.places import Worktree
from tests.simulation import blocking

IN_USE = "no files go while a session works in them"


class Worktrees:
    def __init__(self, world):
        self.world = world
        self.is_saved = {}  # by the path of each that is there
        self.removed, self.given_up = set(), set()
        self.may_discard = set()  # the paths of sessions that a client has deleted with force
        self.forced = set()  # the sessions for which that was on record in time
        self.last_to_leave = {}  # by path
        self.stand_ins = {
            workspaces.with_files: self.plan,
            workspaces.make_worktree: self._make,
            workspaces.abandon: lambda *_: None,
            workspaces.unsaved: self._unsaved,
            workspaces.remove: self._remove,
        }

    def plan(self, _site, own, _env, *, new_worktree):
        path = f"/trees/{own.epoch}"
        worktree = Worktree(path, own.epoch, "/repo/.git", "0" * 40)
        return replace(own, cwd=path, worktree=worktree) if new_worktree else own

    def _make(self, _site, own):
        blocking.wait()
        self.is_saved.setdefault(own.worktree.path, True)
        return []

    def work_in(self, path):
        """An agent edits files, or commits them."""
        if path in self.is_saved:
            self.is_saved[path] = self.world.chance.random() < 0.5

    def _unsaved(self, _site, _settings, worktree, _clone):
        return None if self.is_saved.get(worktree.path, True) else "It has changes. Commit them"

    def _remove(self, _site, _settings, worktree, _clone, *, discard):
        blocking.wait()
        world, path = self.world, worktree.path
        if world.fault("removal that fails", 0.3):
            raise OSError("Device or resource busy")
        if path in self.is_saved and world.fault("edit just before a removal", 0.3):
            self.is_saved[path] = False
        if path in self.is_saved and (discard or self.is_saved[path]):
            world.check(not self._users(path), IN_USE, self._users(path))
            is_saved = self.is_saved.pop(path)
            world.check(is_saved or path in self.may_discard, "unsaved work goes only by force")
            self.removed.add(path)
            world.faults["(worktrees removed)" if is_saved else "(worktrees discarded)"] += 1

    def _users(self, path):
        return [
            key
            for key, state in self.world.sessions().items()
            if state.identity.cwd == path and not _has_left(state)
        ]

    def committed(self, change):
        world, key, given = self.world, change.before.address, change.commit.input
        is_in_time = isinstance(given, Delete) and _has_its_files(change.before.state)
        if is_in_time and given.discard:
            self.forced.add(key)
        for event in change.commit.events:
            match event:
                case SessionCreated(own):
                    is_inherited = own.cwd != f"/trees/{own.epoch}"
                    world.check(not (is_inherited and own.cwd in self.removed), IN_USE, key)
                case ErasureStepped("files"):
                    path = change.state.identity.cwd
                    self.last_to_leave[path] = key
                    world.faults["(deletions in a shared worktree)"] += bool(self._users(path))
                case RemovalPostponed():
                    world.faults["(removals postponed)"] += 1
                case RemovalEnded(removal_id, trouble) if trouble:
                    removals = change.before.state.removals
                    self.given_up |= {r.files.worktree.path for r in removals if r.id == removal_id}

    def check(self):
        world = self.world
        for path, is_saved in self.is_saved.items():
            if not (self._users(path) or path in self.given_up):
                is_spared = not is_saved and self.last_to_leave.get(path) not in self.forced
                world.check(is_spared, "files are removed in the end", path)
                world.faults["(worktrees spared)"] += 1


def _has_its_files(state):
    """A force that comes once they are with the cleanup may be too late, and they are spared."""
    return state.erasure is None or state.erasure.step == "reviewers"


def _has_left(state):
    """A reviewer only reads, and a node that is away may hold up its end."""
    if state.identity.is_reviewer:
        return state.lifecycle.deleting
    return state.erasure is not None and state.process.phase == "none"
