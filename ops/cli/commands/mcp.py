"""`moorage mcp`: the task tools on standard input and output, for an agent outside Moorage."""

from __future__ import annotations

import asyncio
import os
import shlex
from contextlib import nullcontext, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from moorage.events.task_tools import tools
from moorage.ops import config
from moorage.ops.cli.autostart import ensure_running
from moorage.ops.cli.display.plain import tell
from moorage.ops.cli.host_description import defaults_for
from moorage.ops.cli.lookup import launch_env
from moorage.ops.cli.target import Target
from moorage.ops.client import Client
from moorage.ops.endpoint import DATA_VARIABLE, data_folder
from moorage.ops.errors import MoorageError
from moorage.storage.folder import DataFolder

PROGRESS_EVERY_S = 10  # which keeps a client from giving up on a long wait
PARENTS_ASKED = 2  # the agent, with perhaps a runner such as uvx in between
INSTRUCTIONS = (
    "These tools see and direct the coding agents on a Moorage host. You are not one of its "
    "threads, so always give `threadId`."
)


def serve(
    target: Target, cwd: Path, agent: str | None, approvals: str | None, sandbox: str | None
) -> None:
    folder = data_folder(target.data)
    mistake = None if target.url or target.data else _why_another_folder(folder)
    own = defaults_for(target)
    settings = config.session_settings(
        approvals or own.default_approvals, sandbox or own.default_sandbox
    )
    if mistake:  # it still serves, since an agent shows a tool's answer, and seldom its stderr
        tell(f"moorage: {mistake}")
    elif not target.url:
        ensure_running(folder)
    client, env = Client(target.data, url=target.url), launch_env(target)

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_listed, tools.TASK_TOOLS)))

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        ticking = asyncio.create_task(_report_progress(context))
        try:
            if mistake:
                raise MoorageError(mistake)
            done = await client.call_tool(
                params.name,
                params.arguments or {},
                cwd.expanduser(),
                agent=agent or own.default_agent,
                settings=settings,
                env=env,
            )
            text, failed = done.text, done.failed
        except MoorageError as error:
            text, failed = tools.failure(error)
        finally:
            ticking.cancel()
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    async def run() -> None:
        server = Server(
            "moorage",
            version=version("moorage"),
            instructions=mistake
            or f"{INSTRUCTIONS} The host is the one at {target.url or folder.path}.",
            on_list_tools=list_tools,
            on_call_tool=call_tool,
        )
        async with nullcontext() if mistake else client, stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    asyncio.run(run())


def _why_another_folder(folder: DataFolder) -> str | None:
    """Codex hands its servers few of its variables, and so not the one that names the folder."""
    meant = None if os.environ.get(DATA_VARIABLE) else _folder_of_the_agent()
    if meant in (None, folder.path):
        return None
    return (
        f"Set this server up again as `moorage mcp --data {shlex.quote(str(meant))}`. "
        f"The agent did not hand {DATA_VARIABLE} on, so a second host would start on {folder.path}."
    )


def _folder_of_the_agent() -> Path | None:
    for parent in psutil.Process().parents()[:PARENTS_ASKED]:
        with suppress(psutil.Error):
            if named := parent.environ().get(DATA_VARIABLE):
                return data_folder(Path(parent.cwd(), os.path.expanduser(named))).path
    return None


def _listed(name: str) -> types.Tool:
    hints = {"annotations": {"readOnlyHint": name in tools.READING_TOOLS}}
    return types.Tool.model_validate(tools.definition(name) | hints)


async def _report_progress(context: ServerRequestContext[Any]) -> None:
    for tick in range(1, 1000):
        await asyncio.sleep(PROGRESS_EVERY_S)
        await context.session.report_progress(tick)
