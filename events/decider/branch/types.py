"""The events and effects of handing out a worktree's branch."""

from __future__ import annotations

from moorage.events.model.base import Value
from moorage.events.model.effects import Effect, Result
from moorage.events.model.identity import Identity


class HandOutBranch(Effect, frozen=True):
    identity: Identity


class BranchFetched(Result, frozen=True, tag="branch_fetched"):
    trouble: str | None = None


class BranchDue(Value, frozen=True, tag="branch.due"):
    id: str


class BranchHandedOut(Value, frozen=True, tag="branch.handed_out"):
    trouble: str | None = None


BranchEvent = BranchDue | BranchHandedOut
