"""The runners of archiving and deleting: finding a session's children, and removing its files."""

from __future__ import annotations

from typing import Any

from moorage.actors.errors import LaunchError
from moorage.actors.machine import workspaces
from moorage.actors.machine.checkpoints import store
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime.runners import Runner
from moorage.actors.runtime.shared import Runtime
from moorage.events.decider.children.types import ChildrenListed, ListChildren
from moorage.events.decider.cleanup.types import FilesRemoved, RemoveFiles
from moorage.events.model.settings import Settings
from moorage.storage import queries
from moorage.storage.log import Loaded


class ChildrenRunner(Runner[ListChildren]):
    def start(self, loaded: Loaded[Any], effect: ListChildren) -> None:
        with self.scene.runtime.store.read() as txn:
            found = [each.session for each in queries.children(txn, effect.parent)]
        wanted = (s for s in found if s.source == "guardian" or not effect.only_reviewers)
        self.scene.report(ChildrenListed(effect.id, tuple(each.session_id for each in wanted)))


class RemovalRunner(Runner[RemoveFiles]):
    def start(self, loaded: Loaded[Any], effect: RemoveFiles) -> None:
        self.in_background(lambda: _remove(self.scene.runtime, effect))


def _remove(runtime: Runtime, effect: RemoveFiles) -> FilesRemoved:
    files = effect.files
    with runtime.store.read() as txn:
        own = queries.own_files(txn, None, files.worktree, files.clone)
    try:
        machine = runtime.placer.machine(files.node) if files.node else runtime.site
        if any(own):
            machine.do(
                workspaces.remove, Settings(sandbox=files.sandbox), *own, discard=effect.discard
            )
        if files.shelf:
            machine.do(store.erase, files.shelf)
    except (HeldUpError, LaunchError, OSError) as error:
        return FilesRemoved(effect.id, str(error))
    return FilesRemoved(effect.id)
