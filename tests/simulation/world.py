"""One seeded run of the real actors, codec, deciders and store.

There are no threads: each step hands one message to one actor, or moves the agent, a client, a
subscriber or the clock, or injects a fault. The keeper, its socket and Codex are models.
"""

import math
import random
from collections import Counter
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

from msgspec.structs import replace

from moorage.actors.codecs.codec import Launch
from moorage.actors.machine.launcher import Agent
from moorage.actors.provider import actor as provider
from moorage.actors.runtime import actor as base
from moorage.actors.runtime import stream, timers
from moorage.actors.runtime.monitor import Monitor
from moorage.actors.runtime.requests import AskActivity, Do, Wake
from moorage.actors.runtime.supervisor import Route, ShutdownAll
from moorage.actors.session import actor as session
from moorage.actors.session import announcer
from moorage.actors.task_tools import changing, reading, toolbox
from moorage.actors.tuning import GuardianSettings, Tuning
from moorage.actors.wiring import Actors
from moorage.events.decider.approvals.types import Respond
from moorage.events.decider.context.types import ResetContext
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.lifecycle.types import Close, Create, Ensure
from moorage.events.decider.schema import Mutation, State
from moorage.events.decider.turns.types import Cancel
from moorage.events.model.items import Approval, Message, Status, TextBlock
from moorage.events.model.operation import Operation
from moorage.events.model.pages import Cursor
from moorage.events.model.refusals import Refusal
from moorage.events.model.settings import Settings
from moorage.events.replay.verification import difference
from moorage.storage import ledger, log, maintenance, queries, schema, streams
from moorage.storage.errors import WriteError
from moorage.storage.folder import DataFolder
from moorage.storage.frames import FrameFiles
from moorage.storage.pages import Feed
from moorage.storage.store import Store
from tests.simulation import pursuit, reviewer
from tests.simulation.agent import Books
from tests.simulation.node import Node
from tests.support.rig import START_MS

KEY = "session-1"
STEPS = 300
LONG_STEPS = 900  # for reviews, goals and threads, which take many
MAX_DRAIN_STEPS = 20_000
HOUR_MS = 3_600_000


class BrokenInvariantError(AssertionError):
    def __init__(self, invariant, seed, detail):
        super().__init__(f"seed {seed} breaks: {invariant}. {detail}")
        self.invariant = invariant


class HostDied(BaseException):
    pass


def install(monkeypatch):
    """Takes threads, sockets and the clock away from the actors."""
    clock = SimpleNamespace(
        monotonic=lambda: World.current.monotonic, time_ns=lambda: World.current.books.next("")
    )
    for module in (base, stream, session, provider, timers, toolbox, reading, changing):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(base.Actor, "launch", lambda actor: World.current.adopt(actor))
    monkeypatch.setattr(provider, "KeeperPipe", Pipe)
    monkeypatch.setattr(announcer.logger, "disabled", True)


class Pipe:
    def __init__(self, loop, ticks, can_wait, on_lines):
        self.can_wait = can_wait
        self.on_lines = on_lines
        self.outgoing = []
        self.wanted, self.closed = True, False

    def open(self, connection, already_read):
        self.keeper, self.offset = connection
        World.current.pipes.append(self)

    def send(self, line):
        self.outgoing.append(line)

    def more(self):
        self.wanted = True

    def close(self):
        self.closed = True

    def actions(self):
        ended = self.closed or not self.keeper.alive
        has_news = ended or self.offset < len(self.keeper.spool)
        return [
            *([self.write] if self.outgoing and not ended else []),
            *([self.read] if self.wanted and has_news else []),
        ]

    def write(self):
        self.keeper.obey(self.outgoing.pop(0))

    def read(self):
        self.wanted = False
        if self.closed or not self.keeper.alive:
            self.on_lines(None, False)
            return
        lines = bytes(self.keeper.spool[self.offset :]).splitlines(keepends=True)
        data = b"".join(lines[: World.current.chance.randint(1, 8)])
        self.offset += len(data)
        self.on_lines(data, all(map(self.can_wait, data.splitlines())))


