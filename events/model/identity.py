"""What a session is made with."""

from __future__ import annotations

from moorage.events.model.base import Value
from moorage.events.model.checkpoints import Checkout
from moorage.events.model.conversation import ForkPoint, ProviderHandle
from moorage.events.model.landing import Landing
from moorage.events.model.places import AccountHome, Clone, Location, Placement, Worktree
from moorage.events.model.session import Source
from moorage.events.model.settings import Sandbox, Settings

OUTSIDE = "outside"  # a program that uses the task tools, and is no session


class Prerequisite(Value, frozen=True):
    """A session whose work another must start from: that which landed, or else its worktree's."""

    session_id: str
    worktree: Worktree | None = None
    node: str | None = None
    landing: Landing | None = None


class Unplaced(Value, frozen=True):
    """What is to be found or made on the machine that takes a session. With no `directory`, its
    clone. `roots` are the folders that it must be in."""

    directory: str | None
    roots: tuple[str, ...] | None = None
    new_worktree: bool = False
    base: str | None = None
    branch: str | None = None
    after: tuple[Prerequisite, ...] = ()


class SetupWanted(Value, frozen=True):
    """The session that sets a workspace up, which its forks and threads then share.

    With no `command`, it runs the project's. Without `network`, it has only the session's own.
    """

    session_id: str
    command: str | None = None
    network: bool = True


class Identity(Value, frozen=True):
    """What is fixed when a session is created, but for its settings.

    `lineage` has its parents, from the root. `depth` counts those that are agents' doing.
    `held_to` is the sandbox of a caller, for which an agent that has none asks before everything.
    `own_grants` is what its sandbox took from the agent's own settings, which no thread gets.
    `baseline` is the git commit or tree that it began at. `placement` is set on a cluster.
    While it is `unplaced`, its directory, location and home are only stand-ins.
    """

    session_id: str
    epoch: str
    agent: str
    provider: str
    cwd: str
    location: Location
    account_home: AccountHome
    settings: Settings
    source: Source = "client"
    parent_session_id: str | None = None
    lineage: tuple[str, ...] = ()
    depth: int = 0
    held_to: Sandbox | None = None
    worktree: Worktree | None = None
    baseline: str | None = None
    placement: Placement | None = None
    clone: Clone | None = None
    unplaced: Unplaced | None = None
    own_grants: Sandbox | None = None
    checkout: Checkout | None = None  # what its checkpoints are of
    setup: SetupWanted | None = None
    was_moved: bool = False  # to another directory than its conversation began in
    is_unattended: bool = False  # a task of a batch, schedule or webhook, or a thread of one
    shares_env: str | None = None  # names the environment of the tasks that were added with it
    slot_of: str | None = None  # the `slot` of the session that it came from

    @property
    def node(self) -> str | None:
        return self.location.execution_host_id if self.placement and not self.unplaced else None

    @property
    def twin(self) -> str | None:
        """In a worktree, the same folder of the main checkout. An agent's trust in that holds."""
        tree = self.worktree
        return tree.source + self.cwd.removeprefix(tree.path) if tree and tree.source else None

    @property
    def root(self) -> str:
        """The key under which the bounds on delegation count it."""
        is_from_outside = self.depth > len(self.lineage)
        return OUTSIDE if is_from_outside else (*self.lineage, self.session_id)[0].lower()

    @property
    def slot(self) -> str:
        """The key of the session on whose slot it works. A person's fork has its own."""
        is_own = self.source == "client" or not self.lineage
        return (self.session_id if is_own else self.slot_of or self.lineage[0]).lower()

    @property
    def is_reviewer(self) -> bool:
        return self.source == "guardian"


class HostDefaults(Value, frozen=True, tag="host_defaults"):
    """What `config.toml` gives a session that has none of its own. `command_env` is a digest."""

    instructions: str | None = None
    command_env: str | None = None


class Copy(Value, frozen=True):
    """What a fork takes of a journal: all below `below`, but for the turns that are `left_out`."""

    session_id: str
    handle: ProviderHandle
    point: ForkPoint | None
    below: int
    left_out: tuple[str, ...] = ()
