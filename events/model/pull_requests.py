"""A pull request, and what its forge says about it."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value


class PullRequest(Value, frozen=True):
    """`project` is `owner/name` on `host`. `base` is the branch that it is to be merged into."""

    host: str
    project: str
    number: int
    url: str
    base: str


class Remark(Value, frozen=True):
    """Something for the agent to act on. `key` stays the same for as long as it is the same thing.

    `by` is a person or a check, and `text` is theirs.
    """

    key: str
    kind: Literal["check", "conflict", "comment"]
    by: str = ""
    text: str = ""
    path: str | None = None
    line: int | None = None


class News(Value, frozen=True):
    """`commit` is the one that a merge made, which the repository then has."""

    state: Literal["open", "merged", "closed"]
    commit: str | None = None
    remarks: tuple[Remark, ...] = ()
    is_checking: bool = False


class Published(Value, frozen=True):
    """What came of offering a commit to `remote`.

    With no `pull`, a forge other than GitHub has it. It is `behind` if the branch there has
    commits of someone else's, and `unchanged` if `base` has all of it already.
    """

    outcome: Literal["pushed", "behind", "unchanged", "merged", "closed"]
    remote: str
    base: str
    pull: PullRequest | None = None
    commit: str | None = None


class Trouble(Value, frozen=True):
    """One that `passes` may be gone on a later try, which must not come for `wait_s`."""

    reason: str
    passes: bool = False
    wait_s: float = 0
