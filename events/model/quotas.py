"""An agent's account, and what is known of its quota."""

from __future__ import annotations

from moorage.events.model import envelope
from moorage.events.model.base import Shape
from moorage.events.model.spending import QuotaWindow


class Quota(Shape, frozen=True):
    """A window of an account, as its agent last told of it."""

    agent: str
    home: str
    window: QuotaWindow
    read_at: int
    node: str | None = None


def account(agent: str, home: str, node: str | None) -> str:
    """An agent's login is in its home folder."""
    return envelope.digest([agent, home, node])[:16]
