"""The state, events and inputs of turns."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value
from moorage.events.model.items import Turn
from moorage.events.model.observations import Limit
from moorage.events.model.operation import Once
from moorage.events.model.session import Flag
from moorage.events.model.spending import Cost
from moorage.events.model.usage import Usage


class Cancel(Once, frozen=True, tag="cancel"):
    turn_id: str
    subagents: bool = False


# promised: a start's reply named the turn. confirmed: the agent said that it runs.
# inferred: its items imply it. unnamed: the same, under an id that the host made up.
Certainty = Literal["promised", "confirmed", "inferred", "unnamed"]


class TurnStarted(Value, frozen=True, tag="turn.started"):
    item_id: str
    turn: Turn
    certainty: Certainty


class TurnConfirmed(Value, frozen=True, tag="turn.confirmed"):
    pass


class TurnIdentified(Value, frozen=True, tag="turn.identified"):
    """The turn's id or opening message became known; `item_ids` are those to relabel."""

    item_id: str
    turn: Turn
    item_ids: tuple[str, ...]


class InterruptRequested(Value, frozen=True, tag="turn.interrupt_requested"):
    enforced: bool


class SteeringRefused(Value, frozen=True, tag="turn.steering_refused"):
    pass


class FlagsChanged(Value, frozen=True, tag="turn.flags_changed"):
    flags: tuple[Flag, ...]


class RefreshSet(Value, frozen=True, tag="turn.refresh_set"):
    read_id: str | None


class TurnEnded(Value, frozen=True, tag="turn.ended"):
    """The text of `turn.final` is left empty here: readers join it from its items."""

    item_id: str
    turn: Turn
    limit: Limit | None = None


TurnEvent = (
    TurnStarted
    | TurnConfirmed
    | TurnIdentified
    | InterruptRequested
    | SteeringRefused
    | FlagsChanged
    | RefreshSet
    | TurnEnded
)


class OpenTurn(Value, frozen=True):
    item_id: str
    lifecycle: Turn
    certainty: Certainty
    steerable: bool = True
    interrupt: Literal["asked", "enforced"] | None = None
    usage: Usage | None = None
    cost: Cost | None = None
    streaming: tuple[str, ...] = ()
    answer: tuple[str, ...] = ()  # the trailing run of assistant messages
    early_items: tuple[str, ...] = ()  # written while the turn's id might still change
    unbroken_chars: int = 0  # of text since the last tool call

    @property
    def id(self) -> str:
        return self.lifecycle.turn_id


class Turns(Value, frozen=True):
    open: OpenTurn | None = None
    ended_ids: tuple[str, ...] = ()
    latest_item_id: str | None = None
    flags: tuple[Flag, ...] = ()
    refresh_id: str | None = None
    started: int = 0  # how many, in this log
    has_output: bool = False  # the agent has said or done something in this conversation
