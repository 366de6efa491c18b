"""The client's calls for the queue."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from moorage.ops.client.connected import Connected
from moorage.ops.client.transport import new_operation_id
from moorage.ops.protocol.queue import (
    ADD_TASKS,
    CANCEL_TASK,
    PAUSE_QUEUE,
    QUEUE,
    RETRY,
    AddedTasks,
    AddTasksParams,
    Backlog,
    NewTask,
    PauseParams,
    Queue,
    QueueParams,
)


class BacklogCalls(Connected):
    async def add_tasks(
        self,
        tasks: Sequence[NewTask],
        *,
        backlog: Backlog | None = None,
        key: str | None = None,
        dry_run: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> AddedTasks:
        """All or none. The same `key` twice adds them once, and so does the same `backlog`."""
        own_env = None if env is None else dict(env)
        params = AddTasksParams(key or new_operation_id(), tuple(tasks), backlog, dry_run, own_env)
        return await self._call(ADD_TASKS, params)

    async def queue(self, limit: int | None = None) -> Queue:
        """What waits, in order, and for what."""
        return await self._call(QUEUE, QueueParams(limit))

    async def pause_queue(self) -> None:
        """Nothing new starts until it is resumed. What is at work goes on."""
        await self._call(PAUSE_QUEUE, PauseParams(paused=True))

    async def resume_queue(self) -> None:
        await self._call(PAUSE_QUEUE, PauseParams(paused=False))

    async def cancel(self, session_id: str) -> None:
        """Takes it out of the queue, or stops its work. `retry` puts it back."""
        await self._transport.mutate(CANCEL_TASK, session_id, {})

    async def retry(self, session_id: str, *, env: Mapping[str, str] | None = None) -> None:
        """Puts work that has failed or was cancelled back in the queue."""
        await self._transport.mutate(RETRY, session_id, {"launchEnv": env})
