"""What the actors report about themselves. This one ignores it; the host's counts it."""

from __future__ import annotations


class Monitor:
    """Any thread may call it."""

    def transaction_done(self, commits: int, seconds: float) -> None:
        pass

    def transaction_failed(self) -> None:
        pass

    def actor_restarted(self) -> None:
        pass

    def agent_reattached(self, agent: str) -> None:
        pass

    def may_stall(self, key: str, silent_since: float | None) -> None:
        """Since when, on the monotonic clock, a turn with no live work has been silent."""
