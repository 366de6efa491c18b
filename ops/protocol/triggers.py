"""Schedules and webhooks, which start tasks."""

from __future__ import annotations

import re
from typing import Annotated

import msgspec

from moorage.events.model.base import Environment, Name, Nothing, Shape
from moorage.events.model.triggers import DeliveryFilter, TriggerRun
from moorage.ops.protocol.base import Method
from moorage.ops.protocol.queue import NewTask

NAME_PATTERN = r"[a-z0-9][a-z0-9._-]{0,63}"
MAX_TEXT_BYTES = 64 * 1024
Moment = Annotated[int, msgspec.Meta(ge=0, le=10**13 - 1)]


class AddTriggerParams(Shape, frozen=True):
    """Each run is `task`, unattended. A repeat with the same `request_id` adds nothing."""

    request_id: Name
    name: str
    task: NewTask
    launch_env: Environment | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(NAME_PATTERN, self.name):
            raise ValueError(
                "a name is a small letter or a digit, then up to 63 of those or of `._-`, "
                "such as nightly-deps"
            )
        if len(self.task.text.encode(errors="replace")) > MAX_TEXT_BYTES:
            raise ValueError("the text of a schedule or a webhook may have 64 KiB")
        if self.task.after or self.task.branch or self.task.issue:
            raise ValueError("`after`, `branch` and `issue` are for a single task; leave them out")


class AddScheduleParams(AddTriggerParams, frozen=True):
    """It runs at each time of `cron`, or once `at` a moment. `tz` defaults to the host's zone."""

    cron: Name | None = None
    at: Moment | None = None
    tz: Name | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.cron is None) == (self.at is None):
            raise ValueError("give either `cron` or `at`")


class AddWebhookParams(AddTriggerParams, frozen=True):
    filter: DeliveryFilter = DeliveryFilter()


class Schedule(Shape, frozen=True, omit_defaults=False):
    """`upcoming` has up to three times, and `next` the first. `runs` has the newest first.

    `condition` is `active`, `paused`, `failing` or `done`.
    """

    name: str
    cron: str | None
    at: int | None
    tz: str
    next: int | None
    upcoming: tuple[int, ...]
    condition: str
    task: NewTask
    runs: tuple[TriggerRun, ...]
    added_by: str
    added_at: int


class Webhook(Shape, frozen=True, omit_defaults=False):
    """Only a running host knows its `url`. `condition` is `active`, `failing` or `void`."""

    name: str
    url: str | None
    filter: DeliveryFilter
    condition: str
    task: NewTask
    runs: tuple[TriggerRun, ...]
    added_by: str
    added_at: int


class AddedSchedule(Shape, frozen=True):
    """`unstored` names the variables of `launchEnv` that a restart of the host would lose."""

    schedule: Schedule
    warnings: tuple[str, ...] = ()
    unstored: tuple[str, ...] = ()


class AddedWebhook(Shape, frozen=True):
    """No other method gives the `secret`."""

    url: str
    secret: str
    webhook: Webhook
    warnings: tuple[str, ...] = ()
    unstored: tuple[str, ...] = ()


class ScheduleList(Shape, frozen=True):
    schedules: tuple[Schedule, ...]


class WebhookList(Shape, frozen=True):
    webhooks: tuple[Webhook, ...]


class TriggerParams(Shape, frozen=True):
    """A repeat with the same `request_id` does nothing, and has the same result."""

    request_id: Name
    name: Name


class PauseScheduleParams(TriggerParams, frozen=True):
    paused: bool


ADD_SCHEDULE = Method("schedules.add", AddScheduleParams, AddedSchedule)
SCHEDULES = Method("schedules.list", Nothing, ScheduleList)
PAUSE_SCHEDULE = Method("schedules.setPaused", PauseScheduleParams, Schedule)
RUN_SCHEDULE = Method("schedules.run", TriggerParams, TriggerRun)
REMOVE_SCHEDULE = Method("schedules.remove", TriggerParams, Nothing)
ADD_WEBHOOK = Method("webhooks.add", AddWebhookParams, AddedWebhook)
WEBHOOKS = Method("webhooks.list", Nothing, WebhookList)
REMOVE_WEBHOOK = Method("webhooks.remove", TriggerParams, Nothing)
