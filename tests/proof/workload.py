"""A mixed backlog, and the clients that keep it going whatever becomes of the host."""

import asyncio
import itertools
import re
import traceback
from collections import Counter, defaultdict
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from moorage.events.model.edits import message_item_id
from moorage.ops.client import (
    Approval,
    Client,
    LandingPlan,
    Message,
    NewTask,
    RefusedError,
    Settings,
)
from tests.proof import checks
from tests.proof.model import JOB, MESSAGE

PATIENCE_S = 900  # for one job, however often the host is killed meanwhile
TRAILER = "--format=%(trailers:key=Moorage-Session,valueonly)"


@dataclass(frozen=True)
class Conversations:
    """One session after another, each with `length` jobs of these kinds in turn."""

    agent: str
    kinds: tuple
    is_guarded: bool = False
    rest_s: float = 0
    length: int | None = None


@dataclass(frozen=True)
class Tasks:
    """One task after another, on these agents in turn. Each is a goal, and lands."""

    agents: tuple
    rest_s: float = 0


def marks_in(*files):
    return re.findall(r"ran:(\S+)", "".join(each.read_text() for each in files if each.exists()))


class Workload:
    """Each lane goes on until `ending` is set, and has done at least one job of each kind."""

    def __init__(self, host, model, chance, lanes):
        self.host, self.model, self.chance, self.lanes = host, model, chance, lanes
        self.ending = asyncio.Event()
        self.killed = defaultdict(list)  # by session: the fences of the agents that were killed
        self.counts, self.faults, self.tasks = Counter(), [], {}
        self.on_record = lambda record: None
        self.client = Client(host.data, client_id="backlog", reconnect_seconds=PATIENCE_S)

    async def run(self, beside):
        """`beside` sets `ending`. It starts once the client has found the host."""
        async with self.client, asyncio.TaskGroup() as group:
            await self.client.trust(self.host.work)
            approving = group.create_task(self._approve())
            lanes = (
                self._tasks(lane, at) if isinstance(lane, Tasks) else self._conversations(lane)
                for at, lane in enumerate(self.lanes)
            )
            await asyncio.wait(
                [group.create_task(each) for each in (*map(self._guarded, lanes), beside)]
            )
            approving.cancel()
        self.faults += checks.landings(self.tasks, *self.landed())

    async def _guarded(self, lane):
        """The other lanes go on, and may find more."""
        try:
            await lane
        except Exception:
            self.faults.append(traceback.format_exc())

    def landed(self):
        sessions = self.host.git("log", "--first-parent", TRAILER, "main").split()
        return sessions, marks_in(*self.host.work.glob("lane-*"))

    async def rest(self, mean_s):
        with suppress(TimeoutError):
            await asyncio.wait_for(self.ending.wait(), self.chance.uniform(0, 2 * mean_s))

    def _in_turn(self, choices, least, most=None):
        for count, choice in enumerate(itertools.islice(itertools.cycle(choices), most)):
            if self.ending.is_set() and count >= least:
                return
            yield choice

    async def _approve(self):
        async def answer(prompt):
            await asyncio.sleep(self.chance.uniform(0, 1))
            try:
                await self.client.respond(prompt, "accept")
            except RefusedError:
                if not self.killed[prompt.session_id]:
                    raise

        seen = set()
        async with asyncio.TaskGroup() as group, aclosing(self.client.changes()) as changes:
            async for change in changes:
                for prompt in (each for each in change.approvals if each.id not in seen):
                    seen.add(prompt.id)
                    group.create_task(answer(prompt))

    @asynccontextmanager
    async def _doing(self, record, job, fence=None):
        """A job is hit if the agent that it began with, or a later one, is killed by its end."""
        record.jobs.append(job)
        if fence is None:
            session = await self.client.describe(record.session_id)
            fence = session.fence + (session.status.type == "systemError")
        try:
            async with asyncio.timeout(PATIENCE_S):
                yield lambda: any(each >= fence for each in self.killed[record.session_id])
        except TimeoutError:
            session = await self.client.describe(record.session_id)
            raise AssertionError(f"{job} does not end: {session}") from None
        job.is_hit = any(each >= fence for each in self.killed[record.session_id])
        self.counts.update([f"jobs on {record.agent}", f"jobs of the kind {job.kind}"])

    async def _settle(self, record):
        return (await self.client.wait(record.session_id, until_asked=False)).session

    async def _conversations(self, lane):
        settings = Settings(approvals_reviewer="auto_review") if lane.is_guarded else None
        for least in itertools.chain([len(lane.kinds)], itertools.repeat(1)):
            session = await self.client.create(
                self.host.work, agent=lane.agent, settings=settings, worktree=True
            )
            record, followed = checks.Record(session.session_id, lane.agent), {}
            following = asyncio.create_task(self._follow(record, followed))
            try:
                for kind in self._in_turn(lane.kinds, least, lane.length):
                    await self._converse(record, kind)
                    await self.rest(lane.rest_s)
                await self._finish_threads(record)
                await self._finish(record, followed)
            finally:
                following.cancel()
            Path(session.cwd, "marks").unlink(missing_ok=True)  # or retention would keep it
            await self.client.archive(record.session_id)
            if self.ending.is_set():
                return

    async def _follow(self, record, items):
        async with aclosing(self.client.follow(record.session_id)) as updates:
            async for update in updates:
                for item_id in list(items) if update.reset else update.removed_item_ids:
                    items.pop(item_id, None)
                items |= {item.item_id: item for item in update.items}

    async def _converse(self, record, kind):
        child = self.model.new_job("talk") if kind == "thread" else None
        job, own = self.model.new_job(kind, child=child), record.session_id
        async with self._doing(record, job) as is_hit:
            if kind == "goal":
                await self.client.set_goal(own, job.prompt, check=f"grep -q {job.tag} marks")
                while (goal := (await self._settle(record)).goal).status != "complete":
                    assert is_hit(), goal
                    await self.client.resume_goal(own)
                await self.client.clear_goal(own)
            else:
                await self._send(record, job.prompt)
            if kind == "steered":
                await asyncio.sleep(self.chance.uniform(0, 2))
                await self._send(record, job.aside)
            await self._settle(record)
        if child:
            await self._finish_threads(record)
        await self._follow_up(record)

    async def _send(self, record, message):
        await self.client.send(record.session_id, message)
        record.sent.append(message)

    async def _follow_up(self, record):
        """Only a later request shows the model what a killed agent had saved."""
        if record.jobs[-1].is_hit:
            await self._converse(record, "talk")

    async def _finish_threads(self, parent):
        """One whose caller was killed as it called may appear only after a later job."""
        for session in await self.client.sessions():
            if session.parent_session_id == parent.session_id:
                items = await self.client.items(session.session_id)
                prompt = next(e.body.text for e in items if isinstance(e.body, Message))
                job = self.model.jobs[JOB.findall(prompt)[0]]
                record = checks.Record(session.session_id, session.agent, sent=[job.prompt])
                async with self._doing(record, job, fence=1):
                    await self._settle(record)
                await self._follow_up(record)
                await self._finish(record)
                await self.client.archive(record.session_id)
                parent.threads += 1

    async def _tasks(self, lane, number):
        for agent in self._in_turn(lane.agents, 1):
            job = self.model.new_job("task", file=f"lane-{number}")
            options = {"agent": agent, "approvals": "never", "land": LandingPlan()}
            added = await self.client.add_tasks(
                [NewTask(job.prompt, str(self.host.work), **options)]
            )
            (own,) = (each.session_id for each in added.tasks)
            record, self.tasks[own] = checks.Record(own, agent, sent=[job.prompt]), job
            async with self._doing(record, job, fence=1) as is_hit:
                while (standing := await self._outcome(own)).outcome != "landed":
                    assert is_hit(), (own, standing)
                    await self._retry(record, job)
            await self._finish(record)
            await self.client.archive(own)
            await self.rest(lane.rest_s)

    async def _retry(self, record, job):
        """It sends the task again, unless a turn has carried that through or it is on its way."""
        record.items = await self.client.items(record.session_id)
        is_met = any(turn.outcome == "success" for turn in record.turns)
        await self.client.retry(record.session_id)
        record.items = await self.client.items(record.session_id)
        if not is_met and len(record.shown) > len(record.sent):
            record.sent.append(job.prompt)
        self.counts.update(["tasks retried"])

    async def _outcome(self, session_id):
        async with aclosing(self.client.changes(session_id)) as changes:
            async for change in changes:
                for standing in (session.task.standing for session in change.sessions):
                    if standing.outcome not in ("running", "waiting"):
                        return standing
        raise AssertionError(f"the task {session_id} is gone")

    async def _finish(self, record, followed=None):
        client, own = self.client, record.session_id
        await self._settle(record)
        record.items = await client.items(own)
        if followed is not None:
            await self._catch_up(record, followed)
        session = await client.describe(own)
        record.fence, record.kills = session.fence, len(self.killed[own])
        record.states = await self._states(record)
        record.heard = {each: self.model.heard.pop(each, 0) for each in set(record.sent)}
        record.said = {job.tag: self.model.said.pop(job.tag, []) for job in record.jobs}
        record.marks = marks_in(Path(session.cwd, record.jobs[0].file))
        if not session.parent_session_id:
            record.setups = Path(session.cwd, ".setups").read_text().count("once")
            record.checkpoints = len(await client.checkpoints(own))
        self.faults += checks.of_session(record)
        self.on_record(record)
        approvals = record.bodies(Approval)
        self.counts.update(
            {
                "sessions": 1,
                "turns": len(record.turns),
                "messages": len(record.sent),
                "messages shown as unknown": list(record.states.values()).count("unknown"),
                "jobs whose agent was killed": sum(job.is_hit for job in record.jobs),
                "checkpoints": record.checkpoints or 0,
                "approvals": len(approvals),
                "approvals by the Guardian": sum(
                    each.resolution.resolved_by == "guardian" for each in approvals
                ),
            }
        )

    async def _catch_up(self, record, followed):
        """A subscriber that is reconnecting may be a moment behind."""
        for _ in range(300):
            record.followed = sorted(followed.values(), key=lambda item: item.sequence)
            if record.followed == record.items:
                return
            await asyncio.sleep(0.1)
            record.items = await self.client.items(record.session_id)

    async def _states(self, record):
        pages = [(await self.client.history(record.session_id)).page]
        while pages[-1].has_older:
            cursor = pages[-1].window.next_cursor
            pages.append((await self.client.history(record.session_id, "before", cursor)).page)
        states = {
            message_item_id(each.client_message_id): each.dispatch_state
            for page in pages
            for each in page.submissions
        }
        return {
            message: states.get(item.item_id)
            for item in record.items
            if isinstance(item.body, Message) and item.body.origin in (None, "task")
            for message in MESSAGE.findall(item.body.text)
        }
