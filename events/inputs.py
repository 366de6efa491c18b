"""Everything that can move a session: commands, its agent's reports, and timers."""

from __future__ import annotations

from typing import Literal

import msgspec

from moorage.events.observations import Observation
from moorage.events.shapes import (
    AccountHome,
    Block,
    ContextCommand,
    ImportReport,
    Location,
    OptionKey,
    PastItem,
    ProviderHandle,
    Resolution,
    Settings,
    Source,
    Usage,
)

# Of the host, in order or not, or of the one session in it.
Outage = Literal["stop", "crash", "fault"]


class _Input(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class IdempotencyKey(_Input, frozen=True):
    """Digests of a client's key (with its scope) and of the content that the key stands for."""

    key: str
    content: str


class Operation(_Input, frozen=True):
    id: str
    client_id: str
    fingerprint: str
    expected_fence: int | None
    key: IdempotencyKey | None = None


class Identity(_Input, frozen=True):
    """What is fixed when a session is created."""

    session_id: str
    epoch: str
    agent: str
    provider: str
    cwd: str
    location: Location
    account_home: AccountHome
    settings: Settings
    source: Source = "client"
    parent_session_id: str | None = None


class Create(_Input, frozen=True, tag="create"):
    operation: Operation
    identity: Identity
    resume_from: ProviderHandle | None = None


class ImportFile(_Input, frozen=True, tag="import_file"):
    """Makes the session, as `identity`, unless it exists. It starts no child."""

    operation: Operation
    identity: Identity
    handle: ProviderHandle
    path: str | None


class Ensure(_Input, frozen=True, tag="ensure"):
    operation: Operation
    provider: str
    agent: str
    location: Location
    account_home: AccountHome
    handle: ProviderHandle | None


class Send(_Input, frozen=True, tag="send"):
    operation: Operation
    blocks: tuple[Block, ...]
    queue: bool = False


class Respond(_Input, frozen=True, tag="respond"):
    """`settled` is the journal's word on a prompt that is no longer open."""

    operation: Operation
    kind: Literal["approval", "question"]
    item_id: str
    expected_revision: int
    option_id: str
    reason: str | None = None
    settled: Resolution | None = None


class Cancel(_Input, frozen=True, tag="cancel"):
    operation: Operation
    turn_id: str


class SetOption(_Input, frozen=True, tag="set_option"):
    operation: Operation
    key: OptionKey
    value: str


class ResetContext(_Input, frozen=True, tag="reset_context"):
    operation: Operation
    command: ContextCommand


class SetTitle(_Input, frozen=True, tag="set_title"):
    client_id: str
    title: str


class Close(_Input, frozen=True, tag="close"):
    client_id: str
    then: Literal["keep", "archive", "delete"] = "keep"


class Unarchive(_Input, frozen=True, tag="unarchive"):
    client_id: str


class HandOff(_Input, frozen=True, tag="hand_off"):
    client_id: str


class PickUp(_Input, frozen=True, tag="pick_up"):
    """Reads what was said since a handoff."""

    client_id: str


class TranscriptRead(_Input, frozen=True, tag="transcript_read"):
    """`added` of the entries are new. `share` is how much of the file has been read."""

    import_id: str
    entries: tuple[PastItem, ...]
    added: int
    share: float


class TranscriptEnded(_Input, frozen=True, tag="transcript_ended"):
    """`usage` is the agent's own running total at the transcript's end."""

    import_id: str
    report: ImportReport = ImportReport()
    error: str | None = None
    title: str | None = None
    usage: Usage | None = None


class HostStopping(_Input, frozen=True, tag="host_stopping"):
    pass


class HostStarted(_Input, frozen=True, tag="host_started"):
    """The session has a new actor. `after` says how the last one ended."""

    after: Outage = "stop"


class Restored(_Input, frozen=True, tag="restored"):
    """The store was put back from a backup, so whatever happened since is unknown."""

    epoch: str


class Observed(_Input, frozen=True, tag="observed"):
    """What the child of `fence` produced, up to `offset` in its keeper's spool."""

    fence: int
    offset: int
    observations: tuple[Observation, ...]


class TimerFired(_Input, frozen=True, tag="timer_fired"):
    timer_id: str


Mutation = Create | ImportFile | Ensure | Send | Respond | Cancel | SetOption | ResetContext
Command = Mutation | SetTitle | Close | Unarchive | HandOff | PickUp
FromTranscript = TranscriptRead | TranscriptEnded
NotObserved = Command | FromTranscript | HostStopping | HostStarted | Restored | TimerFired
Input = NotObserved | Observed
