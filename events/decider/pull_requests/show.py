"""How a pull request is told."""

from __future__ import annotations

from moorage.events.decider.landing.types import LandingBegan
from moorage.events.decider.pull_requests.types import (
    BranchPushed,
    LookBegan,
    LookEnded,
    PullChecked,
    PullEnded,
    PullEvent,
    PullFollowed,
    RemarksPassedOn,
)
from moorage.events.decider.schema import Commit
from moorage.events.model.show import Cause, Show, Story, Told, latest


def words(event: PullEvent, story: Story) -> Told:
    match event:
        case PullChecked(_, command, passed):
            text = f"sees the check {'pass' if passed else 'fail'} before a push: {command}"
            return Told("host", "landing", text, not passed)
        case BranchPushed(commit, remote):
            return Told("host", "landing", f"has pushed {commit[:10]} to {remote}")
        case PullFollowed(pull):
            return Told("host", "landing", f"follows {pull.url}")
        case RemarksPassedOn(keys):
            return Told("host", "landing", f"passes on from the forge: {', '.join(keys)}")
        case PullEnded(number, merged):
            text = f"finds pull request {number} {'merged' if merged else 'closed'}"
            return Told("host", "landing", text, not merged)
    return Told("host", "landing", None)


def cause(event: PullEvent, commit: Commit) -> Cause | None:
    if isinstance(event, LookBegan | LookEnded):
        return None
    is_news = isinstance(event, RemarksPassedOn | PullEnded)
    return latest(PullFollowed, LandingBegan) if is_news else latest(LandingBegan)


SHOW = Show(PullEvent, words, cause)
