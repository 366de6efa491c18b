"""The order of the queue, and who may start.

Sessions that the same limits apply to stand in one lane. Only the head of each lane is ever looked
at, so one that cannot start holds up no other lane, and a long queue costs no more.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from moorage.events.model import envelope
from moorage.events.model.quotas import account
from moorage.events.model.session import Session
from moorage.events.model.tasks import MAX_PRIORITY, Limits, Standing, TaskBatch

LANE_CHARS = 12


class Claim(NamedTuple):
    """What a session's work counts against. `key` is its address.

    One that has a fallback has no `account`, since it need not wait for that one's quota.
    """

    key: str
    agent: str
    batch: TaskBatch | None
    account: str | None = None


class Room(NamedTuple):
    limits: Limits
    is_paused: bool
    working: Mapping[str, Claim]  # the roots of the sessions at work, by key
    spent: Mapping[str, str] = {}  # the accounts that are out of quota, and until when, in words


def claim_of(session: Session) -> Claim:
    own = account(session.agent, session.account_home.path, session.node)
    batch = session.task.batch if session.task else None
    return Claim(
        session.session_id.lower(), session.agent, batch, None if session.fallbacks else own
    )


def lane(agent: str, batch: TaskBatch | None, account: str | None) -> str:
    named = [agent, account, batch and batch.id, batch and batch.parallel]
    return envelope.digest(named)[:LANE_CHARS]


def rank(priority: int, created_at: int) -> str:
    """Sorts by priority, then by age. The index puts those of one moment in the order stored."""
    return f"{MAX_PRIORITY - priority:07}{created_at:015}"


def in_the_way(room: Room, claim: Claim) -> str | None:
    """What keeps it from starting, in words that complete "Waiting for"."""
    if claim.key in room.working:  # its thread is at work, and may be waiting for it
        return None
    if room.is_paused:
        return "the queue to be resumed"
    if until := room.spent.get(claim.account or ""):
        return f"the quota of {claim.agent} to be reset, {until}"
    others, batch = room.working.values(), claim.batch
    if _is_reached(room.limits.total, others):
        return f"a slot (max_running_sessions is {room.limits.total})"
    limit = room.limits.by_agent.get(claim.agent)
    if _is_reached(limit, (each for each in others if each.agent == claim.agent)):
        return f"a slot (max_running of {claim.agent} is {limit})"
    same = (each for each in others if each.batch and batch and each.batch.id == batch.id)
    if batch and _is_reached(batch.parallel, same):
        return f"a slot (its batch runs {batch.parallel} at a time)"
    return None


def _is_reached(limit: int | None, working: Iterable[Claim]) -> bool:
    return limit is not None and sum(1 for _ in working) >= limit


def trouble_of(standing: Standing | None) -> str | None:
    """Why those that come after it cannot expect to start, in words that complete "which"."""
    if standing is None:
        return "was deleted"
    if standing.is_done or standing.outcome in ("running", "waiting"):
        return "is held up itself" if standing.is_held_up else None
    words = {"failed": "failed", "cancelled": "was cancelled", "needsPerson": "needs a person"}
    return words.get(standing.outcome, "has not landed yet")
