"""The runners that free an archived session's files. Their work blocks."""

from __future__ import annotations

from typing import get_args

from moorage.actors.errors import LaunchError
from moorage.actors.machine import workspaces
from moorage.actors.machine.checkpoints import store
from moorage.actors.machine.checkpoints.diffs import Form
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime import trust
from moorage.actors.runtime.runners import Runner
from moorage.actors.runtime.shared import Runtime
from moorage.actors.session import changes
from moorage.events.decider.retention.types import FilesGone, FreeFiles, Surveyed, SurveyFiles
from moorage.events.model.identity import Identity
from moorage.events.model.places import Worktree
from moorage.storage import final_diffs, log, queries, sizes
from moorage.storage.log import Loaded

TROUBLES = (HeldUpError, LaunchError, OSError)


def _own_worktree(runtime: Runtime, identity: Identity) -> Worktree | None:
    """Of several sessions in one, the last to be freed takes it along."""
    with runtime.store.read() as txn:
        own, _ = queries.own_files(txn, identity.session_id, identity.worktree, None)
    return None if identity.is_reviewer else own


def survey(runtime: Runtime, identity: Identity, effect_id: str = "") -> Surveyed:
    """With no `effect_id` it only looks."""
    size, teardown = sizes.taken(runtime.folder.frames / identity.session_id.lower())[0], None
    try:
        machine = runtime.machine(identity)
        if (tree := _own_worktree(runtime, identity)) and (
            held := machine.do(workspaces.size, tree)
        ):
            if lost := machine.do(workspaces.unsaved, identity.settings, tree, None):
                return Surveyed(effect_id, f"{lost}, or use `moorage delete --force`.")
            size, teardown = size + held, trust.trusted_commands(runtime, identity).teardown
        if effect_id and not (identity.is_reviewer or identity.unplaced):
            _save_diff(runtime, identity)
    except TROUBLES as error:
        return Surveyed(effect_id, str(error))
    return Surveyed(effect_id, None, size, teardown)


def _save_diff(runtime: Runtime, identity: Identity) -> None:
    if runtime.machine(identity).do(workspaces.is_there, identity):
        own = identity.session_id
        forms = {form: changes.difference(runtime, own, None, form) for form in get_args(Form)}
        final_diffs.save(runtime.folder, own, forms)


def _free(runtime: Runtime, effect: FreeFiles) -> FilesGone:
    identity = effect.identity
    with runtime.store.read() as txn:
        shelf = log.load(txn, identity.session_id.lower()).state.shelf
    try:
        machine = runtime.machine(identity)
        if tree := _own_worktree(runtime, identity):
            machine.do(workspaces.remove, identity.settings, tree, None, discard=False)
            if machine.do(workspaces.size, tree):
                return FilesGone(effect.id, f"{tree.path} is locked, or has changes again.")
        if shelf:
            machine.do(store.erase, shelf)
    except TROUBLES as error:
        return FilesGone(effect.id, str(error))
    runtime.frames(identity.session_id).remove()
    return FilesGone(effect.id)


class RetentionRunner(Runner[SurveyFiles | FreeFiles]):
    def start(self, loaded: Loaded, effect: SurveyFiles | FreeFiles) -> None:
        runtime = self.scene.runtime
        if isinstance(effect, FreeFiles):
            self.in_background(lambda: _free(runtime, effect))
        else:
            self.in_background(lambda: survey(runtime, effect.identity, effect.id))
