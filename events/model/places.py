"""Where a session works: its machine, its directory, and its worktree or clone."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

from moorage.events.model.base import AbsolutePath, FilePath, Name, Shape
from moorage.events.model.checkpoints import Checkout

# In place of a node's name: the host's own machine, and a node that is yet to be chosen.
LOCAL, ANY_NODE = "local", "cluster"


class Location(Shape, frozen=True):
    execution_host_id: Name
    wsl_distro: None
    workspace_id: FilePath
    workspace_kind: Literal["git-worktree", "folder"]


class AccountHome(Shape, frozen=True):
    variable: Name
    path: AbsolutePath


class Worktree(Shape, frozen=True):
    """A git worktree that the host made of `repository`, on a new branch from `start`.

    `source` is the main checkout. `base` is the name by which `start` was asked for.
    `onto` is the branch that it started from, on which its work lands unless another is named.
    With `may_commit`, a sandboxed agent gets a git folder of its own there.
    """

    path: str
    branch: str
    repository: str
    start: str
    may_commit: bool = False
    source: str | None = None
    base: str | None = None
    onto: str | None = None


Label = Annotated[str, msgspec.Meta(pattern=r"^[\w./-]{1,256}(=[\w.-]{0,63})?(?![\s\S])")]
Cpus = Annotated[float, msgspec.Meta(ge=0.01, le=4096)]
Mebibytes = Annotated[int, msgspec.Meta(ge=1, le=2**26)]


class Placement(Shape, frozen=True):
    """What an agent asks of a cluster. Each of `on` is a node's name, a label, or `label=value`."""

    on: Annotated[tuple[Label, ...], msgspec.Meta(max_length=16)] = ()
    cpus: Cpus | None = None
    memory_mib: Mebibytes | None = None


class Clone(Shape, frozen=True):
    """A clone that the host makes. Once it is made, it has a `path` and a `start` commit."""

    url: str
    ref: str | None = None
    path: str | None = None
    start: str | None = None


def own_start(worktree: Worktree | None, clone: Clone | None) -> str | None:
    """The commit from which a session's own branch began, if it has one."""
    return worktree.start if worktree else clone.start if clone else None


class Workplace(Shape, frozen=True):
    """What a session has on the machine that took it."""

    cwd: str
    location: Location
    account_home: AccountHome
    baseline: str | None = None
    worktree: Worktree | None = None
    clone: Clone | None = None
    checkout: Checkout | None = None


class Delay(Shape, frozen=True):
    """Why an agent cannot start or be reached. `text` completes "Waiting for".

    The kind `clone` also stands for each later `step` of making a workspace.
    """

    kind: Literal["room", "node", "clone"]
    text: str
    step: str | None = None
