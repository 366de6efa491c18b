"""What a provider and its session tell each other."""

from __future__ import annotations

from dataclasses import dataclass

from moorage.actors.codecs.link import Progress
from moorage.events.model.effects import ProviderEffect


@dataclass(frozen=True)
class Report:
    """To the session. `settled` says that no output is known to wait, so timers may run."""

    fence: int
    progress: Progress
    has_output: bool
    connected: bool
    settled: bool
    detached: bool = False
    held_up: bool = False


@dataclass(frozen=True)
class Owed:
    effects: tuple[ProviderEffect, ...]


@dataclass(frozen=True)
class Taken:
    """The session is done with a report. With `stored`, its checkpoint is on disk."""

    report: Report
    stored: bool


class Detach:
    """Report what has been read, and leave the agent running."""
