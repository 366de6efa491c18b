"""Triggers, which are schedules and webhooks: what starts a task, and what came of each time."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

from moorage.events.model.base import Name, Shape

TriggerKind = Literal["schedule", "webhook"]
RunOutcome = Literal["started", "skipped", "missed", "failed"]
AnyOf = Annotated[tuple[Name, ...], msgspec.Meta(max_length=32)]


class TaskTrigger(Shape, frozen=True):
    """Where a task came from. `cause` names the slot or the delivery, in words."""

    kind: TriggerKind
    name: str
    cause: str


class Timing(Shape, frozen=True):
    """Either each time of `cron` on the clocks of the zone `tz`, or once `at` a moment."""

    tz: str
    cron: str | None = None
    at: int | None = None


class DeliveryFilter(Shape, frozen=True):
    """A delivery must have one value of each list that is not empty. Case does not count."""

    events: AnyOf = ()
    actions: AnyOf = ()
    labels: AnyOf = ()
    senders: AnyOf = ()


class TriggerRun(Shape, frozen=True):
    """`at` is its slot, or else when it was asked for. Only one that started has no `reason`."""

    at: int
    outcome: RunOutcome
    session_id: str | None = None
    reason: str | None = None
