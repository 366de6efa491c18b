"""Landing with its real rules and store, in one thread. The test plays the agents."""

import subprocess
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from msgspec.structs import replace

from moorage.actors.machine import own_git, workspaces
from moorage.actors.machine.landing.repository import access
from moorage.actors.runtime.steps import Steps
from moorage.actors.session import landing as runner
from moorage.events.decider.branch.types import BranchFetched, HandOutBranch
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.landing.types import Land, LandingEffect
from moorage.events.decider.lifecycle.types import Create
from moorage.events.model import effects
from moorage.events.model.observations import WorktreeReady
from moorage.storage import log, queries
from tests.support.places import Place
from tests.support.rig import Rig, identity


def create(rig, own, plan=None):
    rig.do(Create(rig.operation(None), own, land=plan))
    rig.observe(WorktreeReady())
    rig.open()
    return rig


def owed(rig):
    sorts = LandingEffect | effects.Run | effects.Tell | HandOutBranch
    return next((each for each in SESSION.pending(rig.state) if isinstance(each, sorts)), None)


def tell(rig, effect):
    """False while the line has not answered."""

    def commit(change):
        return rig.store.write(lambda txn: log.append(txn, change, rig.capacity))

    line = Steps(rig.store, effect.address, rig.capacity, commit, lambda _: None)
    entered = line.command(effect.command, rig.now)
    with rig.store.read() as txn:
        is_answered = queries.outcome(txn, entered) is not None
    if is_answered:
        rig.apply(effects.Replied(effect.id))
    return is_answered


class Yard(Place):
    """With the real git. Only the set-up and the check run plainly, and not under a keeper."""

    def __init__(self, root, store):
        super().__init__(root)
        self.store, self.commands = store, []
        self.runtime = SimpleNamespace(
            site=self.site, store=store, settings=lambda: self.tuning, machine=lambda _: self.site
        )
        self.git("config", "user.name", "Ada")
        self.git("config", "user.email", "ada@example.invalid")

    def session(self, files=(), **named):
        """One whose agent has left those files, and has a git folder of its own."""
        self.count += 1
        own = replace(
            identity(f"session-{self.count}"), cwd=str(self.work), epoch=f"{self.count:04}"
        )
        own = workspaces.with_files(self.site, own, None, new_worktree=True, **named)
        self.write(dict(files), self.make(own))
        own_git.make(own.worktree, access(self.site, own))
        rig = create(Rig(None, own.session_id, self.store), replace(own, setup=None, checkout=None))
        rig.tree, rig.git = Path(own.worktree.path), partial(self.git, cwd=own.worktree.path)
        return rig

    def land(self, rig, until=None, **asked):
        rig.do(Land(rig.operation(), **asked))
        return self.go_on(rig, until)

    def go_on(self, rig, until=None):
        """Up to an effect of the type `until`."""
        while (effect := owed(rig)) and type(effect) is not until:
            if isinstance(effect, effects.Tell):
                assert tell(rig, effect)
            elif result := self.carry_out(effect):
                rig.apply(result)
        return rig.state.landing.shown

    def carry_out(self, effect):
        if isinstance(effect, HandOutBranch):
            return BranchFetched(effect.id)
        if not isinstance(effect, effects.Run):
            return runner.take(self.runtime, effect)
        self.commands.append(effect.command)
        ran = subprocess.run(
            effect.command,
            shell=True,
            cwd=effect.identity.cwd,
            env=self.env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        return effects.Ran(effect.id, ran.returncode, ran.stdout)

    def head(self, name="main"):
        return self.git("rev-parse", name).strip()
