"""An agent's conversation: its name, its forks, and what the agent offers."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Shape
from moorage.events.model.usage import Usage

OptionKey = Literal["model", "effort"]


class CodexHandle(Shape, frozen=True, tag_field="kind", tag="codex"):
    thread_id: str


class ClaudeHandle(Shape, frozen=True, tag_field="kind", tag="claude"):
    session_id: str
    leaf_uuid: str | None


class OpaqueHandle(Shape, frozen=True, tag_field="kind", tag="opaque"):
    agent: str
    value: str


ProviderHandle = CodexHandle | ClaudeHandle | OpaqueHandle


def conversation_id(handle: ProviderHandle) -> str:
    if isinstance(handle, OpaqueHandle):
        return handle.value
    return handle.thread_id if isinstance(handle, CodexHandle) else handle.session_id


class ForkPoint(Shape, frozen=True):
    """A conversation as it stood at the end of a turn. A fork's tokens count on from `reported`.

    With an empty `turn_id`, it is all of the conversation.
    """

    handle: ProviderHandle
    turn_id: str
    mark: str | None = None
    reported: Usage = Usage()


class Branch(Shape, frozen=True):
    """A new conversation, which starts as a copy of `source`, or else empty."""

    source: ForkPoint | None = None


class Capabilities(Shape, frozen=True, omit_defaults=False):
    """What a session's agent can do.

    `saves_late`: it accepts a message before it has saved it. `rebinds`: it takes new settings
    without a restart. `fork`: at any of its turns, only as a whole, or not at all.
    """

    steer: bool = True
    compact: bool = True
    images: bool = True
    questions: bool = True
    resume: bool = True
    saves_late: bool = False
    rebinds: bool = False
    fork: Literal["turn", "whole", "no"] = "turn"


class Effort(Shape, frozen=True):
    value: str
    label: str
    description: str | None = None


class Model(Shape, frozen=True):
    id: str
    label: str
    is_default: bool
    efforts: tuple[Effort, ...]
    default_effort: str | None = None


class Choice(Shape, frozen=True):
    model: str
    effort: str | None = None


class Options(Shape, frozen=True):
    models: tuple[Model, ...]
    current: Choice
