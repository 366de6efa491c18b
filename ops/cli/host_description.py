"""What the host on a data folder says of itself, for commands that would else read its files."""

from __future__ import annotations

import asyncio
import os
from contextlib import suppress

from moorage.events.keys.levels import KEY_PREFIX
from moorage.events.model.base import Nothing
from moorage.ops import config, protocol
from moorage.ops.cli.display.plain import tell
from moorage.ops.cli.target import Target
from moorage.ops.client import RefusedError, UnreachableError
from moorage.ops.client.channel import Channel, rpc_url
from moorage.ops.endpoint import Endpoint, data_folder, read_endpoint
from moorage.storage.folder import DataFolder

ANSWER_TIMEOUT_S = 5


def describe(endpoint: Endpoint) -> protocol.HostDescription:
    """Raises UnreachableError or RefusedError."""

    async def ask() -> protocol.HostDescription:
        async with asyncio.timeout(ANSWER_TIMEOUT_S):
            channel = await Channel.open(endpoint.url, endpoint.token, "moorage")
            try:
                return await channel.call(protocol.HOST_DESCRIBE, Nothing())
            finally:
                await channel.close()

    try:
        return asyncio.run(ask())
    except TimeoutError as error:
        raise UnreachableError(f"It gave no answer in {ANSWER_TIMEOUT_S} s.") from error


def defaults_for(target: Target) -> protocol.HostDescription:
    """A named key is held to the defaults of its own host, so this machine's do not count."""
    token = os.environ.get("MOORAGE_TOKEN", "")
    if target.url and token.startswith(KEY_PREFIX):
        return describe(Endpoint(rpc_url(target.url), token, 0))
    return settings_in_force(data_folder(target.data))


def settings_in_force(folder: DataFolder) -> protocol.HostDescription:
    """A running host's, which outlast a mistake in the file. Its troubles go to stderr."""
    if endpoint := read_endpoint(folder):
        with suppress(UnreachableError, RefusedError):
            described = describe(endpoint)
            for trouble in described.troubles:
                tell(f"moorage: {trouble.text}")
            return described
    return config.described(config.load(folder.config))
