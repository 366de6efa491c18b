"""The state, events and inputs of imports and handoffs."""

from __future__ import annotations

from moorage.events.model.base import Value
from moorage.events.model.conversation import ProviderHandle
from moorage.events.model.effects import Effect
from moorage.events.model.identity import Copy, Identity
from moorage.events.model.items import PastItem
from moorage.events.model.operation import Once
from moorage.events.model.results import ImportReport
from moorage.events.model.usage import Usage


class ImportFile(Once, frozen=True, tag="import_file"):
    """Makes the session, as `identity`, unless it exists. It starts no agent."""

    identity: Identity
    handle: ProviderHandle
    path: str | None


class HandOff(Value, frozen=True, tag="hand_off"):
    client_id: str


class PickUp(Value, frozen=True, tag="pick_up"):
    """Reads what was said since a handoff."""

    client_id: str


class TranscriptRead(Value, frozen=True, tag="transcript_read"):
    """`added` of the entries are new. `share` is how much of the file has been read."""

    import_id: str
    entries: tuple[PastItem, ...]
    added: int
    share: float


class TranscriptEnded(Value, frozen=True, tag="transcript_ended"):
    """`usage` is the agent's own running total at the transcript's end."""

    import_id: str
    report: ImportReport = ImportReport()
    error: str | None = None
    title: str | None = None
    usage: Usage | None = None


FromTranscript = TranscriptRead | TranscriptEnded


class ImportQueued(Value, frozen=True, tag="past.import_queued"):
    import_id: str
    handle: ProviderHandle
    path: str | None = None
    operation_id: str | None = None
    copy: Copy | None = None


class PastImported(Value, frozen=True, tag="past.imported"):
    entries: tuple[PastItem, ...]
    added: int
    share: float = 1


class ImportEnded(Value, frozen=True, tag="past.import_ended"):
    """With `adopted`, a new session now stands for the conversation, with no agent yet."""

    report: ImportReport
    error: str | None = None
    usage: Usage | None = None
    adopted: bool = False


class HandedOff(Value, frozen=True, tag="past.handed_off"):
    pass


ImportEvent = ImportQueued | PastImported | ImportEnded | HandedOff


class Import(Value, frozen=True):
    id: str
    handle: ProviderHandle
    path: str | None
    operation_id: str | None
    added: int = 0
    share: float = 0
    copy: Copy | None = None


class Imports(Value, frozen=True):
    reading: Import | None = None
    handed_off: bool = False
    is_fork: bool = False


class ReadTranscript(Effect, frozen=True):
    """Import the file at `path`, or else what the agent's home holds of `handle`."""

    handle: ProviderHandle
    path: str | None
    copy: Copy | None = None  # in place of both
