"""The commands that codex-acp does not report: those that Codex's sandbox refuses at once.

It passes on no hook's words, so here Codex's hooks speak through the bridge. Those words can
overtake the agent's own.
"""

from __future__ import annotations

from moorage.actors.codecs import calls
from moorage.actors.codecs.acp.wire import Wire
from moorage.actors.codecs.wire import Json, keep_newest, optional, required

ANNOUNCED_KEPT = 256


def on_hook(wire: Wire, told: Json) -> None:
    link, call_id = wire.link, required(told["tool_use_id"], str)
    if told["tool_name"] != "Bash" or call_id in link.drafts or call_id in link.ended_calls:
        return
    if told["hook_event_name"] == "PreToolUse":
        link.announced[call_id] = None
        keep_newest(link.announced, ANNOUNCED_KEPT)
    elif call_id in link.announced:
        reading = calls.command(required(told["tool_input"]["command"], str), None)
        link.announced[call_id] = wire.begin_tool(call_id, reading, foreign="agent_id" in told)
        wire.finish_tool(call_id, calls.Result(True, optional(told.get("tool_response"), str)))


def on_reported(wire: Wire, call_id: str) -> None:
    """What the agent says of a command after all takes the place of what a hook said."""
    if tool := wire.link.announced.pop(call_id, None):
        wire.link.tools[call_id] = tool
