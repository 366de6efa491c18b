"""The host's cleanup, with its real rules and store, in one thread."""

from moorage.actors.runtime.steps import Steps
from moorage.events.decider.cleanup.types import CLEANUP_ADDRESS, Files, FilesRemoved, Remove
from moorage.events.decider.kinds import CLEANUP
from moorage.events.model.operation import hosts_operation
from moorage.events.model.places import Worktree
from moorage.events.model.settings import Sandbox
from moorage.storage import log
from tests.support.rig import START_MS

WORKTREE = Worktree("/trees/repo-1", "moorage/1", "/repo/.git", "0" * 40)


class Cleanup:
    def __init__(self, store, capacity=100):
        def commit(change):
            return store.write(lambda txn: log.append(txn, change, capacity))

        self.now = START_MS
        self.steps = Steps(store, CLEANUP_ADDRESS, capacity, commit, lambda _: None)

    @property
    def state(self):
        return self.steps.loaded.state

    def remove(self, session_id="gone", discard=True):
        operation = hosts_operation("host", START_MS, session_id)
        files = Files("node-a", Sandbox(), WORKTREE, None)
        return self.steps.command(Remove(operation, session_id, files, discard), self.now)

    def answer(self, trouble=None):
        (owed,) = CLEANUP.pending(self.state)
        self.steps.apply(FilesRemoved(owed.id, trouble), self.now)
