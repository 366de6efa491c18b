"""What can be asked of a stream, through the supervisor."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from moorage.events.model import refusals
from moorage.events.model.base import Value
from moorage.events.model.operation import Once
from moorage.events.model.refusals import Refusal
from moorage.events.model.session import Activity
from moorage.storage.ledger import Entered

Reply = Entered | Refusal | None


@dataclass(frozen=True)
class Do:
    command: Value
    launch_env: Mapping[str, str] | None
    reply: Future[Reply]


@dataclass(frozen=True)
class Finish:
    """Like `Do`, but answered only with the operation's result: a refusal, or its value as JSON."""

    command: Once
    reply: Future[object]


@dataclass(frozen=True)
class AskActivity:
    reply: Future[Activity | Refusal]


@dataclass(frozen=True)
class Await:
    """Answered with the stream's state, once that meets `condition`."""

    condition: Callable[[Any], bool]
    reply: Future[Any]


@dataclass(frozen=True)
class Wake:
    """Answered once a living agent has been attached, and its waiting output taken in."""

    reply: Future[Any]


@dataclass(frozen=True)
class GiveWay:
    """An idle agent is to be unloaded now, and not only when its time is up."""

    reply: Future[Any]


@dataclass(frozen=True)
class Shutdown:
    keep_agent: bool
    reply: Future[Any]


Request = Do | Finish | AskActivity | Await | Wake | GiveWay | Shutdown
Router = Callable[[str, Request], object]  # takes a stream's address


def is_passing(reply: object) -> bool:
    """Whether the same request should simply be made again."""
    return isinstance(reply, Refusal) and reply.code in (refusals.RECONCILING, refusals.UNAVAILABLE)
