"""What the host needs to know of one kind of agent."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from moorage.actors.codecs.needs import Needs
from moorage.actors.codecs.surroundings import Surroundings
from moorage.actors.codecs.transcripts.reader import Transcripts
from moorage.events.model.conversation import ProviderHandle
from moorage.events.model.effects import AgentEffect, Open
from moorage.events.model.observations import Observation
from moorage.events.model.settings import Sandbox, Settings


class Oversized(msgspec.Struct, frozen=True):
    """A line that was too long to keep."""

    size: int
    head: bytes


CodecInput = AgentEffect | bytes | Oversized


@dataclass(frozen=True)
class Step:
    link: bytes
    observations: list[Observation]
    frames: list[bytes]


@dataclass(frozen=True)
class Launch:
    command: tuple[str, ...]
    env: Mapping[str, str]
    stops_at_end_of_input: bool = True  # else a stop begins with SIGTERM
    notice: str | None = None  # for the journal
    cwd: str | None = None  # if not the session's


class Finding(msgspec.Struct, frozen=True):
    """One line of `moorage doctor`."""

    subject: str
    ok: bool
    detail: str
    fix: str | None = None
    optional: bool = False  # it falls short, in an agent that the user need not have


@dataclass(frozen=True)
class Codec:
    """`step` is pure: it takes the link's state as JSON, or None at first, and returns the next."""

    home_variable: str
    default_home: str  # relative to the user's home
    locate: Callable[[Mapping[str, str]], str]
    launch: Callable[[Launch, Open, str], Launch]  # from the bare program and the private folder
    examine: Callable[[str, Launch], Iterable[Finding]]
    owns: Callable[[ProviderHandle, str], bool]  # given the agent's name
    delta_name: Callable[[bytes], str | None]  # of a frame that is only counted, and can wait
    step: Callable[[bytes | None, Sequence[CodecInput], Surroundings], Step]
    nesting_markers: tuple[str, ...] = ()  # patterns of the variables that its commands get
    why_no_sandbox: Callable[[Mapping[str, str]], str | None] = lambda env: None
    needs: Callable[[Launch], Needs] | None = None  # if the host's sandbox can stand in for its own
    own_grants: Callable[[Path], Sandbox] = lambda home: Sandbox()  # in the user's settings for it
    applies_own_grants: bool = False  # whatever the host tells it, unless they are denied by name
    knows_ports: bool = True  # else an allowed host is open on every port
    placeholders: tuple[str, ...] = ()  # globs of what its sandbox puts in the session's directory
    unhonoured: Callable[[Settings], str | None] = lambda settings: None
    # Where setting `home_variable` is not enough.
    with_home: Callable[[Mapping[str, str], str], dict[str, str]] | None = None
    transcripts: Transcripts | None = None
    instruction_folders: Callable[[Path], Sequence[Path]] = lambda home: (home,)  # the user's own
    sandbox_needs_programs: bool = False  # so one machine may have it, and another not
    asks_for_all: bool = False  # with no sandbox, it can be made to ask before commands and edits
    has_modes: bool = False  # of which config.toml may name the one that asks
    forks_elsewhere: bool = False  # a copy of its conversation can work in another directory
    charges_by_chosen_name: bool = False  # else a chosen model may be an alias, or priced by it
    reviews: bool = True  # it can be held to what a reviewer may do
