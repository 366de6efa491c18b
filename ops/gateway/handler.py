"""A row of the method table, and what it is called with."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, get_args

from moorage.events.keys.levels import Holder, Level, Need, includes
from moorage.ops.protocol import Method, P, R

if TYPE_CHECKING:  # the CLI reads a store by these rows too, and needs none of a host's parts
    from moorage.actors.runtime.shared import Runtime
    from moorage.ops.gateway.services import Services
    from moorage.ops.gateway.subscriptions import Subscriptions


@dataclass(frozen=True)
class Call:
    services: Services
    subscriptions: Subscriptions
    holder: Holder
    client_id: str  # as it is recorded: the holder's key, if any, and the client's own name
    capabilities: Collection[str]
    method: str
    as_sent: Mapping[str, Any]  # the params, before any default is filled in

    @property
    def runtime(self) -> Runtime:
        return self.services.runtime

    @property
    def sender(self) -> str | None:
        return None if self.holder.kind == "token" else self.client_id


Run = Callable[[Call, P], Awaitable[R]]


@dataclass(frozen=True)
class Handler(Generic[P, R]):
    """`level` is the least that may call it. `needs` asks for a higher one, by the params.

    Use "console" for what widens the host: a plainly opened browser may, and a `run` key may not.
    """

    method: Method[P, R]
    level: Level
    run: Run[P, R]
    needs: Callable[[Call, P], Need | None] | None = None

    def __post_init__(self) -> None:
        if self.level not in get_args(Level):
            raise ValueError(f"{self.method.name} must have one of the levels {get_args(Level)}")

    def admits(self, level: Level) -> bool:
        return includes(level, self.level)
