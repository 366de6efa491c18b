"""A client's recorded items as the journal's, with their secrets hidden like any tool's."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from moorage.actors.codecs import calls
from moorage.actors.machine import agent_io
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime.requests import Reply
from moorage.events.decider.guardian.briefing import RECORDED_COMMAND
from moorage.events.decider.injected_items.types import Inject, Recorded, RecordedOutput
from moorage.events.model.items import Message, TextBlock, ToolCall
from moorage.events.model.operation import Operation
from moorage.events.text.cutting import bounded_output, clip
from moorage.events.text.lenient import decode_leniently
from moorage.events.text.redaction import Redactor, secrets_in
from moorage.ops import protocol
from moorage.ops.gateway.commands import do
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.mutations import mutation_by
from moorage.storage import log


async def inject(
    call: Call, key: str, operation: Operation, params: protocol.InjectParams
) -> Reply:
    items = await asyncio.to_thread(_recorded, call, key, params)
    return await do(call, key, Inject(operation, items))


def _recorded(call: Call, key: str, params: protocol.InjectParams) -> tuple[Recorded, ...]:
    with call.runtime.store.read() as txn:
        identity = log.load(txn, key).state.lifecycle.identity
    secrets = [call.runtime.token, *secrets_in(os.environ)]
    with suppress(HeldUpError):
        if identity:
            secrets += call.runtime.machine(identity).do(agent_io.likely_secrets, identity)
    return tuple(
        replace(item, sent_by=call.sender) if isinstance(item, Message) else item
        for item in convert(params.items, Redactor(secrets))
    )


def convert(items: Iterable[protocol.RecordedItem], redactor: Redactor) -> tuple[Recorded, ...]:
    return tuple(_convert(item, redactor) for item in items)


def _convert(item: protocol.RecordedItem, redactor: Redactor) -> Recorded:
    if isinstance(item, protocol.RecordedMessage):
        return Message("user", tuple(TextBlock(part.text) for part in item.content), recorded=True)
    if isinstance(item, protocol.RecordedOutput):
        return RecordedOutput(item.call_id, bounded_output(redactor.text(item.output), whole=False))
    return replace(_call(item, redactor), state="completed", recorded=True)


def _call(item: protocol.RecordedCall, redactor: Redactor) -> ToolCall:
    """Its input is kept whole, for a review. Arguments that are not JSON leave it None."""
    try:
        given = decode_leniently(item.arguments.encode())
    except (ValueError, RecursionError):
        call = calls.begun(redactor, item.call_id, calls.other(item.name, None))
        params = clip(redactor.action(item.arguments), calls.PARAMS_CHARS)
        return replace(call, summary=replace(call.summary, params=params))
    reading = calls.other(item.name, given)
    if item.name == RECORDED_COMMAND and isinstance(given, dict) and "cmd" in given:
        reading = replace(calls.command(str(given["cmd"]), None), name=item.name, input=given)
    return replace(calls.begun(redactor, item.call_id, reading), input=redactor.value(given))


HANDLERS = (Handler(protocol.INJECT, "run", mutation_by(inject)),)
