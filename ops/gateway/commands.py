"""Handing a command to a session, and waiting for its reply."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import TypeVar

from moorage.actors.runtime.actor import Ref
from moorage.actors.runtime.requests import Do, Reply, Request
from moorage.actors.runtime.supervisor import Route, SupervisorMessage
from moorage.events.decider.schema import Command
from moorage.events.model import refusals
from moorage.events.model.base import Nothing
from moorage.events.model.refusals import Refusal
from moorage.ops import protocol
from moorage.ops.gateway.framing import from_refusal
from moorage.ops.gateway.handler import Call, Run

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


async def until_closed(call: Call, session_id: str, command: Command) -> None:
    with call.services.hub.watch(session_id.lower()) as watch:
        await carry_out(call, session_id, command)
        while not watch.closed:
            if watch.doubt:
                raise from_refusal(watch.doubt)
            await watch.next_change()
