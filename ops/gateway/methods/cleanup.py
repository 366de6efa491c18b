"""Deleting a session, without losing work that only its files hold."""

from __future__ import annotations

import asyncio
from functools import partial

from moorage.actors.machine import workspaces
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime.requests import Await
from moorage.actors.runtime.shared import Runtime
from moorage.events.decider.children.types import Delete
from moorage.events.decider.cleanup import removals
from moorage.events.decider.cleanup.types import CLEANUP_ADDRESS
from moorage.events.model import refusals
from moorage.events.model.base import Nothing
from moorage.events.model.places import Clone, Worktree
from moorage.events.model.session import Session
from moorage.ops import protocol
from moorage.ops.gateway.commands import ask, finish
from moorage.ops.gateway.framing import named
from moorage.ops.gateway.handler import Call, Handler
from moorage.storage import queries


async def delete(call: Call, params: protocol.DeleteParams) -> Nothing:
    with call.runtime.store.read() as txn:
        session = queries.need(txn, params.session_id).summary.session
        own = queries.own_files(txn, session.session_id, session.worktree, session.clone)
    if any(own) and not params.discard_changes:
        await asyncio.to_thread(_check_saved, call.runtime, session, *own)
    await finish(call, session.session_id, lambda op: Delete(op, params.discard_changes))
    is_done = partial(removals.is_done_for_now, session.session_id)
    await ask(call.services.supervisor, CLEANUP_ADDRESS, partial(Await, is_done))
    return Nothing()


def _check_saved(
    runtime: Runtime, own: Session, worktree: Worktree | None, clone: Clone | None
) -> None:
    machine = runtime.placer.machine(own.node) if own.node else runtime.site
    try:
        lost = machine.do(workspaces.unsaved, own.settings, worktree, clone)
    except HeldUpError:
        lost = f"Its files are on node {own.node}, which cannot be reached. Wait for it"
    if lost:
        raise named(refusals.CONFLICT, f"{lost}, or delete with --force to discard them.")


HANDLERS = (Handler(protocol.DELETE, "run", delete),)
