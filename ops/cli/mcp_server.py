"""`moorage mcp`: the task tools on standard input and output, for an agent outside Moorage."""

from __future__ import annotations

import asyncio
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from moorage.events import tools
from moorage.ops import config
from moorage.ops.cli import hosting
from moorage.ops.cli.finding import launch_env
from moorage.ops.cli.target import Target
from moorage.ops.client import Client
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import MoorageError

PROGRESS_EVERY_S = 10  # which keeps a client from giving up on a long wait
INSTRUCTIONS = (
    "These tools see and direct the coding agents on a Moorage host. You are not one of its "
    "threads, so always give `threadId`."
)


def serve(
    target: Target, cwd: Path, agent: str | None, approvals: str | None, sandbox: str | None
) -> None:
    folder = data_folder(target.data)
    defaults = config.load(folder.config).defaults
    settings = config.session_settings(approvals or defaults.approvals, sandbox or defaults.sandbox)
    if not target.url:
        hosting.ensure_running(folder)
    client, env = Client(target.data, url=target.url), launch_env(target)

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_listed, tools.TASK_TOOLS)))

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        ticking = asyncio.create_task(_report_progress(context))
        try:
            own = await client.call_tool(
                params.name,
                params.arguments or {},
                cwd.expanduser(),
                agent=agent or defaults.agent,
                settings=settings,
                env=env,
            )
            text, failed = own.text, own.failed
        except MoorageError as error:
            text, failed = tools.failure(error)
        finally:
            ticking.cancel()
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    async def run() -> None:
        server = Server(
            "moorage",
            version=version("moorage"),
            instructions=INSTRUCTIONS,
            on_list_tools=list_tools,
            on_call_tool=call_tool,
        )
        async with client, stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    asyncio.run(run())


def _listed(name: str) -> types.Tool:
    hints = {"annotations": {"readOnlyHint": name in tools.READING_TOOLS}}
    return types.Tool.model_validate(tools.definition(name) | hints)


async def _report_progress(context: ServerRequestContext[Any]) -> None:
    for tick in range(1, 1000):
        await asyncio.sleep(PROGRESS_EVERY_S)
        await context.session.report_progress(tick)
