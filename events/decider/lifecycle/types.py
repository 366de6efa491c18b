"""The state, events and inputs of a session's life."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value
from moorage.events.model.caps import CapsWanted
from moorage.events.model.checkpoints import Inheritance
from moorage.events.model.conversation import (
    Branch,
    Capabilities,
    Choice,
    ForkPoint,
    Model,
    OptionKey,
    Options,
    ProviderHandle,
)
from moorage.events.model.fallbacks import Fallback
from moorage.events.model.goal import SetGoal
from moorage.events.model.identity import Copy, HostDefaults, Identity
from moorage.events.model.items import Block, Delegation
from moorage.events.model.landing import LandingPlan
from moorage.events.model.operation import Once, SpentOperation
from moorage.events.model.places import AccountHome, Location
from moorage.events.model.stream import Outage
from moorage.events.model.tasks import Task


class Assignment(Value, frozen=True):
    """What a task is to do. With `is_quoted`, its text is another's word, and not the user's."""

    blocks: tuple[Block, ...]
    goal: SetGoal | None = None
    is_quoted: bool = False


class Create(Once, frozen=True, tag="create"):
    """`prompt` is another agent's, for the first turn. With a `task`, it waits in the queue."""

    identity: Identity
    resume_from: ProviderHandle | None = None
    defaults: HostDefaults = HostDefaults()
    title: str | None = None
    model: str | None = None
    effort: str | None = None
    prompt: tuple[Delegation, str] | None = None
    copy: Copy | None = None
    inherits: Inheritance | None = None
    land: LandingPlan | None = None
    task: Task | None = None
    work: Assignment | None = None
    caps: CapsWanted | None = None
    fallbacks: tuple[Fallback, ...] = ()
    output_schema: str | None = None


class Ensure(Once, frozen=True, tag="ensure"):
    provider: str
    agent: str
    location: Location
    account_home: AccountHome
    handle: ProviderHandle | None


class SetOption(Once, frozen=True, tag="set_option"):
    key: OptionKey
    value: str


class SetTitle(Value, frozen=True, tag="set_title"):
    client_id: str
    title: str


class Close(Value, frozen=True, tag="close"):
    """Only the logs of format 1 have another `then` than keep, or an `Unarchive`."""

    client_id: str
    then: Literal["keep", "archive", "delete"] = "keep"


class Unarchive(Value, frozen=True, tag="unarchive"):
    client_id: str


class HostStopping(Value, frozen=True, tag="host_stopping"):
    pass


class HostStarted(Value, frozen=True, tag="host_started"):
    """The session has a new actor. `after` says how the last one ended."""

    after: Outage = "stop"


Hold = Literal["closing", "closed", "shutdown"]


class SessionCreated(Value, frozen=True, tag="session.created"):
    identity: Identity


class TitleSet(Value, frozen=True, tag="session.title_set"):
    title: str | None


class OptionSet(Value, frozen=True, tag="session.option_set"):
    key: OptionKey
    value: str | None


class ArchivedSet(Value, frozen=True, tag="session.archived_set"):
    """`along_with` is the session further up that was named, if this one was not."""

    archived: bool
    along_with: str | None = None


class HoldSet(Value, frozen=True, tag="session.hold_set"):
    """While a session is held, no agent is started for it."""

    hold: Hold | None


class EpochChanged(Value, frozen=True, tag="session.epoch_changed"):
    epoch: str


class BranchChosen(Value, frozen=True, tag="session.branch_chosen"):
    """The next agent opens this in place of the session's conversation."""

    branch: Branch


class HostReturned(Value, frozen=True, tag="session.host_returned"):
    """A new actor found an agent on record."""

    after: Outage


class DeletionRequested(Value, frozen=True, tag="session.deletion_requested"):
    """With `discard`, its worktree or clone goes even if that holds unsaved work."""

    discard: bool = False


class SessionErased(Value, frozen=True, tag="session.erased"):
    """The tombstone. The store fills in the operations, so that none can be done again."""

    operations: tuple[SpentOperation, ...] = ()


LifecycleEvent = (
    SessionCreated
    | TitleSet
    | OptionSet
    | ArchivedSet
    | HoldSet
    | EpochChanged
    | BranchChosen
    | HostReturned
    | DeletionRequested
    | SessionErased
)


class Lifecycle(Value, frozen=True):
    identity: Identity | None = None
    handle: ProviderHandle | None = None
    adopting: ProviderHandle | None = None  # what a session that is being made is to resume
    branch: Branch | None = None
    point: ForkPoint | None = None  # where a fork of it would start
    mark: str | None = None
    cleared: tuple[str, ...] = ()  # the ids of its latest earlier conversations
    capabilities: Capabilities | None = None
    title: str | None = None
    preview: str = ""
    archived: bool = False
    archived_with: str | None = None
    hold: Hold | None = None
    deleting: bool = False
    discards: bool = False
    erased: bool = False
    created_at: int = 0
    updated_at: int = 0
    models: tuple[Model, ...] = ()
    default: Choice = Choice("")
    model: str | None = None
    effort: str | None = None
    had_to_wait: bool = False  # for its first agent

    @property
    def can(self) -> Capabilities:
        return self.capabilities or Capabilities()

    @property
    def options(self) -> Options:
        model = self.model or self.default.model
        inherited = self.default.effort if model == self.default.model else None
        return Options(self.models, Choice(model, self.effort or inherited))
