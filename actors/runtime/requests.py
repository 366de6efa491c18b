"""What can be asked of a session, through the supervisor."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from moorage.events.decider.guardian.types import FromParent
from moorage.events.decider.schema import Command, State
from moorage.events.model.refusals import Refusal
from moorage.events.model.session import Activity
from moorage.storage.ledger import Entered

Reply = Entered | Refusal | None


@dataclass(frozen=True)
class Do:
    command: Command | FromParent
    launch_env: Mapping[str, str] | None
    reply: Future[Reply]


@dataclass(frozen=True)
class AskActivity:
    reply: Future[Activity | Refusal]


@dataclass(frozen=True)
class Await:
    """Answered with the session's state, once that meets `condition`."""

    condition: Callable[[State], bool]
    reply: Future[State | Refusal]


@dataclass(frozen=True)
class Wake:
    """Answered once a living child has been attached, and its waiting output taken in."""

    reply: Future[Any]


@dataclass(frozen=True)
class GiveWay:
    """An idle agent is to be unloaded now, and not only when its time is up."""

    reply: Future[Any]


@dataclass(frozen=True)
class Shutdown:
    keep_agent: bool
    reply: Future[Any]


Request = Do | AskActivity | Await | Wake | GiveWay | Shutdown
Router = Callable[[str, Request], object]  # takes a session's key
