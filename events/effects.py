"""What a session still owes the outside world.

An effect's id is the same for as long as it is owed, and never comes back once it is not.
"""

from __future__ import annotations

from typing import Literal

import msgspec

from moorage.events.shapes import Block, ProviderHandle, Settings


class _Effect(msgspec.Struct, frozen=True):
    id: str


class Open(_Effect, frozen=True):
    """Resume `handle`, or start a conversation. On a link that has one, the new one replaces it."""

    session_id: str
    cwd: str
    settings: Settings
    handle: ProviderHandle | None


class Stop(_Effect, frozen=True):
    pass


class Deliver(_Effect, frozen=True):
    """Start a turn with this input, or add it to the turn `steer_turn_id`."""

    message_id: str
    blocks: tuple[Block, ...]
    steer_turn_id: str | None
    launch_context: str | None
    model: str | None
    effort: str | None


class LookUp(_Effect, frozen=True):
    message_ids: tuple[str, ...]


class Answer(_Effect, frozen=True):
    """`option_id` is None for a question that nobody is there to answer."""

    request: str
    option_id: str | None


class Interrupt(_Effect, frozen=True):
    turn_id: str


class ReadStatus(_Effect, frozen=True):
    """`about` names the turn that an idle answer may end, so that a late answer ends no other."""

    about: str | None


class Compact(_Effect, frozen=True):
    pass


TimerKind = Literal["launch", "request", "cancel", "compact", "retry", "unload"]


class Timer(_Effect, frozen=True):
    """Fires after `factor` times the configured delay for its kind.

    With `since_ms` the time before a restart counts. Deadlines on the agent have none.
    """

    kind: TimerKind
    factor: int = 1
    since_ms: int | None = None


AgentEffect = Open | Deliver | LookUp | Answer | Interrupt | ReadStatus | Compact
ProviderEffect = AgentEffect | Stop
Effect = ProviderEffect | Timer
