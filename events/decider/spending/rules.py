"""Recording each charge once. It is stored with the place in the spool that it was read up to."""

from __future__ import annotations

from msgspec.structs import replace

from moorage.events.decider.fallback.types import AgentReplaced
from moorage.events.decider.lifecycle.types import OptionSet
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.spending import show
from moorage.events.decider.spending.types import ModelNamed, QuotaNoted, Spend, Spent
from moorage.events.model import observations as seen
from moorage.events.model.slice import Slice
from moorage.events.model.spending import cost_of


def observe(draft: Draft, observation: seen.SpendingObservation) -> None:
    match observation:
        case seen.Charged(charge) if charge.tokens.total or charge.usd:
            draft.emit(Spent(charge))
        case seen.Serving(model, priced_by_agent):
            if (named := ModelNamed(model, priced_by_agent)) != draft.state.spending.serving:
                draft.emit(named)
        case seen.QuotaRead(windows) if windows:
            draft.emit(QuotaNoted(windows))


def evolve(own: Spend, event: Event, at: int) -> Spend:
    match event:
        case Spent(charge):
            unpriced = charge.model if charge.usd is None else own.unpriced
            return replace(own, cost=own.cost + cost_of(charge), unpriced=unpriced)
        case ModelNamed():
            return replace(own, serving=event)
        case QuotaNoted(windows):
            return replace(own, is_out_of_quota=any(w.is_spent and w.resets_at for w in windows))
        case OptionSet("model", model) if own.serving and own.serving.model != model:
            return Spend(own.cost)
        case AgentReplaced():
            return Spend(own.cost)
    return own


SLICE = Slice[State](
    "spending",
    evolve,
    folds_frequent=(Spent,),
    inputs={seen.SpendingObservation: observe},
    show=show.SHOW,
)
