"""The task tools that change something. Each change has an id from its call, to be made once."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import replace

from moorage.actors.guardian import policy
from moorage.actors.machine import workspaces
from moorage.actors.machine.landing import leftovers
from moorage.actors.runtime.shared import Runtime
from moorage.actors.task_tools import facts, jobs, projects, reading
from moorage.actors.task_tools.jobs import Job, Work
from moorage.events.decider.children.types import SetArchived
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.goals import rules as goals
from moorage.events.decider.imports import forking
from moorage.events.decider.imports.types import PickUp
from moorage.events.decider.landing.types import Land
from moorage.events.decider.lifecycle import rules as lifecycle
from moorage.events.decider.lifecycle.types import Create, SetTitle
from moorage.events.decider.schema import State
from moorage.events.model import envelope, ids
from moorage.events.model.identity import OUTSIDE, Identity, Unplaced
from moorage.events.model.items import Delegation, TextBlock
from moorage.events.model.operation import Operation
from moorage.events.model.refusals import Refusal
from moorage.events.model.results import Archived
from moorage.events.model.stream import QUEUED_UNDER
from moorage.events.model.tasks import Task
from moorage.events.projections.summary import Summary
from moorage.events.task_tools import bounds, delegation, privilege, reach, threads, tools
from moorage.events.task_tools.tools import ToolError
from moorage.events.text.cutting import as_json
from moorage.storage import book, checkpoints, index, ledger, log, queries

CONTINUATION = (
    "The fork has the completed turns, but not a running one, waiting input or the goal. "
    "Send it a message to start work there."
)


class ChangingTools:
    def __init__(self, runtime: Runtime, open_jobs: Callable[[], Iterable[Job]]) -> None:
        self._runtime = runtime
        self._open_jobs = open_jobs
        self._sent: bounds.Sent = ()

    def create(self, job: Job, asked: tools.CreateThread) -> Work[str]:
        runtime, caller = self._runtime, job.caller.identity
        thread_id, operation = ids.session_id(caller.epoch, job.key), _operation(job)
        if caller.settings.ephemeral:
            raise ToolError("An ephemeral session cannot create threads.")
        prompt, state = self._envelope(job, asked.prompt), self._state(job.caller.key)
        env, agent = job.caller.launch_env, asked.agent or caller.agent
        is_same, own = agent == caller.agent and state.exists, state.lifecycle
        if (
            is_same
            and asked.model
            and (refusal := lifecycle.check_option(own, "model", asked.model))
        ):
            raise ToolError(refusal.message)
        lineage = (*caller.lineage, caller.session_id) if job.caller.key else ()
        machine = runtime.machine(caller)
        identity = yield from jobs.offload(lambda: machine.do(facts.inherited, caller, agent, env))
        if agent != caller.agent and identity.settings.approvals_reviewer == "auto_review":
            policy.reviewing_agent(runtime.launcher, runtime.launcher.settings().guardian, agent)
        identity = replace(
            identity,
            session_id=thread_id,
            # A first try that never started may have left files that are still being removed.
            epoch=envelope.digest([caller.epoch, job.key, time.time_ns()])[:16],
            source="task",
            parent_session_id=lineage[-1] if lineage else None,
            lineage=lineage,
            depth=caller.depth + 1,
            slot_of=caller.slot,
        )
        task = None
        if self._is_new(thread_id, operation):
            self._check_spending(job, identity)
            task = yield from self._waiting_for(job, asked.after)
            self._admit(job, identity.root, depth=identity.depth, starts=thread_id)
            planned = yield from jobs.offload(
                lambda: machine.do(
                    workspaces.with_files, identity, env, new_worktree=asked.worktree
                )
            )
            identity = _to_be_placed(identity, new_worktree=asked.worktree) if task else planned
        model = asked.model or (own.model if is_same else None)
        efforts = lifecycle.efforts_by_model(own).get(asked.model or "", [own.effort])
        create = Create(
            operation,
            identity,
            title=asked.title and asked.title.strip(),
            model=model,
            effort=own.effort if is_same and own.effort in efforts else None,
            prompt=(Delegation("create_thread", _source(job)), prompt),
            task=task,
        )
        yield from jobs.mutate(runtime.store, job, thread_id, create, env)
        return as_json({"threadId": thread_id})

    def _waiting_for(self, job: Job, given: tuple[str, ...]) -> Work[Task | None]:
        caller, after = job.caller.identity, []
        for each in given:
            after.append((yield from self._changeable(job, each)).lower())
        if {*map(str.lower, (*caller.lineage, caller.session_id))} & {*after}:
            raise ToolError("A thread cannot come after you or your parents, who may wait for it.")
        return Task(after=tuple(dict.fromkeys(after))) if after else None

    def send(self, job: Job, asked: tools.SendMessageToThread) -> Work[str]:
        thread_id = yield from self._changeable(job, asked.thread_id)
        operation = _operation(job)
        prompt = self._envelope(job, asked.prompt)
        if self._is_new(thread_id, operation):
            target = yield from self._within_reach(job, thread_id)
            self._check_spending(job, target)
            is_idle = not bounds.is_running(self._thread(thread_id).session)  # as it is by now
            counts = bool(target.lineage or target.source == "task")
            self._admit(job, target.root, starts=thread_id if counts and is_idle else None)
        source = Delegation("send_message_to_thread", _source(job))
        send = Send(operation, (TextBlock(prompt),), delegation=source, model=asked.model)
        yield from jobs.mutate(self._runtime.store, job, thread_id, send, None)
        return as_json({"threadId": thread_id})

    def fork(self, job: Job, asked: tools.ForkThread) -> Work[str]:
        runtime = self._runtime
        original_id = yield from self._changeable(job, asked.thread_id)
        thread_id, operation = ids.session_id(job.caller.identity.epoch, job.key), _operation(job)
        if self._is_new(thread_id, operation):
            own = yield from self._within_reach(job, original_id)
            self._check_spending(job, own)
            env = runtime.launcher.launch_env(own, self._state(original_id).process.running)
            yield from jobs.ask(original_id, PickUp(_client(job)), env)
            create = self._plan_fork(original_id, thread_id, operation)
            self._admit(job, create.identity.root, depth=create.identity.depth)
        else:  # the ledger answers
            create, env = Create(operation, job.caller.identity), None
        yield from jobs.mutate(runtime.store, job, thread_id, create, env)
        result = {"threadId": thread_id, "sourceThreadId": original_id}
        same = {"environment": {"type": "same-directory"}, "continuation": CONTINUATION}
        return as_json(result | same)

    def _plan_fork(self, original_id: str, thread_id: str, operation: Operation) -> Create:
        with self._runtime.store.read() as txn:
            journal = queries.pages(txn, original_id).journal
            loaded, end = log.load(txn, original_id.lower()), journal.sequence + 1
            items = (row.item for row in journal.rows_below(end))
            kept = checkpoints.kept(txn, loaded)
            create = forking.plan(loaded.state, end, items, kept, thread_id, "task", operation)
        if isinstance(create, Refusal):
            raise ToolError(create.message)
        return create

    def land(self, job: Job, asked: tools.LandThread) -> Work[str]:
        runtime, caller = self._runtime, job.caller.identity
        thread_id, operation = (yield from self._changeable(job, asked.thread_id)), _operation(job)
        if self._is_new(thread_id, operation):
            privilege.check_landing(caller, (yield from self._within_reach(job, thread_id)))
        machine = runtime.machine(caller)
        into = yield from jobs.offload(lambda: machine.do(leftovers.own_branch, caller))
        fenced = replace(operation, expected_fence=self._state(thread_id).process.fence)
        command = Land(fenced, "merge", into, squash=asked.squash, is_parents=True)
        yield from jobs.mutate(runtime.store, job, thread_id, command, None)
        while (landing := self._thread(thread_id).session.landing) and landing.state == "working":
            if (left_ms := job.opened_at + tools.MAX_WAIT_MS - runtime.now_ms()) <= 0:
                break
            yield jobs.Pause(left_ms / 1000)
        return as_json({"threadId": thread_id} | threads.landing_view(landing))

    def set_title(self, job: Job, asked: tools.SetThreadTitle) -> Work[str]:
        thread_id = yield from self._changeable(job, asked.thread_id)
        yield from jobs.ask(thread_id, SetTitle(_client(job), asked.title))
        return as_json({"threadId": thread_id, "title": asked.title.strip()})

    def set_archived(self, job: Job, asked: tools.SetThreadArchived) -> Work[str]:
        caller = job.caller
        thread_id = yield from self._changeable(job, asked.thread_id)
        own_line = [each.lower() for each in caller.identity.lineage] + [caller.key]
        if asked.archived and thread_id.lower() in own_line:
            raise ToolError("You cannot archive your own thread, or one that it descends from.")
        command = SetArchived(_operation(job), asked.archived)
        done = yield from jobs.ask(thread_id, command, to_the_end=True)
        result: dict[str, object] = {"threadId": thread_id, "archived": asked.archived}
        left = msgspec.convert(done, Archived).left_running
        return as_json(result | ({"leftRunning": left} if left else {}))

    def _state(self, session_id: str | None) -> State:
        with self._runtime.store.read() as txn:
            return log.load(txn, session_id.lower()).state if session_id else State()

    def _thread(self, thread_id: str) -> Summary:
        with self._runtime.store.read() as txn:
            return reading.thread(txn, thread_id).summary

    def _changeable(self, job: Job, given: str | None) -> Work[str]:
        """The id of the thread that is named, as it is spelled on record."""
        runtime, named = self._runtime, _named(job, given)
        readable = yield from projects.within(runtime, job.caller, reach.may_read, [named])
        with runtime.store.read() as txn:
            thread_id = reading.thread(txn, named, readable).summary.session.session_id
        if not (yield from projects.within(runtime, job.caller, reach.may_change, [named]))(named):
            raise ToolError("That thread is not in your own tree of threads (thread_reach).")
        return thread_id

    def _within_reach(self, job: Job, thread_id: str) -> Work[Identity]:
        caller, env = job.caller.identity, job.caller.launch_env
        target = self._state(thread_id).identity
        if thread_id.lower() != job.caller.key:
            found = yield from jobs.offload(lambda: facts.about(self._runtime, caller, target, env))
            privilege.check_target(caller, target, found)
        return target

    def _check_spending(self, job: Job, target: Identity) -> None:
        """No work is handed to where the caller's caps and budget would not hold."""
        if job.caller.key is None:
            return
        with self._runtime.store.read() as txn:
            slots = (job.caller.identity.slot, target.slot)
            own, other = ({cap.pot for cap in book.caps_on(txn, each, None, 0)} for each in slots)
        if not own <= other:
            raise ToolError("That thread is not under your cap on spending.")
        is_upwards = target.session_id in job.caller.identity.lineage
        if not is_upwards and goals.is_out_of_budget(self._state(job.caller.key)):
            raise ToolError("The budget that the user set is spent, so you can start no more work.")

    def _is_new(self, session_id: str, operation: Operation) -> bool:
        """The bounds are not for a change that was made just before a crash."""
        with self._runtime.store.read() as txn:
            return not ledger.knows(txn, session_id.lower(), operation.id)

    def _envelope(self, job: Job, prompt: str) -> str:
        return delegation.wrap_within(self._runtime.tuning.max_prompt_bytes, _source(job), prompt)

    def _admit(self, job: Job, root: str, *, depth: int = 0, starts: str | None = None) -> None:
        """The thread that it `starts` counts from now on, however long that takes."""
        own, key = self._runtime.tuning, starts and starts.lower()
        limits = bounds.Limits(
            own.max_thread_depth, own.max_running_threads, own.thread_messages_per_minute
        )
        beside = len(self._running_under(root) - {key}) if key else None
        now_s = time.monotonic()
        self._sent = bounds.admit(limits, self._sent, now_s, root, depth=depth, beside=beside)
        if key:
            job.starts_under, job.watched = root, {key}

    def _running_under(self, root: str) -> set[str]:
        with self._runtime.store.read() as txn:
            awake = [row.summary.session for row in queries.awake(txn) if row.summary.root == root]
            queued = index.find(txn, QUEUED_UNDER, root)  # which have no actor, and count too
        starting = (job.watched for job in self._open_jobs() if job.starts_under == root)
        return bounds.running(root, awake).union(queued, *starting)


def _to_be_placed(identity: Identity, *, new_worktree: bool) -> Identity:
    """Its base is read when it starts, on its parent's machine."""
    placement, node = identity.placement, identity.node
    pinned = replace(placement, on=(node,)) if placement and node else placement
    return replace(identity, unplaced=Unplaced(identity.cwd, None, new_worktree), placement=pinned)


def _named(job: Job, thread_id: str | None) -> str:
    if named := thread_id or job.caller.key:
        return named
    raise ToolError("Give `threadId`: you are not a thread of this host.")


def _source(job: Job) -> str:
    return job.caller.identity.session_id if job.caller.key else OUTSIDE


def _client(job: Job) -> str:
    return job.caller.sender or f"agent:{_source(job)}"


def _operation(job: Job) -> Operation:
    own = envelope.digest([job.caller.identity.epoch, job.key])[:32]
    is_keyed = job.caller.sender is not None
    return Operation(f"{job.opened_at:013}-{own}", _client(job), own, None, is_keyed=is_keyed)
