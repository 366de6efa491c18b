"""The state, events and inputs of delivery."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.agent_commands import PickedCommand
from moorage.events.model.base import Value
from moorage.events.model.items import Block, Delegation, Origin
from moorage.events.model.operation import Once
from moorage.events.text.wording import WITHDRAWN


class Send(Once, frozen=True, tag="send"):
    blocks: tuple[Block, ...]
    queue: bool = False
    code_review: bool = False  # the agent's own, in place of the words in `blocks`
    delegation: Delegation | None = None
    model: str | None = None
    command: PickedCommand | None = None


class Withdraw(Once, frozen=True, tag="withdraw"):
    message_id: str


Lapse = Literal["cut_short", "turn_end"]


class MessageQueued(Value, frozen=True, tag="message.queued"):
    """One that `lapses` is dropped if the turn ends, or is cut short, before the agent has it."""

    message_id: str
    blocks: tuple[Block, ...]
    queue: bool
    fence: int
    fingerprint: str
    origin: Origin | None = None
    lapses: Lapse | None = None
    code_review: bool = False
    delegation: Delegation | None = None
    sent_by: str | None = None
    command: PickedCommand | None = None


class AttemptBegan(Value, frozen=True, tag="delivery.attempt_began"):
    attempt_id: str
    message_ids: tuple[str, ...]
    fence: int
    steer_turn_id: str | None = None
    with_context: bool = False


class AttemptTimedOut(Value, frozen=True, tag="delivery.attempt_timed_out"):
    pass


class AttemptEnded(Value, frozen=True, tag="delivery.attempt_ended"):
    busy: bool = False


class DeliveryResumed(Value, frozen=True, tag="delivery.resumed"):
    pass


class LookupBegan(Value, frozen=True, tag="delivery.lookup_began"):
    lookup_id: str
    message_ids: tuple[str, ...]


class LookupEnded(Value, frozen=True, tag="delivery.lookup_ended"):
    pass


Stage = Literal["waiting", "sent", "steered", "doubtful", "unconfirmed", "unsaved", "saved"]


class MessagesMoved(Value, frozen=True, tag="message.moved"):
    """`shown` is the submission's new state, where clients should see a change."""

    message_ids: tuple[str, ...]
    stage: Stage
    shown: Literal["pending", "unknown"] | None = None
    recovered: bool = False


class MessagesAccepted(Value, frozen=True, tag="message.accepted"):
    message_ids: tuple[str, ...]
    provider_item_id: str
    turn_id: str | None
    recovered: bool = False
    unsaved: bool = False


class MessagesRejected(Value, frozen=True, tag="message.rejected"):
    message_ids: tuple[str, ...]
    reason: str


DeliveryEvent = (
    MessageQueued
    | AttemptBegan
    | AttemptTimedOut
    | AttemptEnded
    | DeliveryResumed
    | LookupBegan
    | LookupEnded
    | MessagesMoved
    | MessagesAccepted
    | MessagesRejected
)


class Outgoing(Value, frozen=True):
    """A message that the agent has not been proved to hold. It travels under the id `lead`."""

    id: str
    blocks: tuple[Block, ...]
    queue: bool
    stage: Stage = "waiting"
    lead: str | None = None
    with_context: bool = False
    unknown: bool = False
    accepted: bool = False
    lapses: Lapse | None = None
    lapsed: bool = False
    code_review: bool = False
    tool: str | None = None  # with which another agent sent it
    command: PickedCommand | None = None

    @property
    def is_command(self) -> bool:
        return self.code_review or self.command is not None

    @property
    def goes_alone(self) -> bool:
        return self.is_command or self.tool is not None


class Attempt(Value, frozen=True):
    id: str
    message_ids: tuple[str, ...]
    steer_turn_id: str | None
    timed_out: bool = False


class Lookup(Value, frozen=True):
    id: str
    message_ids: tuple[str, ...]


class Delivery(Value, frozen=True):
    messages: tuple[Outgoing, ...] = ()
    attempt: Attempt | None = None
    lookup: Lookup | None = None
    context_delivered: bool = False
    busy_refusals: int = 0
    pauses: int = 0
    paused: bool = False
    in_turn: bool = False
    failure: str | None = None  # the first since a message last found the session idle


LAPSED = "What it was for is over."
NO_FAILURES = (LAPSED, WITHDRAWN)  # as reasons for which a message was not delivered


CONTINUATION_ID = "continuation"  # the start of the id of a goal's message
