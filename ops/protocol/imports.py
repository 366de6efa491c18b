"""Bringing in an agent's own conversations, and handing them back."""

from __future__ import annotations

from typing import Annotated

import msgspec

from moorage.events.model.base import AbsolutePath, Environment, Name, Nothing, Shape
from moorage.events.model.conversation import ProviderHandle
from moorage.events.model.results import ImportReport
from moorage.events.model.settings import Settings
from moorage.ops.protocol.base import (
    Method,
    MutationParams,
    MutationResult,
    SessionParams,
    Worktree,
    session_method,
)


class ImportParams(MutationParams, frozen=True):
    """With no `path`, the conversation is read from the agent's home."""

    agent: Name
    provider_handle: ProviderHandle
    worktree: Worktree
    path: AbsolutePath | None = None
    settings: Settings = Settings()
    launch_env: Environment | None = None


class InspectParams(Shape, frozen=True):
    path: AbsolutePath
    agent: Name | None = None


class TranscriptsParams(Shape, frozen=True):
    agent: Name | None = None
    conversation_id: Name | None = None
    limit: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 40
    launch_env: Environment | None = None


class Transcript(Shape, frozen=True):
    """An agent's own conversation. `session_id` holds it if it is `imported`, and else would."""

    agent: str
    provider_handle: ProviderHandle
    path: str | None
    cwd: str | None
    cwd_exists: bool
    title: str
    updated_at: int
    session_id: str
    imported: bool


class Transcripts(Shape, frozen=True):
    transcripts: tuple[Transcript, ...]
    total: int


class ImportProgress(Shape, frozen=True):
    """`share` runs from 0 to 1, and is None unless a transcript is being read."""

    share: float | None


class HandedOff(Shape, frozen=True):
    """How to resume the conversation in the agent's own terminal program."""

    command: tuple[str, ...]
    cwd: str
    env: dict[str, str]


IMPORT = session_method("import", ImportParams, MutationResult[ImportReport])
IMPORT_PROGRESS = session_method("importProgress", SessionParams, ImportProgress)
HAND_OFF = session_method("handOff", SessionParams, HandedOff)
PICK_UP = session_method("pickUp", SessionParams, Nothing)
TRANSCRIPTS = Method("transcripts.list", TranscriptsParams, Transcripts)
INSPECT = Method("transcripts.inspect", InspectParams, Transcript)
