"""The story of sessions that land on one branch: some conflict, and some fail only together."""

from moorage.events.decider.goals.types import ChangeGoal
from moorage.events.decider.lifecycle.types import Create
from moorage.events.decider.queue.types import CancelTask, RetryTask
from moorage.events.model.goal import SetGoal
from moorage.events.model.settings import Settings
from moorage.events.projections.summary import is_busy
from tests.simulation.git import ONCE, PLAN, Git

STEPS, MAX_DRAIN_STEPS = 700, 20_000
RIVALS = (
    ({"same": "one"}, {"same": "other"}),
    ({"a": "heavy"}, {"b": "heavy"}),
    ({"a": "fine"}, {"b": "bad"}),
)


class Landings:
    has_goals, smoothness = False, 2

    def __init__(self, world):
        self.world, self.chance, self.clients = world, world.chance, world.clients
        self.git = Git(world)
        self.wanted = {f"session-{n}": each for n, each in enumerate(RIVALS[world.seed % 3])}

    def play(self):
        world = self.world
        for key in self.wanted:
            own = world.node.identity(key, Settings(), in_worktree=True)
            self.clients.call(Create(self.clients.operation(None), own, land=PLAN), key)
        while world.step():
            pass
        self._urge_on()
        world.go_on(STEPS, until=self._is_over)
        self.git.commit_as_user({"theirs": "mended"})
        self.drain()
        landable = {key: 1 for key, files in self.wanted.items() if "bad" not in files.values()}
        world.check(self.git.landings == landable, ONCE, self.git.landings)
        lines = [state.waiting for key, state in world.states.items() if key.startswith("line:")]
        is_tidy = not any(lines) and (world.node.is_remote or not self.git.scratches)
        world.check(is_tidy, "a landing leaves nothing behind", (lines, self.git.scratches))

    def _is_done(self, key, state):
        is_hopeless = "bad" in self.wanted[key].values()
        return state.landing.shown.state == ("needsPerson" if is_hopeless else "landed")

    def _is_over(self):
        return all(self._is_done(*each) for each in self.world.sessions().items())

    def _urge_on(self):
        """As a person does for each that has stopped."""
        for key, state in self.world.sessions().items():
            operation = self.clients.operation(state.process.fence)
            goes_on = is_busy(state) or state.goals.is_active or state.landing.shown.state == "held"
            # A retry would be refused, and over and over that would keep time from passing.
            goes_on = goes_on or (self.world.calm and state.process.phase == "unproved")
            if state.goals.goal is None:
                self.clients.call(ChangeGoal(operation, SetGoal(f"Do {key}")), key)
            elif not (goes_on or self._is_done(key, state)):
                self.clients.call(RetryTask(operation), key)

    def drain(self):
        world = self.world
        world.calm_down()
        for _ in range(MAX_DRAIN_STEPS):
            if world.step():
                continue
            if self._is_over() and not world.host.farewell:
                return
            if not self.clients.calls:
                self._urge_on()
            if not world.step():
                world.pass_time()
        world.check(False, ONCE, [each.landing for each in world.sessions().values()])

    def move_clients(self, is_busy):
        if not self.clients.calls and self.chance.random() < 0.02:
            self._urge_on()

    def inject(self):
        world = self.world
        if world.fault("commit by the user", 0.01):
            self.git.commit_as_user({"theirs": self.chance.choice(["fine", "fine", "bad"])})
        if world.fault("landing that is called off", 0.003):
            key, state = self.chance.choice(list(world.sessions().items()))
            self.clients.call(CancelTask(self.clients.operation(state.process.fence)), key)

    def work(self, agent):
        sessions = self.world.sessions().items()
        key, state = next(each for each in sessions if each[1].identity.epoch == agent.keeper.epoch)
        files, was_sent_back = self.wanted[key], state.landing.shown.attempts
        if was_sent_back:
            self.git.edit(
                key, {name: text.replace("heavy", "light") for name, text in files.items()}
            )
        elif key not in self.git.edits:
            self.git.edit(key, files)
        yield from agent.call_tool("update_goal", status="complete")

    def committed(self, change):
        self.git.committed(change)

    def host_started(self):
        pass
