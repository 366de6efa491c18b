"""Calls of the host's own tools, whether an agent makes them itself or through the bridge."""

from __future__ import annotations

from typing import Any

import msgspec

from moorage.actors import bridge, proxy
from moorage.actors.codecs import blocked
from moorage.actors.codecs.conversation import ConversationWire
from moorage.actors.codecs.wire import Json, Wire, digest, optional
from moorage.events.model import observations as seen
from moorage.events.model.effects import Reply
from moorage.events.task_tools.tools import COMPACT, GOAL_TOOLS, TOOLBOX

NAMES = frozenset((*TOOLBOX, *GOAL_TOOLS, COMPACT))
MAX_ARGUMENTS_BYTES = 256 * 1024
# A check of a goal can keep a call open, and ends by a deadline of its own.
CALL_TIMEOUT_S = 24 * 3600

_BRIDGED = "bridge "
_CALL_IDS = ("callId", "claudecode/toolUseId")


def called(request: str, call_id: object, tool: object, arguments: object) -> seen.Called:
    arguments = {} if arguments is None else arguments
    if len(msgspec.json.encode(arguments)) > MAX_ARGUMENTS_BYTES:
        arguments = None
    arguments = shallow(arguments)
    # Some models use an id again for another call, so a repeat must match in all.
    same = digest(call_id, tool, arguments)[:32] if call_id else None
    return seen.Called(request, same, str(tool)[:256], arguments)


def on_bridged(wire: Wire[Any], frame: Json) -> None:
    request = f"{_BRIDGED}{int(frame['bridge'])}"
    if (call := optional(frame.get("call"), dict)) is None:
        wire.observe(seen.CallWithdrawn(request))
        return
    if proxy.BLOCKED in call:
        wire.observe(blocked.connection(call[proxy.BLOCKED]))
        return
    if isinstance(wire, ConversationWire):
        wire.on_bridge_heard(call)
    if call == bridge.STARTED:
        return
    meta = optional(call.get("_meta"), dict) or {}
    call_id = next(filter(None, map(meta.get, _CALL_IDS)), None)
    wire.observe(called(request, call_id, call.get("name"), call.get("arguments")))


def reply_if_bridged(wire: Wire[Any], reply: Reply) -> bool:
    if is_bridged := reply.request.startswith(_BRIDGED):
        result = {"content": [{"type": "text", "text": reply.text}], "isError": reply.failed}
        wire.write({"bridge": int(reply.request.removeprefix(_BRIDGED)), "result": result})
        wire.observe(seen.ReplySent(reply.request))
    return is_bridged


def shallow(value: object, depth: int = 8) -> object:
    """No tool takes anything nearly so deep."""
    if isinstance(value, dict):
        return {name: shallow(each, depth - 1) for name, each in value.items()} if depth else None
    if isinstance(value, list):
        return [shallow(each, depth - 1) for each in value] if depth else None
    return value
