"""The task tools, for a program that is no session."""

from __future__ import annotations

import asyncio
import re
from concurrent.futures import Future

from msgspec.structs import replace

from moorage.actors.task_tools.jobs import Caller, Job
from moorage.actors.task_tools.toolbox import Begin, CallOff
from moorage.events.model.identity import OUTSIDE
from moorage.events.model.refusals import Refusal
from moorage.events.task_tools import tools
from moorage.ops import protocol
from moorage.ops.gateway import access, creation
from moorage.ops.gateway.handler import Call, Handler


async def call_tool(call: Call, params: protocol.ToolParams) -> protocol.ToolResult:
    config, toolbox = call.services.config, call.services.toolbox
    given = call.as_sent.get("settings", ())
    envelope, env = protocol.Envelope(f"{OUTSIDE}-caller", "", None, ""), params.launch_env
    made = protocol.CreateParams(envelope, params.agent, params.worktree, None, params.settings)
    identity = await asyncio.to_thread(
        creation.identify, replace(made, launch_env=env), config, call.runtime, given, made_up=True
    )
    if isinstance(identity, Refusal):
        return protocol.ToolResult(*tools.failure(identity.message))
    await access.check_new(call, identity)
    target = None if params.tool in tools.READING_TOOLS else params.arguments.get("threadId")
    if isinstance(target, str) and re.match(protocol.SESSION_ID_PATTERN, target):
        await access.check_session(call, target)
    # The ids of what it makes derive from these, so they are the same for a repeat.
    caller = Caller(replace(identity, epoch=OUTSIDE), None, env, call.sender)
    job, result = Job(caller, params.call_id, int(params.call_id[:13])), Future[tools.Result]()
    result.set_running_or_notify_cancel()
    name = f"{OUTSIDE} {id(job)}"
    toolbox.tell(Begin(name, job, params.tool, params.arguments, result.set_result))
    try:
        return protocol.ToolResult(*await asyncio.wrap_future(result))
    finally:
        toolbox.tell(CallOff(name))


HANDLERS = (Handler(protocol.CALL_TOOL, "run", call_tool),)
