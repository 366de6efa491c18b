"""What must hold of archiving a tree, and of bringing it back.

It keeps its own account of what was archived along with what, by following each request down.
"""

from dataclasses import dataclass, field

from moorage.events.decider.children.types import (
    CascadeBegan,
    ChildrenFound,
    ChildReplied,
    SetArchived,
)
from moorage.events.decider.lifecycle.types import ArchivedSet, SessionCreated
from moorage.events.model import refusals
from moorage.events.model.operation import OperationSettled


@dataclass
class Request:
    """One that is on record. `group` is the session that was named when they were archived."""

    key: str
    operation_id: str
    archives: bool
    group: str
    to_bring_back: list[str] = field(default_factory=list)
    # Since it was made: those unarchived, those forked, and forks that were told while at work.
    unarchived: set[str] = field(default_factory=set)
    exempt: set[str] = field(default_factory=set)


class ArchiveWatch:
    def __init__(self, world):
        self.world = world
        self.requests = []
        self.serving = {}  # by session: the request that it last passed on
        self.group = {}  # by archived session

    def committed(self, change):
        key, given, events = change.before.address, change.commit.input, change.commit.events
        if isinstance(given, SetArchived):
            self._asked(key, given, change.before.state, events)
        for event in events:
            match event:
                case SessionCreated() if change.state.imports.is_fork:
                    for request in self.requests:
                        request.exempt.add(key)
                case ChildrenFound(children) if change.before.state.cascade.action == "archive":
                    made = [self.world.states.get(child) for child in children]
                    is_early = any(each and each.operations and not each.exists for each in made)
                    self.world.faults["(archivings that wait for a child)"] += is_early
                case ChildReplied(refusal=refusal) if refusal:
                    # Its agent may still be running, or a client has unarchived it.
                    has_cause = refusal.code in (refusals.OWNERSHIP_UNKNOWN, refusals.CONFLICT)
                    self.world.check(has_cause, "no child refuses its parent for nothing", refusal)
                case OperationSettled(operation_id, refusal=None):
                    for request in (r for r in self.requests if r.operation_id == operation_id):
                        self._check(request)

    def _asked(self, key, given, before, events):
        world = self.world
        if given.along_with:
            request = self.serving[before.identity.parent_session_id]
        else:
            group = key if given.archived else self.group.get(key, key)
            request = Request(key, given.operation.id, given.archived, group)
            if not given.archived:
                request.to_bring_back = [k for k in self._below(key) if self.group.get(k) == group]
            self.requests.append(request)
        if any(isinstance(event, CascadeBegan) for event in events):
            self.serving[key] = request
        is_changed = any(isinstance(event, ArchivedSet) for event in events)
        if given.archived and given.along_with and _is_a_working_fork(before):
            world.check(not is_changed, "a fork at work is left alone", key)
            request.exempt.add(key)
            world.faults["(forks left at work)"] += 1
        elif is_changed and given.archived:
            self.group[key] = request.group
            if given.along_with:
                world.faults[f"(archived along: {_sort(before)})"] += 1
        elif is_changed:
            group = self.group.pop(key)
            world.check(group == request.group, "unarchiving brings back only its own", key)
            for each in self.requests:
                each.unarchived.add(key)
            world.faults["(brought back along)"] += bool(given.along_with)
        elif not given.archived and key in self.group:
            world.faults["(left archived)"] += 1

    def _below(self, key, skipping=()):
        """A session that is being deleted is no parent any more."""
        for child, state in self.world.sessions().items():
            is_own = state.identity.parent_session_id == key
            if is_own and not (state.lifecycle.deleting or state.erasure or child in skipping):
                yield child
                yield from self._below(child, skipping)

    def _check(self, request):
        world, key = self.world, request.key
        if not request.archives:
            left = set(request.to_bring_back).intersection(self._below(key)) - request.unarchived
            world.check(not left, "unarchiving brings back all its own", (key, left))
        elif key not in request.unarchived:
            below = self._below(key, request.exempt | request.unarchived)
            left = [each for each in below if each not in self.group]
            world.check(not left, "archiving reaches every descendant", (key, left))

    def check(self):
        for request in self.requests:
            self._check(request)


def _is_a_working_fork(state):
    is_a_persons = state.identity.source == "client"
    return is_a_persons and state.is_at_work and not state.lifecycle.hold


def _sort(state):
    if state.identity.is_reviewer:
        return "reviewers"
    if state.imports.is_fork:
        return "forks"
    return "threads" if state.identity.depth == 1 else "threads of threads"
