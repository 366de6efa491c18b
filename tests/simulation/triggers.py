"""The story of a schedule and a webhook, which a person runs, pauses, removes and adds again."""

import hmac
import json
from collections import Counter
from functools import partial
from types import SimpleNamespace

from msgspec.structs import replace
from prometheus_client import CollectorRegistry

from moorage.events.decider.lifecycle.types import SessionCreated
from moorage.events.decider.triggers.types import RunFired, RunNoted, address_of
from moorage.events.model.identity import Unplaced
from moorage.events.model.settings import Sandbox, Settings
from moorage.events.projections.summary import is_busy, standing
from moorage.ops.gateway.task_homes import Home
from moorage.ops.gateway.triggers import clock, hooks, starting
from moorage.ops.gateway.webhook_secrets import WebhookSecrets
from moorage.ops.protocol import triggers as protocol
from moorage.ops.protocol.queue import NewTask
from tests.simulation import gateway

STEPS, MAX_SETTLING_STEPS, MINUTE_MS = 500, 12_000, 60_000
NAME, TASK = "nightly", NewTask("mend it", cwd="/repo", agent="any", sandbox=Sandbox())
SCHEDULE = address_of("schedule", NAME)
ONE_TASK = "a slot or a delivery starts at most one task"


def home_of(world, *_):
    """Stands in for the look at the repository and at `config.toml`."""
    return Home(replace(world.node.identity("new", Settings()), unplaced=Unplaced("/repo")), ())


