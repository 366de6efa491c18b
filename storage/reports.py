"""Reading the report. It needs no actor, no git and no running host."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

import msgspec
from msgspec.structs import replace

from moorage.events.decider.queue.standing import AGENT_IS_BLOCKED
from moorage.events.model.items import Approval, Item
from moorage.events.model.reports import Report, ReportRow, rank_of_row
from moorage.events.model.session import Waiting
from moorage.events.model.spending import NO_COST
from moorage.events.model.tasks import Outcome
from moorage.events.projections import reports
from moorage.events.projections.reports import Entry
from moorage.events.projections.summary import Summary
from moorage.events.text.wording import short_id
from moorage.storage import log, queries, schema, tasks, usage
from moorage.storage.tables import Transaction

PAGE_BYTES = 2 * 2**20
ITEMS_READ = 5000  # the newest of each journal


def summed_up(txn: Transaction, since: int, now_ms: int, most: int) -> Report:
    """With the first `most` rows of each outcome."""
    found = defaultdict[Outcome, list[Entry]](list)
    for _, each in _entries(txn, since, b""):
        found[each.standing.outcome].append(each)
    chosen = (heapq.nsmallest(most, own, key=reports.rank_of_entry) for own in found.values())
    rows = sorted((_row(txn, e, now_ms) for own in chosen for e in own), key=rank_of_row)
    counts = {name: len(own) for name, own in found.items()}
    return Report(since, tuple(rows), counts, None, tasks.pause(txn))


def page(txn: Transaction, since: int, now_ms: int, cursor: str | None) -> Report:
    """Pages go by id, so that a session that changes meanwhile is still in just one."""
    rows, size, following = list[ReportRow](), 0, None
    for key, each in _entries(txn, since, (cursor or "").encode()):
        if size > PAGE_BYTES:
            following = key.decode()
            break
        rows.append(_row(txn, each, now_ms))
        size += len(msgspec.json.encode(rows[-1]))
    counts = dict(Counter(row.outcome for row in rows))
    rows.sort(key=rank_of_row)
    return Report(since, tuple(rows), counts, following, tasks.pause(txn))


def newest_items(txn: Transaction, session_id: str) -> list[Item]:
    """Oldest first, without their streamed text."""
    journal = queries.pages(txn, session_id).journal
    return [row.item for row in islice(journal.rows_below(journal.sequence + 1), ITEMS_READ)][::-1]


def _entries(txn: Transaction, since: int, start: bytes) -> Iterator[tuple[bytes, Entry]]:
    prompts = _prompts_by_root(txn)
    for key, row in txn.scan(schema.SESSIONS, b"", start):
        session = row.summary.session
        is_hidden = session.archived or session.settings.ephemeral
        if is_hidden or _is_thread(row.summary) or not row.summary.exists:
            continue
        prompt, is_recent = prompts.get(key.decode()), session.updated_at >= since
        if is_recent or prompt or reports.may_be_open(session):
            own = reports.entry(session, queries.standing(txn, session), prompt, row.stream)
            if is_recent or reports.is_open(session, own.standing):
                yield key, own


def _is_thread(summary: Summary) -> bool:
    """Or a reviewer. A person's fork has a parent too, but stands by itself."""
    return bool(summary.lineage) and summary.session.source != "client"


def _prompts_by_root(txn: Transaction) -> dict[str, Waiting]:
    """The oldest that holds up each family, and the root's own before any thread's."""
    found = dict[str, Waiting]()
    for prompt in sorted(queries.waiting(txn), key=lambda each: len(each.parents)):
        if isinstance(prompt.body, Approval) or prompt.body.blocking:
            for name in reversed((*prompt.parents, prompt.session_id)):
                if (row := queries.find(txn, name)) and not _is_thread(row.summary):
                    found.setdefault(name.lower(), prompt)
                    break
    return found


def _tokens_of_threads(txn: Transaction, session_id: str) -> int:
    below = (queries.need(txn, each).summary for each in queries.descendants(txn, session_id))
    return sum(each.session.total_tokens for each in below if _is_thread(each))


def _row(txn: Transaction, own: Entry, now_ms: int) -> ReportRow:
    session_id = own.session.session_id
    if own.standing.outcome == "waiting" and not own.session.provider_handle:
        return _with_awaited(txn, own)
    state = log.load(txn, session_id.lower()).state
    row = reports.full_row(own, state, newest_items(txn, session_id), now_ms)
    if row.reason == AGENT_IS_BLOCKED:
        row = reports.in_its_own_words(row, queries.latest_turn(txn, session_id))
    cost = usage.of_tree(txn, queries.need(txn, session_id).summary)
    row = replace(row, cost=None if cost == NO_COST else cost)
    return replace(row, tokens=row.tokens + _tokens_of_threads(txn, session_id))


def _with_awaited(txn: Transaction, own: Entry) -> ReportRow:
    row, after = reports.brief_row(own), own.session.task.after if own.session.task else ()
    for each in (each for each in after if short_id(each) in (own.standing.reason or "")):
        if found := queries.find(txn, each):
            other = found.summary.session
            row = reports.waiting_for(row, other, queries.standing(txn, other))
    return row
