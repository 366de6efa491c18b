"""Handing a command to a session, and waiting for its reply."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from moorage.actors.runtime.actor import Ref
from moorage.actors.runtime.requests import Do, Finish, Reply, Request
from moorage.actors.runtime.runners import RETRY_S
from moorage.actors.runtime.supervisor import Route, SupervisorMessage
from moorage.events.decider.schema import Command
from moorage.events.model import refusals
from moorage.events.model.base import Nothing
from moorage.events.model.operation import Once, Operation, hosts_operation
from moorage.events.model.refusals import Refusal
from moorage.ops import protocol
from moorage.ops.gateway.framing import from_refusal
from moorage.ops.gateway.handler import Call, Run

PATIENCE_S = 10  # with another workflow that is in the way

T = TypeVar("T")
S = TypeVar("S", bound=protocol.SessionParams)


def command(make: Callable[[Call, S], Command]) -> Run[S, Nothing]:
    """For a method that is one command, with no envelope and no result."""

    async def run(call: Call, params: S) -> Nothing:
        await carry_out(call, params.session_id, make(call, params))
        return Nothing()

    return run


async def ask(
    supervisor: Ref[SupervisorMessage], key: str, request: Callable[[Future[T]], Request]
) -> T:
    reply: Future[T] = Future()
    reply.set_running_or_notify_cancel()  # a client that leaves must not cancel it under the actor
    if not supervisor.tell(Route(key, request(reply))):
        raise from_refusal(refusals.SHUTTING_DOWN)
    return await asyncio.wrap_future(reply)


async def do(
    call: Call, session_id: str, command: Command, env: Mapping[str, str] | None = None
) -> Reply:
    supervisor, key = call.services.supervisor, session_id.lower()
    return await ask(supervisor, key, lambda reply: Do(command, env, reply))


async def carry_out(
    call: Call, session_id: str, command: Command, env: Mapping[str, str] | None = None
) -> None:
    if isinstance(reply := await do(call, session_id, command, env), Refusal):
        raise from_refusal(reply)


async def finish(call: Call, session_id: str, make: Callable[[Operation], Once]) -> object:
    """For a workflow that has no envelope. It goes on if the client leaves."""
    made = make(hosts_operation(call.client_id, call.runtime.now_ms(), secrets.token_hex()))
    deadline = time.monotonic() + PATIENCE_S
    while True:
        result = await ask(call.services.supervisor, session_id.lower(), partial(Finish, made))
        if not isinstance(result, Refusal):
            return result
        if result.code != refusals.RECONCILING or time.monotonic() > deadline:
            raise from_refusal(result)
        await asyncio.sleep(RETRY_S)


async def until_closed(call: Call, session_id: str, command: Command) -> None:
    with call.services.hub.watch(session_id.lower()) as watch:
        await carry_out(call, session_id, command)
        while not watch.closed:
            if watch.doubt:
                raise from_refusal(watch.doubt)
            await watch.next_change()
