"""The story of a goal that is left alone, through its checks and usage limits."""

from moorage.events.decider.goals.types import ChangeGoal
from moorage.events.decider.lifecycle.types import Close
from moorage.events.model.goal import SetGoal, SetGoalStatus
from tests.simulation.conversation import Conversation

STEPS = 400


class Unattended(Conversation):
    def __init__(self, world):
        super().__init__(world)
        self.has_goals, self.is_guarded, self.steps = True, False, STEPS
        self.smoothness = 1

    def has_gone_far_enough(self):
        """Only with no faults can it be seen that no actor waits for an alarm."""
        return self.world.alarms.owed and self.chance.random() < 0.03

    def move_clients(self, is_busy):
        state, world = self.state, self.world
        is_going = state.goals.is_active or world.alarms.owed
        if self.clients.calls or self.chance.random() > (0.003 if is_going else 0.1):
            return
        operation = self.clients.operation(state.process.fence)
        if not is_going:
            goal = SetGoal(world.books.next("goal-"), check="make test")
            self.clients.call(ChangeGoal(operation, goal))
        else:
            pause = ChangeGoal(operation, SetGoalStatus("paused"))
            self.clients.call(self.chance.choice([pause, Close("client")]))

    def work(self, agent):
        if self.chance.random() < 0.6:
            yield from agent.call_tool("update_goal", status="complete")
