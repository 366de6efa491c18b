"""The host itself: greeting it, its settings, its nodes, and stopping it."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

from moorage.events.keys.levels import Level
from moorage.events.model.base import Name, Nothing, Shape
from moorage.events.model.session import Source as SessionSource
from moorage.ops.protocol.base import Method


class InitializeParams(Shape, frozen=True):
    client_id: Name
    client_capabilities: Annotated[tuple[Name, ...], msgspec.Meta(max_length=64)]
    auth_token: str | None = None
    client_kind: Name | None = None


class Initialized(Shape, frozen=True):
    """`browser_key` is given for a one-time code, as the token to use from then on."""

    host_id: str
    capabilities: tuple[str, ...]
    browser_id: str | None = None
    browser_key: str | None = None
    level: Level | None = None


class StopParams(Shape, frozen=True):
    keep_agents: bool = False


class NodeAgent(Shape, frozen=True):
    session_id: str
    agent: str
    source: SessionSource
    cpus: float
    memory_mib: int


class Node(Shape, frozen=True):
    """`cpus` and `memory_mib` are all that it offers. `agents` are this host's."""

    name: str
    state: Literal["up", "starting", "lost", "unusable"]
    address: str
    labels: dict[str, str]
    cpus: float
    memory_mib: int
    agents: tuple[NodeAgent, ...]
    trouble: str | None = None

    @property
    def cpus_reserved(self) -> float:
        return sum(each.cpus for each in self.agents)


class Nodes(Shape, frozen=True):
    """`trouble` says why the cluster as a whole cannot be used."""

    has_cluster: bool
    nodes: tuple[Node, ...]
    trouble: str | None = None


class Trouble(Shape, frozen=True):
    """What an operator has to mend. `subject` is such as "settings", "store" or "node NAME"."""

    subject: str
    text: str


class HostDescription(Shape, frozen=True):
    """The defaults are in the command line's words."""

    version: str
    agents: tuple[str, ...]
    default_agent: str
    default_approvals: str
    default_sandbox: str | None
    workspaces: dict[str, str]
    home: str
    has_cluster: bool = False
    troubles: tuple[Trouble, ...] = ()
    confines_checks: bool = False


INITIALIZE = Method("initialize", InitializeParams, Initialized)
HOST_DESCRIBE = Method("host.describe", Nothing, HostDescription)
NODES = Method("nodes.list", Nothing, Nodes)
HOST_STOP = Method("host.stop", StopParams, Nothing)
