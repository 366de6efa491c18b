"""Bringing in an agent's own conversations, and handing them back."""

from __future__ import annotations

import asyncio

from moorage.actors.runtime.requests import Reply
from moorage.events.decider.imports.types import HandOff, ImportFile, PickUp
from moorage.events.model.operation import Operation
from moorage.events.model.refusals import Refusal
from moorage.ops import protocol
from moorage.ops.gateway import conversations, creation
from moorage.ops.gateway.commands import command, do, until_closed
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.mutations import mutation_by
from moorage.ops.gateway.offloading import in_thread
from moorage.ops.gateway.reads import read
from moorage.storage import log, queries, schema
from moorage.storage.tables import Transaction


async def import_file(
    call: Call, key: str, operation: Operation, params: protocol.ImportParams
) -> Reply:
    config, given = call.services.config, call.as_sent.get("settings", ())
    identity = await asyncio.to_thread(creation.identify, params, config, call.runtime, given)
    if isinstance(identity, Refusal):
        return identity
    made = ImportFile(operation, identity, params.provider_handle, params.path)
    return await do(call, key, made, params.launch_env)


def import_progress(txn: Transaction, params: protocol.SessionParams) -> protocol.ImportProgress:
    """Also of a session that the import is only making."""
    row = txn.get(schema.SESSIONS, params.session_id.lower().encode())
    return protocol.ImportProgress(row.summary.import_share if row else None)


async def hand_off(call: Call, params: protocol.SessionParams) -> protocol.HandedOff:
    with call.runtime.store.read() as txn:
        session = queries.need(txn, params.session_id).summary.session
        identity = log.load(txn, params.session_id.lower()).state.identity
    handed = await in_thread(conversations.resume_command, call.runtime.launcher, identity, session)
    await until_closed(call, params.session_id, HandOff(call.client_id))
    return handed


async def transcripts(call: Call, params: protocol.TranscriptsParams) -> protocol.Transcripts:
    return await in_thread(conversations.listed, call.runtime, params)


async def inspect(call: Call, params: protocol.InspectParams) -> protocol.Transcript:
    return await in_thread(conversations.inspect, call.runtime, params)


# An agent's home has its user's other conversations, which are not for a key to read.
HANDLERS = (
    Handler(protocol.IMPORT, "console", mutation_by(import_file)),
    Handler(protocol.IMPORT_PROGRESS, "read", read(import_progress)),
    Handler(protocol.HAND_OFF, "console", hand_off),
    Handler(protocol.PICK_UP, "run", command(lambda call, _: PickUp(call.client_id))),
    Handler(protocol.TRANSCRIPTS, "console", transcripts),
    Handler(protocol.INSPECT, "console", inspect),
)
