"""The runner that finds a session its machine, and makes its clone or worktree there."""

from __future__ import annotations

from moorage.actors.errors import LaunchError
from moorage.actors.machine import workspaces
from moorage.actors.machine.site import HeldUpError
from moorage.actors.provider import delays
from moorage.actors.runtime.runners import Runner
from moorage.actors.runtime.shared import Runtime
from moorage.actors.session.prerequisites import with_their_work
from moorage.events.decider.agent_process.types import Observed
from moorage.events.decider.workspace.types import PrepareWorkspace
from moorage.events.model import observations as seen
from moorage.events.model.items import Status
from moorage.storage.log import Loaded

RETRY_S = 1


class WorkspaceRunner(Runner[PrepareWorkspace]):
    def start(self, loaded: Loaded, effect: PrepareWorkspace) -> None:
        self._try(effect.id)

    def _try(self, effect_id: str) -> None:
        """One try at a time, each with the effect as it is owed by then."""
        if effect := self.owed.get(effect_id):
            self.in_background(lambda: Observed(effect.fence, 0, self._observed(effect)))

    def _observed(self, effect: PrepareWorkspace) -> delays.Told:
        try:
            return _prepare(self.scene.runtime, effect)
        except LaunchError as error:
            return (seen.Gone(str(error), lasting=True),)
        except HeldUpError as held:
            self.scene.later(RETRY_S, lambda: self._try(effect.id))
            return delays.changed(effect.delay, held.delay, effect.identity.node)


def _prepare(runtime: Runtime, effect: PrepareWorkspace) -> delays.Told:
    identity = effect.identity
    if effect.stopping:
        if not identity.placement:  # a node's is swept
            runtime.site.do(workspaces.abandon, identity)
        return (delays.NOT_STARTED,)
    machine = runtime.admit(identity)
    if identity.unplaced:
        workplace = machine.do(workspaces.place, identity, machine.name)
        return (seen.Placed(with_their_work(runtime, machine, identity, workplace)),)
    notes = machine.do(workspaces.make_worktree, identity)
    noted = (seen.Noted(None, None, Status(each, "provider-warning", "warning")) for each in notes)
    return *noted, seen.WorktreeReady()
