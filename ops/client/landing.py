"""The client's calls for landing."""

from __future__ import annotations

from moorage.ops.client.connected import Connected


class LandingCalls(Connected):
    pass
