"""The client's calls for landing."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from moorage.events.model import refusals
from moorage.events.model.landing import Landing, Way
from moorage.ops import protocol
from moorage.ops.client.connected import Connected
from moorage.ops.client.errors import RefusedError
from moorage.ops.protocol.landing import LAND

POLL_S = 0.1


class LandingCalls(Connected):
    async def land(
        self,
        session_id: str,
        *,
        how: Way | None = None,
        into: str | None = None,
        check: str | None = None,
        squash: bool | None = None,
        on_progress: Callable[[Landing], object] = lambda now: None,
    ) -> Landing:
        """Lands a session's work, and waits for the outcome. It goes on if this call ends.

        What is not given is as it was planned.
        """
        fields = {"how": how, "into": into, "check": check, "squash": squash}
        now = await self._transport.mutate(LAND, session_id, fields)
        while now.state == "working":
            on_progress(now)
            await asyncio.sleep(POLL_S)
            described = await self._call(protocol.DESCRIBE, protocol.SessionParams(session_id))
            if described.landing is None:
                message = "It did not land, and has been given more to do meanwhile."
                raise RefusedError(refusals.Refusal(refusals.CONFLICT, message))
            now = described.landing
        return now
