"""A model of the git that landing uses, and what must hold of the branch.

A commit is a set of files. The check fails on a file that is `bad`, and on two that are `heavy`.
Unlike the real merge, this one does not notice work that has landed already.
"""

from collections import Counter

from moorage.actors.machine import agent_io
from moorage.actors.machine.git import GitError
from moorage.actors.machine.landing import gathering, merges, scratch, targets
from moorage.events.decider.landing import words
from moorage.events.decider.landing.types import Ending, Merge, StepTaken
from moorage.events.model.landing import LandingPlan
from moorage.events.model.places import Worktree
from moorage.events.model.projects import Commands
from tests.simulation import blocking

PLAN = LandingPlan(into="main", check="make test")
ONCE, CHECKED = "each landable task lands once", "the branch only moves to a commit that passed"


def passes(files):
    counts = Counter(files.values())
    return not counts["bad"] and counts["heavy"] < 2


class Git:
    def __init__(self, world):
        self.world = world
        self.commits, self.history = {"start": {}}, ["start"]
        self.bases, self.edits = {}, {}  # by session: what it last merged, and what it has changed
        self.scratches, self.checks = {}, []  # the commits in worktrees, and those put to the check
        self.landings = Counter()  # by session
        world.node.stand_ins |= {
            gathering._where_it_is: self._gather,
            scratch.plan: self._plan,
            scratch.make: self._make,
            scratch.clear: self._clear,
            merges.merge: self._merge,
            targets.advance: self._advance,
            agent_io.start_command: self._check,
        }

    @property
    def files(self):
        return self.commits[self.history[-1]]

    def edit(self, session_id, files):
        """An agent merges the branch as it is now, and writes those files."""
        self.bases[session_id], self.edits[session_id] = self.files, files

    def commit_as_user(self, files):
        self.history.append(self._store(self.files | files))

    def _store(self, files):
        self.commits[commit := self.world.books.next("commit-")] = files
        return commit

    def _gather(self, _site, own, _title):
        blocking.wait()
        work = self._store(self.edits.get(own.session_id, {}))
        return gathering.Work(work, own.worktree.repository, "/repo", "start", "main")

    def _plan(self, _site, own, work):
        return Worktree(f"/scratch/{own.epoch}", "", work.repository, ""), Commands(), ()

    def _merge(self, _site, effect):
        blocking.wait()
        head, work = self.history[-1], self.commits[effect.course.work]
        base = self.bases.get(effect.identity.session_id, {})
        if head == effect.broken:
            return StepTaken(effect.id, Ending("held", broken=head)), head
        if both := [
            name for name in work if self.files.get(name) not in (base.get(name), work[name])
        ]:
            self.world.faults["(conflicts)"] += 1
            return StepTaken(effect.id, words.conflict("main", head, both)), head
        return StepTaken(effect.id, merge=Merge(head, self._store(self.files | work))), head

    def _make(self, _site, home):
        blocking.wait()
        self.scratches.setdefault(home.worktree.path, home.worktree.start)

    def _clear(self, _site, home):
        blocking.wait()
        self.scratches.pop(home.worktree.path, None)

    def _check(self, site, name, run, *_):
        command, commit = site.run(name), self.scratches[run.identity.worktree.path]
        command.start()
        command.verdict = int(not passes(self.commits[commit]))
        self.checks.append((commit, command))

    def _advance(self, _site, home, _into, merge):
        blocking.wait()
        if self.history[-1] != merge.target:
            self.world.faults["(branches that moved)"] += merge.commit not in self.history
            return merge.commit in self.history
        if self.world.fault("local changes in the way", 0.2):
            raise GitError("Local changes are in the way.")
        has_passed = any((commit, each.status) == (merge.commit, 0) for commit, each in self.checks)
        self.world.check(has_passed, CHECKED, self.commits[merge.commit])
        self.history.append(merge.commit)
        self.landings[home.session_id] += 1
        self.world.check(self.landings[home.session_id] == 1, ONCE, home.session_id)
        blocking.wait()  # the host may die before it hears of it
        return True

    def committed(self, change):
        """Only one has the branch at a time, and a session says `landed` only if it is true."""
        world, tries = self.world, [each.landing.current for each in self.world.sessions().values()]
        busy = [
            each
            for each in tries
            if each and each.step != "join" and each.course and not each.ending
        ]
        world.check(len(busy) <= 1, "one landing has the branch at a time", busy)
        for event in change.commit.events:
            if landing := getattr(event, "landing", None):
                world.faults[f"(landings {landing.state})"] += 1
                has_landed = self.landings[change.state.identity.session_id] == 1
                world.check(has_landed == (landing.state == "landed"), ONCE, landing)
