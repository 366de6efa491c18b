"""Adding tasks, and the queue in which they wait."""

from __future__ import annotations

import threading
from itertools import islice

from moorage.actors.runtime.shared import wall_clock_ms
from moorage.events.decider.queue.types import QUEUE_ADDRESS, CancelTask, RetryTask, SetPaused
from moorage.events.keys.levels import Need
from moorage.events.model import refusals
from moorage.events.model.base import Nothing
from moorage.events.model.tasks import Limits
from moorage.ops.gateway import adding, memory
from moorage.ops.gateway.commands import finish
from moorage.ops.gateway.framing import named
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.mutations import mutation
from moorage.ops.gateway.offloading import in_thread
from moorage.ops.protocol import queue as protocol
from moorage.storage import slots, tasks
from moorage.storage.errors import WriteError
from moorage.storage.store import Store

MANY_TASKS = 500


async def add(call: Call, params: protocol.AddTasksParams) -> protocol.AddedTasks:
    try:
        return await in_thread(adding.add, call, params)
    except WriteError as error:
        raise named(refusals.INVALID, f"No task was added. {error}") from error
    finally:
        if len(params.tasks) > MANY_TASKS:
            threading.Thread(
                target=memory.give_back, args=(call.runtime.store,), daemon=True
            ).start()


def need_to_add(call: Call, params: protocol.AddTasksParams) -> Need | None:
    if any(task.setup for task in params.tasks):  # it has the network, whatever the session has
        return Need("console", "Naming a set-up command")
    if any(image.path for task in params.tasks for image in task.images):
        return Need("console", "Attaching a file of the host's")
    return None


def listed(store: Store, limits: Limits, params: protocol.QueueParams) -> protocol.Queue:
    now_ms = wall_clock_ms()
    with store.read() as txn:
        waiting = tuple(islice(tasks.in_line(txn, limits, now_ms), params.limit))
        total = tasks.count_waiting(txn)
        working = len(slots.working(txn))
        return protocol.Queue(waiting, total, working, tasks.pause(txn))


async def list_queue(call: Call, params: protocol.QueueParams) -> protocol.Queue:
    runtime = call.runtime
    return await in_thread(lambda: listed(runtime.store, runtime.settings().limits, params))


async def set_paused(call: Call, params: protocol.PauseParams) -> Nothing:
    await finish(call, QUEUE_ADDRESS, lambda operation: SetPaused(operation, params.paused))
    return Nothing()


HANDLERS = (
    Handler(protocol.ADD_TASKS, "run", add, need_to_add),
    Handler(protocol.QUEUE, "read", list_queue),
    Handler(protocol.PAUSE_QUEUE, "console", set_paused),
    Handler(protocol.CANCEL_TASK, "run", mutation(lambda operation, _: CancelTask(operation))),
    Handler(protocol.RETRY, "run", mutation(lambda operation, _: RetryTask(operation))),
)
