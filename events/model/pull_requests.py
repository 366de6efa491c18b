"""A pull request, and what its forge says about it."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value


class Source(Value, frozen=True):
    """The git folder on the host that has a session's work, which began at `start`.

    It is pushed as `branch`. `url` is a clone's origin, in place of that folder's remotes.
    """

    repository: str
    branch: str
    start: str
    url: str | None = None


class PullRequest(Value, frozen=True):
    """`project` is `owner/name` on `host`. `base` is the branch that it is to be merged into."""

    host: str
    project: str
    number: int
    url: str
    base: str


class Remark(Value, frozen=True):
    """Something for the agent to act on. `key` stays the same for as long as it is the same thing.

    `by` is a person or a check, and `text` is theirs. For a conflict they are the target's name
    and its commit.
    """

    key: str
    kind: Literal["check", "conflict", "comment"]
    by: str = ""
    text: str = ""
    path: str | None = None
    line: int | None = None


class News(Value, frozen=True):
    """`commit` is the one that a merge made on `base`, which the repository then has."""

    state: Literal["open", "merged", "closed"]
    commit: str | None = None
    remarks: tuple[Remark, ...] = ()
    base: str | None = None


class Published(Value, frozen=True):
    """What came of offering a commit to `remote`.

    With no `pull`, a forge other than GitHub has it. It is `behind` if the branch there has
    commits of someone else's, and `unchanged` if `base` has all of it already. `commit` is the
    one that the branch is at there, or that its merge made. A merge `is_early` if it lacks
    some of the work.
    """

    outcome: Literal["pushed", "behind", "unchanged", "merged", "closed"]
    source: Source
    remote: str
    base: str
    pull: PullRequest | None = None
    commit: str | None = None
    is_early: bool = False


class Trouble(Value, frozen=True):
    """One that `passes` may be gone on a later try, which must not come for `wait_s`."""

    reason: str
    passes: bool = False
    wait_s: float = 0
