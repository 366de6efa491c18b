"""An action that waits for review. Only its agent's checkpoint has it whole and unredacted."""

from __future__ import annotations

from msgspec.structs import replace

from moorage.actors.codecs import link, proposals
from moorage.actors.codecs.proposals import Proposal
from moorage.events.decider.guardian import briefing
from moorage.events.model.effects import Deliver
from moorage.events.model.identity import Identity
from moorage.events.model.items import TextBlock
from moorage.events.model.reviews import Held
from moorage.storage import schema
from moorage.storage.store import Store
from moorage.storage.tables import Transaction, number


def proposal_of(txn: Transaction, session_id: str, held: Held) -> Proposal | None:
    row = txn.get(schema.SESSIONS, session_id.lower().encode())
    live = txn.get(schema.LIVE, number(row.stream)) if row else None
    return proposals.find(bytes(link.restore(bytes(live)).link), held) if live else None


def unredacted(store: Store, reviewer: Identity, deliver: Deliver) -> Deliver:
    """If the request has been settled meanwhile, no verdict on it counts anyway."""
    assert deliver.held is not None
    with store.read() as txn:
        proposal = proposal_of(txn, reviewer.parent_session_id or "", deliver.held)
    if proposal is None or proposal.whole is None:
        return deliver
    whole = TextBlock(briefing.request(proposal.whole))
    return replace(deliver, blocks=(*deliver.blocks[:-1], whole))
