"""The simulated machine. As a node of a cluster it can be full, or away while its agents go on."""

from pathlib import Path

from msgspec.structs import replace

from moorage.actors.machine import workspaces
from moorage.actors.machine.site import HeldUpError
from moorage.events.model.identity import Unplaced
from moorage.events.model.places import Delay, Placement, Workplace
from moorage.storage import log
from tests.simulation.keeper import Keeper
from tests.support.rig import identity


class Node:
    name, private_folder = "node", Path("/nonexistent")

    def __init__(self, world, launcher, is_remote):
        self.world, self.launcher, self.is_remote = world, launcher, is_remote
        self.is_away = self.is_full = False
        self.keepers = {}

    def living(self):
        return [each for each in self.keepers.values() if each.alive and each.agent.alive]

    def actions(self):
        agents = [keeper.agent for keeper in self.keepers.values() if keeper.alive]
        return [action for agent in agents for action in agent.actions()] * 3

    def identity(self, key, settings):
        more = {"placement": Placement(), "unplaced": Unplaced("/repo")} if self.is_remote else {}
        return identity(key, settings, **more)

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
        for pipe in self.world.host.pipes:
            pipe.close()

    def reach(self):
        if self.is_remote and not self.is_away and self.world.fault("node away in a call", 0.03):
            self._leave()
        if self.is_away:
            raise HeldUpError(Delay("node", "the node"))

    def admit(self, own):
        self.reach()
        if self.is_full:
            raise HeldUpError(Delay("room", "room"))
        self._sweep(own)
        return self

    def _sweep(self, own):
        with self.world.store.read() as txn:
            current = f"{own.epoch}-{log.load(txn, own.session_id.lower()).state.process.fence}"
        for name, keeper in self.keepers.items() if self.is_remote else ():
            if keeper.epoch == own.epoch and name != current:
                keeper.kill()

    def sweep_all(self):
        for keeper in self.keepers.values() if self.is_remote else ():
            if keeper.is_over:
                keeper.kill()

    def do(self, work, *arguments, **more):
        self.reach()
        if work is workspaces.place:
            own = arguments[0]
            location = replace(own.location, execution_host_id=self.name)
            return Workplace(own.cwd, location, own.account_home)
        result = work(self, *arguments, **more)
        self.reach()  # the reply can be lost too
        return result

    def run(self, name):
        return self.keepers.setdefault(name, Keeper(self.world, name.rpartition("-")[0]))
