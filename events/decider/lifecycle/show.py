"""How a session's life is shown."""

from __future__ import annotations

from moorage.events.decider.lifecycle.types import (
    ArchivedSet,
    BranchChosen,
    DeletionRequested,
    EpochChanged,
    HoldSet,
    HostReturned,
    LifecycleEvent,
    OptionSet,
    SessionCreated,
    TitleSet,
)
from moorage.events.decider.schema import Commit
from moorage.events.model.show import Cause, Show, Story, Told, latest

_OUTAGES = {
    "stop": "is back after a restart",
    "crash": "is back after a crash",
    "fault": "restarts the session after a fault in it",
}


def words(event: LifecycleEvent, story: Story) -> Told:
    match event:
        case SessionCreated(identity):
            settings = identity.settings
            how = f"{settings.sandbox.mode}, approvals {settings.approval_policy}"
            how += "".join(f", with {each}" for each in settings.sandbox.grants)
            how += ", by the Guardian" if settings.approvals_reviewer == "auto_review" else ""
            how += ", headless" if settings.headless else ""
            return Told("person", "session", f"creates the session in {identity.cwd} ({how})")
        case TitleSet(title):
            return Told("person", "session", f"sets the title: {title or ''}")
        case OptionSet(key, value):
            return Told("person", "session", f"sets the {key} to {value or 'the default'}")
        case ArchivedSet(archived):
            return Told("person", "session", f"{'' if archived else 'un'}archives the session")
        case DeletionRequested():
            return Told("person", "session", "deletes the session")
        case HoldSet("closing"):
            return Told("person", "session", "closes the session")
        case HoldSet("shutdown"):
            return Told("host", "session", "shuts down, and stops its agents")
        case BranchChosen(branch):
            how = "from a fork of the last turn that counts" if branch.source else "afresh"
            return Told("host", "session", f"will go on {how}")
        case EpochChanged(epoch):
            story.epoch = epoch
            return Told("host", "session", "was restored from a backup", True)
        case HostReturned(after):
            return Told("host", "session", _OUTAGES[after], after != "stop")
    return Told("host", "session", None)


def cause(event: LifecycleEvent, commit: Commit) -> Cause | None:
    return latest(HoldSet) if event == HoldSet("closed") else None


SHOW = Show(LifecycleEvent, words, cause)
