"""What a real host has recorded of its agents' spending."""

from moorage.events.decider.spending.types import Spent
from moorage.ops.replay.log_source import Stored
from moorage.storage import queries
from moorage.storage.frames import FrameFiles
from moorage.storage.store import Store


def recorded(host, kind):
    """Those events of all its sessions, reviewers included."""
    with Store(host.data / "log", readonly=True) as store:
        with store.read() as txn:
            sessions = [each.session_id for _, each in queries.newest_first(txn)]
        logs = (Stored(store, each, FrameFiles(host.root / "none")) for each in reversed(sessions))
        commits = (commit for log in logs for commit in log.commits())
        return [event for commit in commits for event in commit.events if type(event) is kind]


def charges(host):
    return [each.charge for each in recorded(host, Spent)]
