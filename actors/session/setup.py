"""The runner that finds what a workspace's set-up is, and whether a person has trusted it."""

from __future__ import annotations

from moorage.actors.errors import LaunchError
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime import trust
from moorage.actors.runtime.runners import Runner
from moorage.events.decider.setup.types import ProjectRead, ReadProject
from moorage.events.model.projects import Commands, Project
from moorage.storage.log import Loaded

RETRY_S, WATCH_S = 1, 0.5


class ProjectRunner(Runner[ReadProject]):
    def start(self, loaded: Loaded, effect: ReadProject) -> None:
        if effect.watch:
            self._watch(effect.id, None)
        else:
            self._try(effect.id)

    def _watch(self, effect_id: str, before: Commands | None) -> None:
        """`moorage trust` only writes a file, and so does an answer in another session."""
        if (effect := self.owed.get(effect_id)) and effect.watch:
            now = trust.accepted(self.scene.runtime.site.private_folder, effect.watch)
            if now != before:
                self._try(effect_id)
            self.scene.later(WATCH_S, lambda: self._watch(effect_id, now))

    def _try(self, effect_id: str) -> None:
        if effect := self.owed.get(effect_id):
            self.in_background(lambda: self._read(effect))

    def _read(self, effect: ReadProject) -> ProjectRead | None:
        runtime = self.scene.runtime
        try:
            project = self._project(effect)
        except LaunchError as error:
            return ProjectRead(effect.id, None, str(error))
        except HeldUpError:
            self.scene.later(RETRY_S, lambda: self._try(effect.id))
            return None
        return ProjectRead(effect.id, project, None, runtime.settings().setup_timeout_seconds)

    def _project(self, effect: ReadProject) -> Project:
        runtime, identity = self.scene.runtime, effect.identity
        if identity.setup and (command := identity.setup.command):
            return Project(identity.cwd, Commands(command), trusted=True)
        if effect.accept:
            trust.accept(runtime.site.private_folder, effect.accept.name, effect.accept.commands)
        return trust.project_of(runtime, identity)
