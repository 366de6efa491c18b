"""The story of one session and all that a client can say to it."""

from concurrent.futures import Future

from msgspec.structs import replace

from moorage.actors.runtime.requests import AskActivity, Do
from moorage.events.decider.approvals.types import Respond
from moorage.events.decider.context.types import ResetContext
from moorage.events.decider.imports.types import HandOff
from moorage.events.decider.lifecycle.types import Close, Create, Ensure
from moorage.events.decider.schema import State
from moorage.events.decider.turns.types import Cancel
from moorage.events.model.settings import Settings
from moorage.storage import log, schema
from tests.simulation import goals, journal, reviewer
from tests.simulation.clients import KEY
from tests.simulation.handoff import Terminal

STEPS = 300
LONG_STEPS = 900  # for reviews, goals and threads, which take many
FIRST_TURN_STEPS = 40
MAX_DRAIN_STEPS = 20_000


class Conversation:
    def __init__(self, world):
        self.world, self.chance, self.clients = world, world.chance, world.clients
        self.state = State()  # as last committed
        self.subscribers = [journal.Subscriber(appends=True), journal.Subscriber(appends=False)]
        self.terminal = Terminal(world)
        self.is_brief = world.history.length < 0.2  # too brief for a goal or a review
        sort = 0 if self.is_brief else world.seed % 3
        self.has_goals, self.is_guarded = sort == 1, sort == 2
        self.steps = LONG_STEPS if self.has_goals or self.is_guarded else STEPS
        self.smoothness = self.steps / STEPS
        self.eagerness = 0.006 if self.is_guarded else 0.015

    def play(self):
        world = self.world
        settings = Settings(approvals_reviewer="auto_review" if self.is_guarded else "user")
        own = world.node.identity(KEY, settings)
        self.clients.call(Create(self.clients.operation(None), own))
        world.node.hold_up_the_start()
        self.drain()
        if self.is_brief:
            self._begin_a_turn()
        world.go_on(self.steps, until=self.has_gone_far_enough)
        self.drain()
        journal.check(world, self.subscribers)
        goals.check(world)
        with world.store.read() as txn:
            reviewer.check(world, log.commits(txn, 1))
        self.check_closing()

    def _begin_a_turn(self):
        """So that its few faults may fall anywhere in that."""
        self.clients.send(self.clients.operation(self.state.process.fence))
        for _ in range(self.chance.randrange(FIRST_TURN_STEPS)):
            self.world.step()

    def has_gone_far_enough(self):
        return False

    def committed(self, change):
        if change.before.address == KEY:
            self.state = change.state
            goals.committed(self.world, change)
            self.terminal.committed(change)
            journal.committed(self.world, change)
            for subscriber in self.subscribers:
                subscriber.heard.append(change.commit)

    def host_started(self):
        for subscriber in self.subscribers:
            subscriber.reconnect()

    def inject(self):
        world = self.world
        if self.is_guarded and world.fault("policy change", 0.003):
            policy = replace(world.settings.guardian, policy=world.books.next("rule-"))
            world.settings = replace(world.settings, guardian=policy)
        if self.has_goals and world.fault("edit of the host's instructions", 0.003):
            world.settings = replace(world.settings, instructions=world.books.next("host-"))

    def move_clients(self, is_busy):
        eagerness = self.eagerness if is_busy else 0.1 if self.is_brief else 0.7
        if not self.world.host.farewell and self.chance.random() < eagerness:
            self.act()
        if self.chance.random() < 0.1:
            journal.follow(self.world, self.chance.choice(self.subscribers))

    def act(self):
        state, roll, call = self.state, self.chance.random(), self.clients.call
        operation, own = self.clients.operation(state.process.fence), state.identity
        may_hand_off = own.provider == "codex" and not (own.placement or state.is_at_work)
        if self.terminal.is_free(state) and self.chance.random() < 0.6:
            self.terminal.type(state)
        elif may_hand_off and self.chance.random() < 0.08:
            call(HandOff("client"))
        elif self.has_goals and self.chance.random() < 0.6 and not state.approvals.open:
            goals.act(self.world, operation)
        elif state.approvals.open and roll < (
            0.7 if state.approvals.for_people or not self.is_guarded else 0.1
        ):
            prompt, option = state.approvals.open[0], self.chance.choice(["accept", "decline"])
            call(Respond(operation, "approval", prompt.item_id, prompt.revision, option))
        elif roll < 0.76:
            self.clients.send(operation)
        elif roll < 0.84 and state.turns.open:
            call(Cancel(operation, state.turns.open.id))
        elif roll < 0.90:
            self.world.host.tell(AskActivity(Future()), KEY)
        elif roll < 0.95:
            call(ResetContext(operation, self.chance.choice(["compact", "clear"])))
        elif roll < 0.98:
            where = (own.location, own.account_home)
            call(Ensure(operation, own.provider, own.agent, *where, state.lifecycle.handle))
        else:
            call(Close("client"))

    def work(self, agent):
        """What an agent does on hearing a message. A thread's does nothing."""
        if agent.keeper.epoch != self.state.identity.epoch:
            return
        world = self.world
        while not world.is_hurried and self.chance.random() < (0.2 if self.has_goals else 0.45):
            yield from agent.run_command()
        while not world.is_hurried and self.has_goals and self.chance.random() < 0.45:
            yield from goals.use_tools(agent)
        if world.is_hurried and self.state.goals.is_active:
            yield from agent.call_tool("update_goal", status="complete")
        yield from agent.speak()

    def drain(self):
        """With no more faults and every approval answered, everything must come to an end."""
        world, clients = self.world, self.clients
        world.calm_down()
        for _ in range(MAX_DRAIN_STEPS):
            if world.step():
                continue
            state = self.state
            unfinished = state.turns.open or state.undelivered or state.operations or clients.calls
            unfinished = unfinished or (self.has_goals and goals.is_under_way(world))
            is_moving = world.host.farewell or state.process.phase in ("starting", "stopping")
            if not (unfinished or is_moving):
                return
            operation = clients.operation(state.process.fence)
            if world.host.farewell:  # it refuses every call, and may be waiting to write again
                world.pass_time()
            elif state.lifecycle.hold == "closed" and not clients.calls:
                clients.send(operation)
            elif state.approvals.for_people and not clients.calls:
                asked = state.approvals.for_people[0]
                clients.call(
                    Respond(operation, "approval", asked.item_id, asked.revision, "accept")
                )
            else:
                world.pass_time()
        world.check(False, "every turn ends", self.state)

    def check_closing(self):
        world = self.world
        self.clients.call(Close("client"))
        for thread in goals.threads(world):
            world.host.tell(Do(Close("client"), None, Future()), thread.session_id)
        for _ in range(MAX_DRAIN_STEPS):
            if world.step():
                continue
            # What a full disk has held up is soon tried again, on a timer.
            if world.host.next_timer()[0] > world.monotonic + 1:
                break
            world.pass_time()
        world.node.sweep()
        with world.store.read() as txn:
            keys = [key.decode() for key, _ in txn.scan(schema.SESSIONS)]
            held = [key for key in keys if log.load(txn, key).state.duty]
        awake = world.host.awake()
        is_clean = not (held or world.node.living() or awake)
        world.check(is_clean, "closing leaves nothing behind", awake)
