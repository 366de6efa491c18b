"""The runner that fetches a worktree's branch into the user's repository."""

from __future__ import annotations

from moorage.actors.errors import LaunchError
from moorage.actors.machine import workspaces
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime.runners import Runner
from moorage.events.decider.branch.types import BranchFetched, HandOutBranch
from moorage.storage.log import Loaded


class BranchRunner(Runner[HandOutBranch]):
    def start(self, loaded: Loaded, effect: HandOutBranch) -> None:
        self.in_background(lambda: self._fetch(effect))

    def _fetch(self, effect: HandOutBranch) -> BranchFetched:
        try:
            self.scene.runtime.machine(effect.identity).do(workspaces.hand_out, effect.identity)
        except (HeldUpError, LaunchError) as error:
            return BranchFetched(effect.id, str(error))
        return BranchFetched(effect.id)
