"""What the host needs to know of one kind of agent."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from moorage.events.effects import AgentEffect
from moorage.events.observations import Observation
from moorage.events.redaction import Redactor


class Oversized(msgspec.Struct, frozen=True):
    """A line that was too long to keep."""

    size: int
    head: bytes


CodecInput = AgentEffect | bytes | Oversized


@dataclass(frozen=True)
class Surroundings:
    redactor: Redactor
    private_folder: str  # which a sandboxed agent must be denied


@dataclass(frozen=True)
class Step:
    link: bytes
    observations: list[Observation]
    frames: list[bytes]


class Finding(msgspec.Struct, frozen=True):
    """One line of `moorage doctor`."""

    subject: str
    ok: bool
    detail: str
    fix: str | None = None


@dataclass(frozen=True)
class Codec:
    """`step` is pure: it takes the link's state as JSON, or None at first, and returns the next."""

    home_variable: str
    default_home: str  # relative to the user's home
    arguments: tuple[str, ...]
    locate: Callable[[Mapping[str, str]], str]
    examine: Callable[[Sequence[str], Mapping[str, str]], Iterable[Finding]]
    delta_name: Callable[[bytes], str | None]  # of a frame that only adds to a text
    step: Callable[[bytes | None, Sequence[CodecInput], Surroundings], Step]