class Subscriber:
    def __init__(self, appends):
        self.appends = appends
        self.items, self.submissions, self.heard = {}, {}, []
        self.feed = Feed(Cursor(f"e-{KEY}", 0), appends=appends)

    def reconnect(self):
        self.feed = Feed(self.feed.cursor, appends=self.appends)

    def read(self, pages):
        heard, self.heard = self.heard, []
        if not (heard and (batch := self.feed.grown_by(heard))):
            batch = self.feed.next_batch(pages)
            self.feed.note_end(pages)
        self.items |= {item.item_id: item for item in batch.items}
        self.submissions |= {each.client_message_id: each for each in batch.submissions}
        for append in batch.appends:
            item = self.items[append.item_id]
            body = replace(item.body, blocks=(TextBlock(item.body.text + append.text),))
            self.items[append.item_id] = replace(item, revision=append.revision, body=body)


class World:
    current = None
    failed_at = -math.inf  # as the writer, which it stands in for

    def __init__(self, seed, path):
        World.current = self
        self.seed, self.path, self.chance = seed, path, random.Random(seed)
        self.store = Store(path, sync=False, map_bytes=2**24)
        self.books, self.faults = Books(), Counter()
        self.monotonic, self.now_ms = 1000.0, START_MS
        self.keepers, self.pipes, self.actors, self.unstarted = {}, [], [], []
        self.subscribers = [Subscriber(appends=True), Subscriber(appends=False)]
        self.calls, self.acknowledged, self.said = [], {}, {}
        self.calm = True
        self.disk_full = False
        self.farewell = None
        self.state = State()  # as last committed
        # Some runs are nearly smooth and get far; others stumble at every turn.
        self.roughness = self.chance.choice([0.3, 1, 3])
        self.pursues, self.is_guarded = seed % 3 == 1, seed % 3 == 2
        self.is_long = self.pursues or self.is_guarded
        self.roughness /= 3 if self.is_long else 1
        self.eagerness = 0.006 if self.is_guarded else 0.015
        self.pursuit = pursuit.Books()
        self.settings = Tuning()
        launcher = SimpleNamespace(
            remember=lambda *_: None,
            plan=lambda *_: Launch((), {}),
            first_start=lambda _: (None, True),
            likely_secrets=lambda _: [],
            settings=lambda: self.settings,
            agent=Agent,
            launch_env=lambda *_: None,
            environment=lambda *_: {},
        )
        # In one run of four the session is on a node, which can be full or away.
        self.node = Node(self, launcher, is_remote=seed % 4 == 3)
        self.runtime = SimpleNamespace(
            store=self.store,
            tuning=Tuning(),
            settings=lambda: self.settings,
            token="token",
            loop=SimpleNamespace(call_later=lambda _, work: work()),
            launcher=launcher,
            site=self.node,
            machine=lambda _: self.node,
            admit=self.node.admit,
            run=lambda own, fence: self.node.run(f"{own.epoch}-{fence}"),
            folder=DataFolder(Path("/nonexistent")),
            frames=lambda _: FrameFiles(path / "frames"),
            monitor=Monitor(),
            started_after="crash",
            publish=lambda *_: None,
            now_ms=lambda: self.now_ms,
        )

    def check(self, holds, invariant, detail=""):
        if not holds:
            raise BrokenInvariantError(invariant, self.seed, detail)

    def fault(self, name, probability):
        happens = not self.calm and self.chance.random() < probability * self.roughness
        self.faults[name] += happens
        return happens

    # The host

    def adopt(self, actor):
        self.actors.append(actor)
        self.unstarted.append(actor)
        return actor.ref

    def start_host(self):
        self.actors, self.unstarted, self.pipes, self.farewell = [], [], [], None
        actors = Actors(self.runtime, self)
        for actor in (actors.supervisor, actors.toolbox, actors.streaming):
            actor.launch()
        self.supervisor = actors.supervisor.ref
        for key in self.awake():
            self.tell(Wake(Future()), key)
        for subscriber in self.subscribers:
            subscriber.reconnect()
        for call in self.calls:
            self.submit(call)

    def awake(self):
        with self.store.read() as txn:
            return streams.awake(txn)

    def tell(self, request, key=KEY):
        self.supervisor.tell(Route(key, request))

    def living(self):
        return [each for each in self.keepers.values() if each.alive and each.agent.alive]

    def commit(self, change):
        if self.disk_full:
            raise WriteError("No space left on device")
        if self.fault("host crash before a commit", 0.01):
            raise HostDied
        written = self.store.write(lambda txn: log.append(txn, change, ledger.DEFAULT_CAPACITY))
        if isinstance(written, log.Loaded) and written.stream == 1:
            self.state = written.state
            if change.commit:
                pursuit.committed(self, change)
                for subscriber in self.subscribers:
                    subscriber.heard.append(change.commit)
        if self.fault("host crash after a commit", 0.01):
            raise HostDied
        return written

    def commit_all(self, changes):
        self.faults["(express commits)"] += len(changes)
        return [WriteError("No room") if self.disk_full else self.commit(each) for each in changes]

    def deliver(self, actor):
        if actor in self.unstarted:
            self.unstarted.remove(actor)
            actor.on_launch()
            actor.give_back()
        else:
            message = actor.actor_inbox._queue.get().message
            if type(message).__name__ == "_ActorStop":
                self.actors.remove(actor)
                actor._turn.acquire()
                actor.on_exit(None)
            else:
                actor.handle(message)

    def pass_time(self):
        """To the next timer, however much else is waiting."""
        sleepers = [actor for actor in self.actors if actor.actor_inbox.wake_at is not None]
        if sleepers:
            actor = min(sleepers, key=lambda each: each.actor_inbox.wake_at)
            step_s = max(0, actor.actor_inbox.wake_at - self.monotonic) + 0.001
            self.monotonic, self.now_ms = self.monotonic + step_s, self.now_ms + int(step_s * 1000)
            actor.actor_inbox.wake_at = None
            actor.on_wake()

    def actions(self):
        busy = [a for a in self.actors if a in self.unstarted or not a.actor_inbox.empty()]
        actions = [lambda actor=actor: self.deliver(actor) for actor in busy] * 2
        actions += [action for pipe in self.pipes for action in pipe.actions()]
        agents = [keeper.agent for keeper in self.keepers.values() if keeper.alive]
        return actions + [action for agent in agents for action in agent.actions()] * 3

    # Clients

    def operation(self, fence):
        serial = int(self.books.next(""))
        return Operation(f"{self.now_ms}-{serial:032x}", "client", str(serial), fence)

    def call(self, command):
        self.calls.append(SimpleNamespace(command=command, reply=None))
        self.submit(self.calls[-1])

    def submit(self, call):
        call.reply = Future()
        self.tell(Do(call.command, None, call.reply))

    def collect_replies(self):
        for call in [call for call in self.calls if call.reply.done()]:
            if self.fault("client retry", 0.1):
                self.submit(call)
                continue
            self.calls.remove(call)
            if isinstance(call.command, Mutation) and not isinstance(call.reply.result(), Refusal):
                self.acknowledged[call.command.operation.id] = call.command

    def send(self, operation):
        text = self.said[operation.id] = self.books.next("say-")
        self.call(Send(operation, (TextBlock(text),), queue=self.chance.random() < 0.3))

    def act(self):
        state, roll = self.state, self.chance.random()
        operation, own = self.operation(state.process.fence), state.identity
        if self.pursues and self.chance.random() < 0.6 and not state.approvals.open:
            pursuit.act(self, operation)
        elif state.approvals.open and roll < (
            0.7 if state.approvals.for_people or not self.is_guarded else 0.1
        ):
            prompt, option = state.approvals.open[0], self.chance.choice(["accept", "decline"])
            self.call(Respond(operation, "approval", prompt.item_id, prompt.revision, option))
        elif roll < 0.76:
            self.send(operation)
        elif roll < 0.84 and state.turns.open:
            self.call(Cancel(operation, state.turns.open.id))
        elif roll < 0.90:
            self.tell(AskActivity(Future()))
        elif roll < 0.95:
            self.call(ResetContext(operation, self.chance.choice(["compact", "clear"])))
        elif roll < 0.98:
            self.call(
                Ensure(
                    operation,
                    "codex",
                    "codex",
                    own.location,
                    own.account_home,
                    state.lifecycle.handle,
                )
            )
        else:
            self.call(Close("client"))

    def follow(self, subscriber):
        with self.store.read() as txn:
            subscriber.read(queries.pages(txn, KEY))

    # The run

    def inject(self):
        living = self.living()
        if self.fault("host crash between steps", 0.006):
            raise HostDied
        if not self.farewell and self.fault("host stop", 0.002):
            self.farewell = Future()
            self.supervisor.tell(ShutdownAll(self.chance.random() < 0.5, self.farewell))
        if living and self.fault("agent crash", 0.003):
            self.chance.choice(living).agent_exits(-9)
        elif living and self.fault("keeper crash", 0.001):
            self.chance.choice(living).kill()
        if self.is_guarded and self.fault("policy change", 0.003):
            policy = GuardianSettings(policy=self.books.next("rule-"))
            self.settings = replace(self.settings, guardian=policy)
        if self.pursues and self.fault("edit of the host's instructions", 0.003):
            self.settings = replace(self.settings, instructions=self.books.next("host-"))
        self.node.inject()
        if self.fault("clock step", 0.005):
            self.now_ms += self.chance.choice([-2, -1, 1, 25]) * HOUR_MS
        if self.fault("early deadline", 0.003):
            self.pass_time()
        self.disk_full = (
            self.chance.random() < 0.85 if self.disk_full else self.fault("full disk", 0.003)
        )

    def step(self):
        """False when there was nothing to do but let time pass."""
        self.now_ms += 1
        actions = self.actions()
        try:
            if not self.calm:
                self.inject()
                if not self.farewell and self.chance.random() < (
                    self.eagerness if actions else 0.7
                ):
                    self.act()
                if self.chance.random() < 0.1:
                    self.follow(self.chance.choice(self.subscribers))
                actions = self.actions()
            if actions:
                self.chance.choice(actions)()
            elif not self.calm and self.chance.random() < 0.2:
                self.pass_time()
            self.collect_replies()
            if (
                self.farewell
                and self.farewell.done()
                and all(map(Future.done, self.farewell.result()))
            ):
                raise HostDied
        except HostDied:
            self.start_host()
        self.check_safety()
        return bool(actions)

    def drain(self):
        """With no more faults and every approval answered, everything must come to an end."""
        self.calm, self.disk_full = True, False
        self.node.is_away = self.node.is_full = False
        for _ in range(MAX_DRAIN_STEPS):
            if self.step():
                continue
            state = self.state
            unfinished = state.turns.open or state.undelivered or state.operations or self.calls
            unfinished = unfinished or (self.pursues and pursuit.is_under_way(self))
            if not (unfinished or self.farewell or state.process.phase in ("starting", "stopping")):
                return
            operation = self.operation(state.process.fence)
            if state.lifecycle.hold == "closed" and not self.calls:
                self.send(operation)
            elif state.approvals.for_people and not self.calls:
                prompt = state.approvals.for_people[0]
                self.call(Respond(operation, "approval", prompt.item_id, prompt.revision, "accept"))
            else:
                self.pass_time()
        self.check(False, "every turn ends", self.state)

    def run(self):
        try:
            self.start_host()
            settings = Settings(approvals_reviewer="auto_review" if self.is_guarded else "user")
            self.call(Create(self.operation(None), self.node.identity(KEY, settings)))
            self.node.hold_up_the_start()
            self.drain()
            self.calm = False
            for _ in range(LONG_STEPS if self.is_long else STEPS):
                self.step()
            self.drain()
            self.check_journal()
            pursuit.check(self)
            self.check_replay()
            self.check_closing()
            live = self.views()
        finally:
            self.store.close()
        maintenance.rebuild(self.path, lambda *_: None, self.now_ms)
        with Store(self.path, sync=False) as self.store:
            self.check(self.views() == live, "rebuilt views equal live ones")
        return self.faults

    # The invariants

    def check_safety(self):
        books = self.books
        twice = [each for each, n in (*books.heard.items(), *books.answers.items()) if n > 1]
        self.check(not twice, "nothing reaches the agent twice", twice)
        self.check(not books.overlapping_starts, "no turn is started during another")

    def check_journal(self):
        for subscriber in self.subscribers:
            self.follow(subscriber)
        with self.store.read() as txn:
            page = queries.pages(txn, KEY).tail(10_000)
        bodies = [item.body for item in page.items]
        submissions = {each.client_message_id: each for each in page.submissions}
        for subscriber in self.subscribers:
            mirrored = sorted(subscriber.items.values(), key=lambda item: item.sequence)
            same = (mirrored, subscriber.submissions) == (list(page.items), submissions)
            self.check(same, "every subscriber converges")
        turns = [
            body.turn_lifecycle
            for body in bodies
            if isinstance(body, Status) and body.turn_lifecycle
        ]
        self.check(all(turn.state != "running" for turn in turns), "every turn ends")
        self.check(len({turn.turn_id for turn in turns}) == len(turns), "no turn is recorded twice")
        approvals = [body for body in bodies if isinstance(body, Approval)]
        allowed = {
            each.detail for each in approvals if each.resolution.selected_option_id == "accept"
        }
        self.check(set(self.books.ran) <= allowed, "no action runs unapproved")
        spoken = [
            body.text for body in bodies if isinstance(body, Message) and body.role == "assistant"
        ]
        self.check(
            spoken == list(self.books.spoken.values()),
            "the journal has exactly the agent's text",
            spoken,
        )
        self.faults.update(f"(turns {turn.outcome or turn.state})" for turn in turns)
        self.faults["(commands run)"] += len(self.books.ran)
        self.check_acknowledged(page, submissions)

    def check_acknowledged(self, page, submissions):
        items = {item.item_id: item.body for item in page.items}
        for operation_id, command in self.acknowledged.items():
            if isinstance(command, Respond):
                kept = items[command.item_id].resolution.selected_option_id == command.option_id
            elif isinstance(command, Send):
                text, sent = self.said[operation_id], submissions.get(operation_id)
                taken, heard = text in self.books.taken, text in self.books.heard
                true_of = {
                    "accepted": taken,
                    "rejected": not heard,
                    "unknown": True,
                    "pending": False,
                }
                kept = (
                    sent
                    and true_of[sent.dispatch_state]
                    and items[f"host:{operation_id}"].text == text
                )
                self.faults[f"(messages {sent and sent.dispatch_state})"] += 1
            else:
                continue
            self.check(kept, "nothing acknowledged is lost", command)

    def check_replay(self):
        with self.store.read() as txn:
            for _, row in txn.scan(schema.SESSIONS):
                state = State()
                for commit in log.commits(txn, row.stream):
                    differs = difference(state, commit)
                    self.check(not differs, "a replay decides the same", differs)
                    state = SESSION.fold(state, commit)
            reviewer.check(self, log.commits(txn, 1))

    def check_closing(self):
        self.call(Close("client"))
        for thread in pursuit.threads(self):
            self.tell(Do(Close("client"), None, Future()), thread.session_id)
        for _ in range(MAX_DRAIN_STEPS):
            if self.step():
                continue
            # What a full disk has held up is soon tried again, on a timer.
            timers = (actor.actor_inbox.wake_at for actor in self.actors)
            if not any(at is not None and at <= self.monotonic + 1 for at in timers):
                break
            self.pass_time()
        self.node.sweep_all()
        with self.store.read() as txn:
            keys = [key.decode() for key, _ in txn.scan(schema.SESSIONS)]
            held = [key for key in keys if log.load(txn, key).state.duty]
        self.check(
            not (held or self.living() or self.awake()),
            "closing leaves nothing behind",
            self.awake(),
        )

    def views(self):
        # A clock that ran ahead may have expired ledger entries; the sessions keep their own.
        expiring = (
            (schema.LEDGER, schema.EXPIRY, schema.CLIENTS) if self.faults["clock step"] else ()
        )
        with self.store.read() as txn:
            return {
                table.name: list(txn.raw(table)) for table in schema.VIEWS if table not in expiring
            }
