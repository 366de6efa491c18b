"""What the agents last said of each account's quota."""

from __future__ import annotations

from datetime import datetime

from moorage.events.decider.schema import Commit, State
from moorage.events.decider.spending.types import QuotaNoted
from moorage.events.model import envelope
from moorage.events.model.quotas import Quota, account
from moorage.storage.schema import QUOTAS
from moorage.storage.tables import Transaction

# Longer than any window that agents report. After that, a reading says nothing.
KEPT_MS = 35 * 24 * 3600 * 1000


def project(txn: Transaction, commit: Commit, state: State) -> None:
    for event in (each for each in commit.events if isinstance(each, QuotaNoted)):
        own = state.identity
        whose = (own.agent, own.account_home.path)
        for window in event.windows:
            key = (account(*whose, own.node) + envelope.digest(window.name)[:16]).encode()
            if (before := txn.get(QUOTAS, key)) is None or before.read_at <= commit.at:
                txn.put(QUOTAS, key, Quota(*whose, window, commit.at, own.node))


def listed(txn: Transaction, now_ms: int) -> list[Quota]:
    rows = txn.scan(QUOTAS) if txn.has(QUOTAS) else ()
    found = (each for _, each in rows if each.read_at > now_ms - KEPT_MS)
    return sorted(found, key=lambda q: (q.agent, q.home, q.node or "", q.window.minutes or 0))


def spent_accounts(txn: Transaction, now_ms: int) -> dict[str, str]:
    """Each with the time of its reset, in words. With no such time, nothing would end a wait."""
    until = dict[str, int]()
    for each in listed(txn, now_ms):
        if each.window.is_spent and (at := each.window.resets_at or 0) > now_ms:
            own = account(each.agent, each.home, each.node)
            until[own] = max(at, until.get(own, 0))
    last = now_ms + KEPT_MS
    return {
        own: f"on {datetime.fromtimestamp(min(at, last) / 1000):%Y-%m-%d at %H:%M}"
        for own, at in until.items()
    }
