"""A client's recorded items as the journal's, with their secrets hidden like any tool's."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from moorage.actors.codecs import calls
from moorage.events.decider.guardian.briefing import RECORDED_COMMAND
from moorage.events.decider.injected_items.types import Recorded, RecordedOutput
from moorage.events.model.items import Message, TextBlock, ToolCall
from moorage.events.text.cutting import bounded_output, clip
from moorage.events.text.lenient import decode_leniently
from moorage.events.text.redaction import Redactor
from moorage.ops import protocol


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
