"""The client's calls for spending."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.usage_reports import Grouping, HostUsage
from moorage.ops.client.connected import Connected
from moorage.ops.protocol import SessionParams
from moorage.ops.protocol.spending import (
    HOST_USAGE,
    SET_CAP,
    SPENDING,
    HostUsageParams,
    SessionSpending,
)


class SpendingCalls(Connected):
    async def host_usage(self, since: int | None = None, *, by: Grouping = "day") -> HostUsage:
        """Tokens and dollars since then, in ms since 1970; by default those of 30 days."""
        return await self._call(HOST_USAGE, HostUsageParams(since, by))

    async def spending(self, session_id: str) -> SessionSpending:
        return await self._call(SPENDING, SessionParams(session_id))

    async def set_cap(
        self,
        session_id: str,
        usd: float | None,
        *,
        scope: Literal["session", "batch"] | None = None,
    ) -> None:
        """Caps a session with its threads and reviewers, or its batch. None removes the cap."""
        fields = {"usd": "none" if usd is None else usd, "scope": scope}
        await self._transport.mutate(SET_CAP, session_id, fields)
