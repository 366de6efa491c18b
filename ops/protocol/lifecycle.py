"""Making, naming, closing and deleting a session."""

from __future__ import annotations

import re
from typing import Annotated, Literal

import msgspec

from moorage.events.model.answers import SchemaText
from moorage.events.model.base import Environment, Name, Nothing, Shape
from moorage.events.model.conversation import ProviderHandle
from moorage.events.model.places import AccountHome, Location, Placement
from moorage.events.model.projects import ShellCommand
from moorage.events.model.results import Archived, Attached
from moorage.events.model.settings import Settings
from moorage.ops.protocol.base import (
    MutationParams,
    MutationResult,
    SessionId,
    SessionParams,
    Worktree,
    session_method,
)

Revision = Annotated[str, msgspec.Meta(min_length=1, max_length=256, pattern=r"^[^\x00]*$")]


class ResumeFrom(Shape, frozen=True):
    provider_handle: ProviderHandle


class Repository(Shape, frozen=True):
    url: Annotated[str, msgspec.Meta(min_length=1, max_length=2048)]
    ref: Annotated[str, msgspec.Meta(min_length=1, max_length=256)] | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(?:/|[\w\[][^/]*:)[^\x00-\x1f\x7f]+", self.url):
            raise ValueError("a repository is named by a URL or an absolute path")
        if re.match(r"(?i)https?://[^/]*@|\w+://[^/]*:[^/]*@", self.url):
            raise ValueError("a repository's URL must hold no login; git's own is used")
        if self.ref and not re.fullmatch(r"\w[^\x00-\x20\x7f:*?\[\\]*", self.ref):
            raise ValueError("a ref is a branch, a tag or a commit")


class CreateParams(MutationParams, frozen=True):
    """Names the workspace with `worktree`, with `repository`, or with the params of `ensure`."""

    agent: Name
    worktree: Worktree | None = None
    resume_from: ResumeFrom | None = None
    settings: Settings = Settings()
    location: Location | None = None
    provider: Name | None = None
    account_home: AccountHome | None = None
    runtime_kind: Literal["native"] | None = None
    provider_handle: ProviderHandle | None = None
    idempotency_key: Name | None = None
    launch_env: Environment | None = None
    new_worktree: bool = False
    repository: Repository | None = None
    placement: Placement | None = None
    base: Revision | None = None
    branch: Revision | None = None
    setup: ShellCommand | None = None
    output_schema: SchemaText | None = None

    def __post_init__(self) -> None:
        attaching = (self.location, self.provider, self.account_home, self.runtime_kind)
        is_named = self.worktree or self.repository
        if any((*attaching, self.provider_handle)) if is_named else not all(attaching):
            raise ValueError("give `worktree` or `repository`, or else the params of `ensure`")
        if self.repository and (self.worktree or self.resume_from):
            raise ValueError("`repository` is for a new conversation, in place of `worktree`")
        if self.placement and (self.resume_from or not is_named):
            raise ValueError("`placement` is for a new conversation")
        if self.new_worktree and (self.resume_from or not self.worktree):
            raise ValueError("`newWorktree` is for a new conversation, in a `worktree`")
        if (self.base or self.branch) and not self.new_worktree:
            raise ValueError("`base` and `branch` need `newWorktree`")
        if self.setup and (self.resume_from or not is_named):
            raise ValueError("`setup` is for a new conversation")


class EnsureParams(MutationParams, frozen=True):
    location: Location
    provider: Name
    agent: Name
    account_home: AccountHome
    runtime_kind: Literal["native"]
    provider_handle: ProviderHandle | None


class ForkParams(MutationParams, frozen=True):
    """The envelope names the new session."""

    source_session_id: SessionId
    launch_env: Environment | None = None
    new_worktree: bool = False


class DeleteParams(SessionParams, frozen=True):
    discard_changes: bool = False


class SetTitleParams(SessionParams, frozen=True):
    title: Annotated[str, msgspec.Meta(max_length=500)]


CREATE = session_method("create", CreateParams, MutationResult[Attached])
ENSURE = session_method("ensure", EnsureParams, MutationResult[Attached])
FORK = session_method("fork", ForkParams, MutationResult[Attached])
SET_TITLE = session_method("setTitle", SetTitleParams, Nothing)
CLOSE = session_method("close", SessionParams, Nothing)
ARCHIVE = session_method("archive", SessionParams, Archived)
UNARCHIVE = session_method("unarchive", SessionParams, Archived)
DELETE = session_method("delete", DeleteParams, Nothing)
