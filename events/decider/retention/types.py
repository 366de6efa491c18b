"""The state, events, inputs and effects of freeing a session's files."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value
from moorage.events.model.effects import Effect, Result
from moorage.events.model.identity import Identity
from moorage.events.model.operation import Once

Step = Literal["survey", "teardown", "removal"]


class Free(Once, frozen=True, tag="free"):
    age_ms: int


class SurveyFiles(Effect, frozen=True):
    """Sees that nothing would be lost, and saves the final diff."""

    identity: Identity


class Surveyed(Result, frozen=True, tag="surveyed"):
    kept: str | None = None
    size: int = 0
    teardown: str | None = None


class FreeFiles(Effect, frozen=True):
    identity: Identity


class FilesGone(Result, frozen=True, tag="files_gone"):
    kept: str | None = None


class FreeingStepped(Value, frozen=True, tag="retention.stepped"):
    step: Step
    operation_id: str
    size: int = 0
    teardown: str | None = None


class FreeingEnded(Value, frozen=True, tag="retention.ended"):
    kept: str | None = None


RetentionEvent = FreeingStepped | FreeingEnded


class Retention(Value, frozen=True):
    """It `is_freed` from when its files may be gone until its next agent starts."""

    archived_at: int | None = None
    freeing: FreeingStepped | None = None
    stepped_at: int = 0
    is_freed: bool = False
    is_done: bool = False
    landed_at: int | None = None  # unless it has had more to do since

    @property
    def unused_since(self) -> int | None:
        return min(filter(None, (self.archived_at, self.landed_at)), default=None)

    def is_due(self, now_ms: int, age_ms: int) -> bool:
        is_old = self.unused_since is not None and now_ms - self.unused_since >= age_ms
        return is_old and not self.is_done
