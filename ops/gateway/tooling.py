"""The task tools, for a program that is no session."""

from __future__ import annotations

import asyncio
from collections.abc import Collection
from concurrent.futures import Future

from msgspec.structs import replace

from moorage.actors.runtime.actor import Ref
from moorage.actors.runtime.shared import Runtime
from moorage.actors.task_tools.jobs import Caller, Job
from moorage.actors.task_tools.toolbox import Begin, CallOff, ToolboxMessage
from moorage.events.model.identity import OUTSIDE
from moorage.events.model.refusals import Refusal
from moorage.events.task_tools import tools
from moorage.ops import protocol
from moorage.ops.config import Config
from moorage.ops.gateway import creation


async def call(
    runtime: Runtime,
    config: Config,
    toolbox: Ref[ToolboxMessage],
    params: protocol.ToolParams,
    named: Collection[str],
) -> protocol.ToolResult:
    envelope, env = protocol.Envelope(f"{OUTSIDE}-caller", "", None, ""), params.launch_env
    made = protocol.CreateParams(envelope, params.agent, params.worktree, None, params.settings)
    identity = await asyncio.to_thread(
        creation.identify, replace(made, launch_env=env), config, runtime, named, made_up=True
    )
    if isinstance(identity, Refusal):
        return protocol.ToolResult(*tools.failure(identity.message))
    # The ids of what it makes derive from these, so they are the same for a repeat.
    caller = Caller(replace(identity, epoch=OUTSIDE), None, env)
    job, result = Job(caller, params.call_id, int(params.call_id[:13])), Future[tools.Result]()
    result.set_running_or_notify_cancel()
    name = f"{OUTSIDE} {id(job)}"
    toolbox.tell(Begin(name, job, params.tool, params.arguments, result.set_result))
    try:
        return protocol.ToolResult(*await asyncio.wrap_future(result))
    finally:
        toolbox.tell(CallOff(name))
