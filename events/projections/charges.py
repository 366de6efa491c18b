"""What a commit adds to the book of spending."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.context.types import UsageCounted
from moorage.events.decider.schema import Commit, State
from moorage.events.decider.spending.types import Spent
from moorage.events.model.identity import Identity
from moorage.events.model.spending import Charge, Spending, Tokens

FIRST_RULES_WITH_CHARGES = 3


def project_of(own: Identity) -> str:
    if own.clone:
        return own.clone.url
    if tree := own.worktree:
        return tree.source or tree.repository
    return own.checkout.top if own.checkout else own.cwd


def lines(commit: Commit, state: State) -> Iterator[Spending]:
    is_earlier = commit.rules < FIRST_RULES_WITH_CHARGES
    for event in commit.events:
        if isinstance(event, Spent):
            yield _line(state.identity, event.charge)
        elif is_earlier and isinstance(event, UsageCounted) and (used := event.added).total_tokens:
            cached = min(used.cached_input_tokens, used.input_tokens)
            tokens = Tokens(used.input_tokens - cached, cached, 0, used.output_tokens)
            charge = Charge(state.lifecycle.options.current.model, tokens)
            yield _line(state.identity, charge, is_earlier=True)


def _line(own: Identity, charge: Charge, *, is_earlier: bool = False) -> Spending:
    return Spending(own.session_id, own.slot, own.agent, project_of(own), charge, None, is_earlier)