class Triggers:
    has_goals, smoothness = False, 2

    def __init__(self, world):
        self.world, self.chance = world, world.chance
        self.gateway = gateway.Gateway(world)
        self.kinds = self.chance.choice([["schedule"], ["webhook"], ["schedule", "webhook"]])
        self.tasks = {}  # by the trigger's id and the cause: the session
        self.noted = Counter()  # by session: how often its schedule has said that it started it
        self.sent, self.unanswered, self.acknowledged = [], [], {}
        world.books.standing_order = TASK.text

    def play(self):
        world = self.world
        for kind in self.kinds:
            self._add(kind)
        while world.step():
            pass
        self._act()
        world.go_on(STEPS)
        self._settle(self._is_over)
        if cursor := self._schedule and self._schedule.clockwork.cursor:
            self._check_that_it_goes_on(cursor)
        lost = [each for each in self.acknowledged.values() if each not in world.states]
        world.check(not lost, "nothing acknowledged is lost", lost)

    @property
    def _schedule(self):
        return self.world.states.get(SCHEDULE)

    def _is_over(self):
        world, work = self.world, self._schedule and self._schedule.clockwork
        is_asked = self.gateway.open or self.unanswered or world.host.farewell
        is_due = work and (work.firings or (work.cursor and not world.alarms.owed))
        outcomes = (standing(state).outcome for state in world.sessions().values())
        return not (is_asked or is_due or any(each in ("running", "waiting") for each in outcomes))

    def _settle(self, is_over, invariant="every task gets its turn"):
        world = self.world
        world.calm_down()
        for _ in range(MAX_SETTLING_STEPS):
            if not world.step():
                if is_over():
                    return
                world.pass_time()
        world.check(False, invariant, world.states)

    def _check_that_it_goes_on(self, cursor):
        """Wherever the clock has been, the next slot is soon a near one again."""
        world, began = self.world, self.world.monotonic

        def is_near():
            return world.alarms.earliest_ms <= world.now_ms + 5 * MINUTE_MS + clock.LEAST_STEP_MS

        self._settle(lambda: is_near() or world.monotonic > began + 60)
        world.check(is_near(), "a schedule goes on after the clock was set back", cursor)

    def host_started(self):
        world, host = self.world, self.world.host
        self.services = self.gateway.services = SimpleNamespace(
            runtime=host.runtime,
            supervisor=host.supervisor,
            current_config=lambda: None,
            store_tasks=host.store_tasks,
            webhook_secrets=WebhookSecrets(world.path / "webhooks"),
            metrics=SimpleNamespace(registry=CollectorRegistry()),
            adding=gateway.Lock(),
            defining=gateway.Lock(),
            trigger_envs={},
            base_url="http://host",
        )
        host.runtime.start_run = partial(starting.start_run, self.services)
        if "schedule" in self.kinds:
            host.run_blocking(lambda: gateway.run(clock.keep_watching(self.services)))
        if "webhook" in self.kinds:
            self.hooks = hooks.Hooks(self.services)
            self.hooks._bodies = SimpleNamespace(read=_body_of)
        self.gateway.reconnect()
        cut_off, self.unanswered = self.unanswered, []
        for delivery in cut_off:
            self._deliver(*delivery)

    def inject(self):
        if "schedule" in self.kinds and self.world.fault("clock set back by minutes", 0.02):
            self.world.move_clock(-self.chance.choice([2, 3]) * MINUTE_MS)
            self.world.monotonic += clock.LOOK_EVERY_S

    def move_clients(self, is_busy):
        if not self.world.host.farewell and self.chance.random() < (0.006 if is_busy else 0.1):
            self._act()

    def _act(self):
        kind, roll = self.chance.choice(self.kinds), self.chance.random()
        state = self.world.states.get(address_of(kind, NAME))
        named = (self.world.books.next("request-"), NAME)
        if not (state and state.trigger.definition):
            self._add(kind)
        elif roll < 0.07:
            method = protocol.REMOVE_SCHEDULE if kind == "schedule" else protocol.REMOVE_WEBHOOK
            self.gateway.call(method, protocol.TriggerParams(*named))
        elif kind == "webhook":
            self._send()
        elif roll < 0.2 or state.clockwork.is_paused:
            params = protocol.PauseScheduleParams(*named, not state.clockwork.is_paused)
            self.gateway.call(protocol.PAUSE_SCHEDULE, params)
        elif roll < 0.4:
            noted = partial(self._acknowledge_run, named)
            self.gateway.call(protocol.RUN_SCHEDULE, protocol.TriggerParams(*named), noted)
        elif roll < 0.55 or not any(map(is_busy, self.world.sessions().values())):
            wait_ms = 5 * MINUTE_MS - self.world.now_ms % (5 * MINUTE_MS)  # until the next slot
            self.world.move_clock(wait_ms)
            self.world.monotonic += wait_ms / 1000

    def _acknowledge_run(self, request, run):
        if run.outcome == "started":
            self.acknowledged[request] = run.session_id

    def _add(self, kind):
        named = (self.world.books.next("request-"), NAME, TASK)
        if kind == "schedule":
            params = protocol.AddScheduleParams(*named, cron="*/5 * * * *", tz="UTC")
            self.gateway.call(protocol.ADD_SCHEDULE, params)
        else:
            self.gateway.call(protocol.ADD_WEBHOOK, protocol.AddWebhookParams(*named))

    def _send(self):
        """GitHub signs the body alone, so a repeat may come under another id."""
        world = self.world
        if self.sent and world.fault("repeated delivery", 0.4):
            number, own_id = self.chance.choice(self.sent)
            own_id = self.chance.choice([own_id, world.books.next(f"{number}-again-")])
        else:
            number = own_id = world.books.next("delivery-")
            self.sent.append((number, own_id))
        self._deliver(number, own_id)

    def _deliver(self, number, own_id):
        if (secret := self.services.webhook_secrets.find(NAME)) is None:
            return
        body = json.dumps({"action": number}).encode()
        signature = f"sha256={hmac.new(secret.text.encode(), body, 'sha256').hexdigest()}"
        headers = {"x-hub-signature-256": signature, "x-github-delivery": own_id}
        request = SimpleNamespace(path_params={"name": NAME}, headers=headers, body=body)

        def post():
            said = json.loads(gateway.run(self.hooks.receive(request)).body)
            self.unanswered.remove((number, own_id))
            self.world.faults[f"(deliveries {said.get('result', 'refused')})"] += 1
            if session_id := said.get("sessionId"):
                first = self.acknowledged.setdefault((secret.trigger_id, number), session_id)
                self.world.check(first == session_id, ONE_TASK, number)

        self.unanswered.append((number, own_id))
        self.world.host.run_blocking(post)

    def committed(self, change):
        world, before = self.world, change.before.state
        for event in change.commit.events:
            match event:
                case SessionCreated():
                    self._check_start(change.before.address, change.commit.input)
                case RunFired(firing) if not firing.operation_id:
                    world.check(not before.clockwork.is_paused, "no slot fires in a pause", firing)
                    world.check(firing.at <= world.latest_ms, "no slot fires early", firing)
                case RunNoted(run):
                    world.faults[f"({before.trigger.definition.kind} runs {run.outcome})"] += 1
                    if run.outcome == "started":
                        self.noted[run.session_id] += 1
                        is_true = run.session_id in world.states and self.noted[run.session_id] == 1
                        world.check(is_true, "a task that was started is noted once", run)

    def _check_start(self, key, creation):
        world, source = self.world, creation.task.trigger
        own = world.states[address_of(source.kind, NAME)].trigger.definition
        cause = key if "by hand" in source.cause else source.cause.partition("-again-")[0]
        if own:  # else it was removed just now
            world.check(self.tasks.setdefault((own.id, cause), key) == key, ONE_TASK, cause)
        if own and source.kind == "schedule":
            earlier = (each for (owner, _), each in self.tasks.items() if owner == own.id)
            busy = [each for each in earlier if each != key and is_busy(world.states[each])]
            world.check(not busy, "a schedule's runs do not overlap", busy)

    def work(self, agent):
        yield


async def _body_of(request):
    return request.body
