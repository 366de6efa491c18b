"""The state, events and effects of a session's pull request."""

from __future__ import annotations

from moorage.events.model.base import Value
from moorage.events.model.effects import Effect, Result


class PullOpened(Value, frozen=True, tag="pull.opened"):
    url: str


class OpenPull(Effect, frozen=True):
    pass


class PullFound(Result, frozen=True, tag="pull_found"):
    url: str


PullEvent = PullOpened
PullEffect = OpenPull
PullResult = PullFound


class Pull(Value, frozen=True):
    url: str | None = None
