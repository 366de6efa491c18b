"""Reading the book by day, project, agent, model or session."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from moorage.events.model.caps import Pot
from moorage.events.model.spending import (
    NO_COST,
    Cost,
    Price,
    Spending,
    Tokens,
    cost_of,
    with_uncounted,
)
from moorage.events.model.usage_reports import Grouping, UsageRow
from moorage.events.projections.summary import Summary
from moorage.events.text.wording import name_of
from moorage.storage import book, earlier_spending, queries
from moorage.storage.schema import ADDED, BOOK, META
from moorage.storage.tables import Transaction, number

PriceOn = Callable[[str, int], Price | None]  # of a model, at a time

_KEYS: dict[Grouping, Callable[[int, Spending], str]] = {
    "day": lambda at, line: book.day_of(at).key,
    "project": lambda at, line: line.project,
    "agent": lambda at, line: line.agent,
    "model": lambda at, line: line.charge.model,
    "session": lambda at, line: line.root,
}


def _lines(txn: Transaction, since: int) -> Iterator[tuple[int, Spending]]:
    has_book = txn.has(BOOK) and txn.need(META, b"format") >= ADDED[BOOK.name]
    found = txn.scan(BOOK, b"", number(since)) if has_book else earlier_spending.lines(txn, since)
    return ((at, line) for key, line in found if (at := int.from_bytes(key[:8])) >= since)


def rows(txn: Transaction, since: int, by: Grouping, price_on: PriceOn) -> list[UsageRow]:
    """Days are in their order. All else has the dearest first."""
    sums = dict[str, tuple[Tokens, Cost]]()
    for at, line in _lines(txn, since):
        charge, key = line.charge, _KEYS[by](at, line)
        if line.is_earlier and charge.model and (price := price_on(charge.model, at)):
            charge = replace(charge, usd=price.of(charge.tokens))
        tokens, cost = sums.get(key, (Tokens(), NO_COST))
        sums[key] = tokens + charge.tokens, cost + cost_of(charge)
    found = (_row(txn, by, key, *both) for key, both in sums.items())
    if by == "day":
        return sorted(found, key=lambda row: row.key)
    return sorted(found, key=lambda row: (-row.usd, -row.total_tokens, row.key))


def of_tree(txn: Transaction, own: Summary) -> Cost:
    """With its threads and reviewers, and without a person's forks and theirs."""
    key = own.session.session_id.lower()
    below = (queries.need(txn, each).summary for each in queries.descendants(txn, key))
    shares = (each for each in below if slot_of(each) == slot_of(own))
    known = sum((_cost_of(each) for each in (own, *shares)), NO_COST)
    # A reviewer is deleted once it is worn, and a thread may have been.
    return replace(known, usd=max(known.usd, book.spent_in(txn, Pot("session", key))))


def slot_of(own: Summary) -> str:
    is_top = own.session.source == "client" or not own.lineage
    return own.slot or (own.session.session_id if is_top else own.lineage[0]).lower()


def _cost_of(own: Summary) -> Cost:
    return with_uncounted(own.session.cost, own.total.total_tokens) or NO_COST


def _row(txn: Transaction, by: Grouping, key: str, tokens: Tokens, cost: Cost) -> UsageRow:
    own = queries.find(txn, key) if by == "session" else None
    return UsageRow(
        own.summary.session.session_id if own else key,
        tokens.input,
        tokens.cached_input,
        tokens.cache_write,
        tokens.output,
        tokens.total,
        cost.usd,
        cost.unpriced_tokens,
        cost.on_subscription,
        name_of(own.summary.session) if own else None,
    )
