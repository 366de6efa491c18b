"""`moorage acp`: an editor's agent, on standard input and output."""

from __future__ import annotations

import asyncio
import os
import stat

from moorage.ops import config
from moorage.ops.acp.agent import Agent
from moorage.ops.acp.link import Host
from moorage.ops.cli.autostart import ensure_running
from moorage.ops.cli.host_description import defaults_for
from moorage.ops.cli.lookup import launch_env
from moorage.ops.cli.target import Target
from moorage.ops.client import Client
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import UsageError


def serve(target: Target, agent: str | None, approvals: str | None, sandbox: str | None) -> None:
    if not all(map(_can_be_polled, (0, 1))):
        raise UsageError("`moorage acp` is for an editor to run, with pipes as stdin and stdout.")
    folder = data_folder(target.data)
    own = defaults_for(target)
    settings = config.session_settings(
        approvals or own.default_approvals, sandbox or own.default_sandbox
    )
    client = Client(target.data, url=target.url)

    async def ensure_host() -> None:
        """Only when the editor asks for something, so that `moorage stop` is not undone."""
        if not (target.url or client.is_connected):
            await asyncio.to_thread(ensure_running, folder)

    async def run() -> None:
        await ensure_host()
        async with client:
            host = Host(client, launch_env(target), ensure_host)
            await Agent(host, agent or own.default_agent, settings).serve()

    asyncio.run(run())


def _can_be_polled(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)
