"""The state, events and effects of a session's pull request."""

from __future__ import annotations

from moorage.events.model.base import Value
from moorage.events.model.effects import Effect, Result
from moorage.events.model.identity import Identity
from moorage.events.model.landing import LandingPlan
from moorage.events.model.pull_requests import News, Published, PullRequest, Source, Trouble

FOLLOWED = "followed"  # in the index: the sessions whose pull requests are being followed


class PushWork(Effect, frozen=True):
    """Commits what the agent left, pushes its branch, and finds or opens its pull request.

    `check` is the command that the work has passed, if any.
    """

    identity: Identity
    plan: LandingPlan
    title: str
    check: str | None
    pushed: str | None
    ended: tuple[int, ...]


class ReadPull(Effect, frozen=True):
    """With no `seen`, it reads only whether the pull request is still open."""

    identity: Identity
    source: Source
    pull: PullRequest
    seen: tuple[str, ...] | None


PullEffect = PushWork | ReadPull


class Terms(Value, frozen=True):
    """The host's settings at the time. `spacing_s` grows with the pull requests that it follows."""

    most_attempts: int = 3
    poll_s: float = 60
    spacing_s: float = 0
    unload_s: float = 900


class WorkPushed(Result, frozen=True, tag="work_pushed"):
    """It has one of the three. `unfinished` is what the agent left half done, such as a rebase."""

    terms: Terms
    published: Published | None = None
    trouble: Trouble | None = None
    unfinished: str | None = None


class PullRead(Result, frozen=True, tag="pull_read"):
    terms: Terms
    news: News | None = None
    trouble: Trouble | None = None


PullResult = WorkPushed | PullRead


class PullChecked(Value, frozen=True, tag="pull.checked"):
    try_id: str
    command: str
    passed: bool


class BranchPushed(Value, frozen=True, tag="pull.pushed"):
    commit: str
    remote: str


class PullFollowed(Value, frozen=True, tag="pull.followed"):
    pull: PullRequest
    source: Source
    look_at: int


class LookBegan(Value, frozen=True, tag="pull.look_began"):
    pass


class LookEnded(Value, frozen=True, tag="pull.look_ended"):
    look_at: int


class RemarksPassedOn(Value, frozen=True, tag="pull.remarks_passed_on"):
    keys: tuple[str, ...]


class PullEnded(Value, frozen=True, tag="pull.ended"):
    number: int
    merged: bool


PullEvent = (
    PullChecked | BranchPushed | PullFollowed | LookBegan | LookEnded | RemarksPassedOn | PullEnded
)


class Pull(Value, frozen=True):
    """`current` is the one that is open. `serial` makes the ids of its alarms and reads.

    `quiet` counts the looks since the last push, and `seen` what the agent has been told of.
    """

    current: PullRequest | None = None
    source: Source | None = None
    pushed: str | None = None
    checked: PullChecked | None = None
    ended: tuple[int, ...] = ()
    seen: tuple[str, ...] = ()
    look_at: int = 0
    is_looking: bool = False
    serial: int = 0
    quiet: int = 0
