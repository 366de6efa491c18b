"""The client's calls for the queue and the report."""

from __future__ import annotations

from moorage.ops.client.connected import Connected


class BacklogCalls(Connected):
    pass
