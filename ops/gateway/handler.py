"""A row of the method table, and what it is called with."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, get_args

from moorage.ops.protocol import Method, P, R

if TYPE_CHECKING:  # the CLI reads a store by these rows too, and needs none of a host's parts
    from moorage.actors.runtime.shared import Runtime
    from moorage.ops.gateway.services import Services
    from moorage.ops.gateway.subscriptions import Subscriptions

# Each includes those before it. The host's own token has "admin", and a browser "run".
Level = Literal["read", "run", "admin"]


@dataclass(frozen=True)
class Call:
    services: Services
    subscriptions: Subscriptions
    client_id: str
    capabilities: Collection[str]
    method: str
    as_sent: Mapping[str, Any]  # the params, before any default is filled in

    @property
    def runtime(self) -> Runtime:
        return self.services.runtime


Run = Callable[[Call, P], Awaitable[R]]


@dataclass(frozen=True)
class Handler(Generic[P, R]):
    method: Method[P, R]
    level: Level
    run: Run[P, R]

    def admits(self, level: Level) -> bool:
        return get_args(Level).index(level) >= get_args(Level).index(self.level)
