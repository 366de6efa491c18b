"""The simulated machine. As a node of a cluster it can be full, or away while its agents go on."""

from pathlib import Path
from types import SimpleNamespace

from msgspec.structs import replace

from moorage.actors.codecs.codec import Launch
from moorage.actors.codecs.transcripts.reader import Place
from moorage.actors.machine import agent_io, workspaces
from moorage.actors.machine.launcher import Agent
from moorage.actors.machine.site import HeldUpError
from moorage.events.model.identity import Unplaced
from moorage.events.model.places import Delay, Placement, Workplace
from moorage.events.model.settings import Sandbox
from tests.simulation import claude, runs
from tests.simulation.keeper import Keeper
from tests.simulation.worktrees import Worktrees
from tests.support.rig import identity


class Node:
    name, private_folder = "node", Path("/nonexistent")

    def __init__(self, world, is_remote):
        self.world, self.is_remote = world, is_remote
        self.is_away = self.is_full = False
        self.keepers, self.commands, self.worktrees = {}, {}, Worktrees(world)
        self.stand_ins = self.worktrees.stand_ins | {
            workspaces.place: self._place,
            agent_io._own_transcript: claude.transcript,
        }
        self.home = world.path / "home"
        self.launcher = SimpleNamespace(
            remember=lambda *_: None,
            plan=lambda opening, _: Launch((opening,), {}),  # from which a model starts
            first_start=lambda _: (None, True),
            likely_secrets=lambda _: [],
            settings=lambda: world.settings,
            agent=Agent,
            agents=dict,
            account_home=lambda *_: identity().account_home,
            only_given=lambda *_: (),
            launch_env=lambda *_: None,
            environment=lambda *_: {},
            session_environment=lambda _: {},
            place=lambda own: Place(self.home, own.cwd, {}, tuple),
        )

    def living(self):
        return [each for each in self.keepers.values() if each.alive and each.agent.alive]

    def actions(self):
        agents = [keeper.agent for keeper in self.keepers.values() if keeper.alive]
        actions = [action for agent in agents for action in agent.actions()] * 3
        return actions + [action for each in self.commands.values() for action in each.actions()]

    def identity(self, key, settings, in_worktree=False):
        if (codec := self.world.history.codec) != "codex":  # no model but that has a sandbox
            settings = replace(settings, sandbox=Sandbox("danger-full-access"))
        own = replace(identity(key, settings), agent=codec, provider=codec)
        if self.is_remote:
            unplaced = Unplaced("/repo", new_worktree=in_worktree)
            return replace(own, placement=Placement(), unplaced=unplaced)
        return self.worktrees.plan(self, own, None, new_worktree=in_worktree)

    def hold_up_the_start(self):
        self.is_full = self.is_remote and self.world.chance.random() < 0.5
        while self.is_full and self.world.step():
            pass

    def inject(self):
        if not self.is_remote:
            return
        world = self.world
        if self.is_away or self.is_full:
            if world.chance.random() < 0.03:
                self.is_away = self.is_full = False
        elif world.fault("node away", 0.01):
            self._leave()
        elif world.fault("node full", 0.005):
            self.is_full = True

    def _leave(self):
        self.is_away = True
        connections = (each for command in self.commands.values() for each in command.connections)
        for each in (*self.world.host.pipes, *connections):
            each.close()

    def reach(self):
        if self.is_remote and not self.is_away and self.world.fault("node away in a call", 0.03):
            self._leave()
        if self.is_away:
            raise HeldUpError(Delay("node", "the node"))

    def admit(self, own):
        self.reach()
        if self.is_full:
            raise HeldUpError(Delay("room", "room"))
        self.sweep()
        return self

    def sweep(self):
        """A node ends the agents that are on no session's record."""
        if not self.is_remote:
            return
        runs.sweep(self.world)
        states = (each for each in self.world.sessions().values() if each.process.phase != "none")
        current = {f"{each.identity.epoch}-{each.process.fence}" for each in states}
        for name, keeper in self.keepers.items():
            if name not in current:
                keeper.kill()

    def do(self, work, *arguments, **more):
        self.reach()
        result = self.stand_ins.get(work, work)(self, *arguments, **more)
        self.reach()  # the reply can be lost too
        return result

    def _place(self, _site, own, _name):
        location = replace(own.location, execution_host_id=self.name)
        own = self.worktrees.plan(self, own, None, new_worktree=own.unplaced.new_worktree)
        return Workplace(own.cwd, location, own.account_home, worktree=own.worktree)

    def variables(self, own):
        return {}

    def run(self, name):
        if "-check-" in name or "-land-" in name:
            return self.commands.setdefault(name, runs.Command(self.world))
        return self.keepers.setdefault(name, Keeper(self.world, name.rpartition("-")[0]))
