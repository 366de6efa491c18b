"""What a review reads from the store: the action, the journal before it, and a reviewer's reply."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

from msgspec.structs import replace

from moorage.actors.codecs import proposals
from moorage.actors.provider.held_actions import proposal_of
from moorage.events.decider.guardian import briefing, words
from moorage.events.decider.schema import State
from moorage.events.model.edits import message_item_id
from moorage.events.model.identity import Identity
from moorage.events.model.items import PENDING, Approval, Item, Message, TextBlock, ToolCall
from moorage.events.model.reviews import Action, Held, Seen, Subject
from moorage.storage import schema
from moorage.storage.journal import Journal
from moorage.storage.pages import MAX_PAGE_ITEMS
from moorage.storage.store import Store
from moorage.storage.tables import Transaction, number

MAX_OPEN_IDS = 64


class NoEvidenceError(Exception):
    pass


def journal_of(txn: Transaction, session_id: str) -> Journal:
    """Also of a session that clients cannot see."""
    if (row := txn.get(schema.SESSIONS, session_id.lower().encode())) is None:
        raise NoEvidenceError(f"Session {session_id} has been deleted.")
    return Journal(txn, row.stream, txn.need(schema.HEADS, number(row.stream)).sequence)


def held_action(txn: Transaction, session_id: str, held: Held) -> Action:
    """With its secrets hidden, as the reviewer's own journal will have it."""
    proposal = proposal_of(txn, session_id, held)
    if proposal is None or proposal.whole is None:
        raise NoEvidenceError("The agent no longer asks.")
    return proposal.shown or proposal.whole


def _subject(txn: Transaction, subject: Subject) -> tuple[Journal, Item]:
    journal = journal_of(txn, subject.session_id)
    if (item := journal.item(subject.item_id)) is None:
        raise NoEvidenceError(f"There is no item {subject.item_id}.")
    return journal, item


def subject_action(txn: Transaction, subject: Subject, session: Identity) -> Action:
    journal, item = _subject(txn, subject)
    action = None
    if isinstance(body := item.body, ToolCall):
        action = briefing.recorded_action(body, session.cwd)
    elif isinstance(body, Approval):
        tool = journal.item(body.tool_item_id or "")
        call = tool.body if tool and isinstance(tool.body, ToolCall) else None
        action = briefing.past_action(body, call, session)
    if action is None:
        raise NoEvidenceError("The journal holds only the start of that action.")
    if not proposals.fits(action):
        raise NoEvidenceError(words.TOO_LARGE)
    return action


def seen_now(txn: Transaction, state: State, subject: Subject | None) -> Seen:
    if subject:
        return Seen(_subject(txn, subject)[1].sequence - 1)
    ids = [message_item_id(each.id) for each in state.undelivered]  # which may yet be withdrawn
    ids += [each.item_id for each in state.work] + [each.item_id for each in state.approvals.open]
    return Seen(journal_of(txn, state.identity.session_id).sequence, tuple(ids[-MAX_OPEN_IDS:]))


def items(store: Store, session_id: str, since: Seen, until: Seen) -> Iterator[Item]:
    """Newest first, a page to a transaction. Those that were open at `since` come last."""
    below = until.sequence + 1
    while below > since.sequence + 1:
        with store.read() as txn:
            journal = journal_of(txn, session_id)
            rows = takewhile(lambda r: r.item.sequence > since.sequence, journal.rows_below(below))
            page = [journal.whole(row) for row in islice(rows, MAX_PAGE_ITEMS)]
            standing = [item for item in page if not journal.was_withdrawn(item)]
        yield from standing
        below = page[-1].sequence if page else 0
    with store.read() as txn:
        earlier = list(_seen_before(journal_of(txn, session_id), since.open_ids))
    yield from sorted(earlier, key=lambda item: -item.sequence)


def _seen_before(journal: Journal, item_ids: Iterable[str]) -> Iterator[Item]:
    """Of a message that a reviewer has read, the only news can be that it was taken back."""
    for item in filter(None, map(journal.item, item_ids)):
        if not isinstance(item.body, Message) or item.body.role != "user":
            yield item
        elif journal.was_withdrawn(item):
            retraction = TextBlock(words.retraction(item.body.text))
            yield replace(item, body=replace(item.body, blocks=(retraction,)))


def as_they_were(store: Store, subject: Subject, newest_first: Iterator[Item]) -> Iterator[Item]:
    """Without what would give away how a past approval was decided."""
    with store.read() as txn:
        asked = _subject(txn, subject)[1]
    for item in newest_first:
        body = item.body
        if not isinstance(asked.body, Approval):
            pass
        elif item.item_id == asked.body.tool_item_id:
            body = replace(body, state="running")
        elif isinstance(body, Approval) and (body.resolution.resolved_at or 0) > asked.observed_at:
            body = replace(body, resolution=PENDING, review=None)
        yield replace(item, body=body)


def replies(txn: Transaction, reviewer_id: str) -> list[str]:
    """What a reviewer has said since it was last asked."""
    journal = journal_of(txn, reviewer_id)
    bodies = (journal.whole(row).body for row in journal.rows_below(journal.sequence + 1))
    messages = (body for body in bodies if isinstance(body, Message))
    since_asked = takewhile(lambda body: body.role != "user", messages)
    return [body.text for body in since_asked if body.role == "assistant" and body.text][::-1]
