"""The story of a queue of tasks, some after others, which a person cancels, retries and pauses."""

from collections import Counter

from msgspec.structs import replace

from moorage.events.decider.approvals.types import Respond
from moorage.events.decider.delivery.types import MessageQueued
from moorage.events.decider.lifecycle.types import Create
from moorage.events.decider.queue import assigning
from moorage.events.decider.queue.types import (
    QUEUE_ADDRESS,
    BatchEnded,
    CancelTask,
    EndingSet,
    PauseSet,
    RetryTask,
    SetPaused,
    SlotTaken,
    TaskRetried,
)
from moorage.events.model.identity import Unplaced
from moorage.events.model.settings import Settings
from moorage.events.model.tasks import Task, TaskBatch
from moorage.events.projections.summary import standing

STEPS, TASKS = 500, 4
MAX_SETTLING_STEPS = 12_000


class Backlog:
    has_goals, smoothness = False, 2

    def __init__(self, world):
        self.world, self.chance, self.clients = world, world.chance, world.clients
        self.limit = self.chance.choice([1, 2])
        by_batch = self.chance.random() < 0.5
        self.batch = TaskBatch("night", "night.md", self.limit if by_batch else None)
        world.settings = replace(
            world.settings, max_running_sessions=None if by_batch else self.limit
        )
        self.asks = world.seed % 3 == 2
        self.after = {f"queued-{n}": () for n in range(TASKS)}
        self.sent, self.retries = Counter(), Counter()
        self.done, self.is_paused, self.is_summed_up, self.threads_left = set(), False, False, 1

    def play(self):
        world = self.world
        for key in self.after:
            self._add(key)
        self._until_quiet()
        self._set_paused(False)
        world.go_on(STEPS)
        self._settle()
        left = {key: standing(world.states[key]) for key in self.after}
        world.check(all(each.is_done for each in left.values()), "every task gets its turn", left)
        twice = [key for key in self.after if self.sent[key] > 1 + self.retries[key]]
        world.check(not twice, "a task's text is sent again only by a retry", twice)
        world.check(self.is_summed_up, "the end of a batch is told")

    def _add(self, key):
        if not self.clients.calls:
            self._set_paused(True)  # so that the first starts meet faults too
            self._until_quiet()
        earlier = list(self.after)[: list(self.after).index(key)]
        self.after[key] = tuple(each for each in earlier if self.chance.random() < 0.3)
        own = replace(self.world.node.identity(key, Settings()), unplaced=Unplaced("/repo"))
        task = Task(key, batch=self.batch, priority=self.chance.randrange(2), after=self.after[key])
        is_goal = self.chance.random() < 0.5
        work = assigning.assignment(f"do-{key}", (), None, is_goal=is_goal, budget=None, check=None)
        self.clients.call(Create(self.clients.operation(None), own, task=task, work=work), key)

    def _set_paused(self, is_paused):
        self.clients.call(SetPaused(self.clients.operation(None), is_paused), QUEUE_ADDRESS)

    def _until_quiet(self):
        while self.world.step():
            pass

    def _settle(self):
        world = self.world
        world.calm_down()
        for _ in range(MAX_SETTLING_STEPS):
            if not (world.step() or self._check_rest() or self._help_on() or world.pass_time()):
                return

    def _check_rest(self):
        world = self.world
        for key in (each for each in self.after if world.states[each].process.fence == 0):
            is_kept = key in (*world.host.loaded(), *world.host.awake())
            is_telling = world.states[key].queue.untold  # again, after a write that failed
            world.check(is_telling or not is_kept, "a task that waits has no actor", key)

    def _help_on(self):
        """As a person does in the morning."""
        if self.clients.calls:
            return False
        if self.is_paused:
            self._set_paused(False)
        for key in self.world.sessions():
            self._answer(key) or self._retry(key)
        return bool(self.clients.calls)

    def _operation(self, key):
        return self.clients.operation(self.world.states[key].process.fence)

    def _answer(self, key):
        for asked in self.world.states[key].approvals.for_people[:1]:
            answer = Respond(
                self._operation(key), "approval", asked.item_id, asked.revision, "accept"
            )
            self.clients.call(answer, key)
            return True
        return False

    def _retry(self, key):
        state = self.world.states[key]
        has_stopped = standing(state).outcome in ("failed", "cancelled")
        if key in self.after and has_stopped and state.process.phase != "unproved":
            self.clients.call(RetryTask(self._operation(key)), key)
            self.world.faults["(tasks retried)"] += 1

    def move_clients(self, is_busy):
        if self.world.host.farewell or self.chance.random() > (0.01 if is_busy else 0.2):
            return
        key, roll = self.chance.choice(list(self.after)), self.chance.random()
        if roll < 0.15:
            self.clients.call(CancelTask(self._operation(key)), key)
        elif roll < 0.25 or self.is_paused:
            self._set_paused(not self.is_paused)
        else:
            self._answer(key) or self._retry(key)

    def committed(self, change):
        world, key = self.world, change.before.address
        for event in change.commit.events:
            match event:
                case MessageQueued(origin=None):
                    self.sent[key] += 1
                case TaskRetried():
                    self.retries[key] += 1
                    world.books.heard.pop(f"do-{key}", None)  # which it may then hear once more
                case PauseSet(pause):
                    self.is_paused = pause is not None
                case SlotTaken(working) if working is not None:
                    self._check_admission(key)
                case EndingSet(ending=ending):
                    self.is_summed_up = False
                    self.done |= {key} if ending and ending.is_done else set()
                    world.faults["(tasks held up)"] += bool(ending and ending.outcome == "waiting")
                case BatchEnded():
                    self.is_summed_up = True

    def _at_work(self):
        """By what the sessions do, and not by the slots that they say they hold."""
        return {
            state.identity.slot
            for state in self.world.sessions().values()
            if (
                state.turns.open
                or state.delivery.attempt
                or (state.process.phase == "starting" and state.undelivered)
            )
            and not state.approvals.for_people
            and state.queue.waiting_since is None
        }

    def _check_admission(self, key):
        world, others = self.world, self._at_work() - {key}
        has_thread = any(s.identity.lineage == (key,) for s in world.sessions().values())
        if not has_thread:
            world.check(len(others) < self.limit, "no task is admitted over the limit", others)
            world.check(not self.is_paused, "nothing starts in a pause", key)
        world.check(self.done >= set(self.after[key]), "a task starts after its prerequisites", key)
        world.faults["(tasks admitted)"] += 1
        world.faults["(tasks admitted after others)"] += bool(self.after[key])

    def host_started(self):
        pass

    def inject(self):
        pass

    def work(self, agent):
        if self.asks and self.chance.random() < 0.4:
            yield from agent.run_command()
        if self.threads_left and self.chance.random() < 0.2:
            self.threads_left -= 1
            made = yield from agent.call_tool("create_thread", prompt=agent.books.next("task-"))
            if made:  # which would never end if it needed a slot of its own
                yield from agent.call_tool("wait_threads", targets=[{"threadId": made["threadId"]}])
        if self.chance.random() < 0.8:
            yield from agent.call_tool("update_goal", status="complete")
