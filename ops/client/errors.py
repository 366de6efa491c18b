"""The two ways in which a call fails."""

from __future__ import annotations

from moorage.events.model.refusals import Refusal
from moorage.ops.errors import MoorageError


class RefusedError(MoorageError):
    """The host declined, and nothing was done. `code` is the protocol's name for the reason."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.message)
        self.refusal = refusal
        self.code = refusal.code


class UnreachableError(MoorageError):
    """No host answered. If a mutation had been sent, it may or may not have been done."""
