"""The state, events and inputs of the agent's process."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value
from moorage.events.model.conversation import Capabilities, Choice, Model, ProviderHandle
from moorage.events.model.observations import Observation
from moorage.events.model.places import Delay


class Observed(Value, frozen=True, tag="observed"):
    """What the agent of `fence` produced, up to `offset` in its keeper's spool."""

    fence: int
    offset: int
    observations: tuple[Observation, ...]


StopReason = Literal["takeover", "close", "shutdown", "unload", "cancel", "fault", "rebind"]


class AgentLaunched(Value, frozen=True, tag="child.launched"):
    fence: int


class AgentDelayed(Value, frozen=True, tag="child.delayed"):
    delay: Delay | None


class AgentSpawned(Value, frozen=True, tag="child.spawned"):
    pid: int
    started_at: float


class AgentReady(Value, frozen=True, tag="child.ready"):
    handle: ProviderHandle
    models: tuple[Model, ...] | None  # None: the same as before
    default: Choice
    capabilities: Capabilities = Capabilities()


class CapabilitiesChanged(Value, frozen=True, tag="child.capabilities_changed"):
    capabilities: Capabilities


class ConversationMarked(Value, frozen=True, tag="child.conversation_marked"):
    handle: ProviderHandle
    mark: str | None


class BackgroundChanged(Value, frozen=True, tag="child.background_changed"):
    live: bool
    awaited: bool


class SubagentsStopRequested(Value, frozen=True, tag="child.subagents_stop_requested"):
    request_id: str


class AgentStopRequested(Value, frozen=True, tag="child.stop_requested"):
    reason: StopReason
    cause: str | None = None
    lasting: bool = False


class AgentUnproved(Value, frozen=True, tag="child.unproved"):
    cause: str


class AgentEnded(Value, frozen=True, tag="child.ended"):
    error: str | None
    seen: bool = True
    lasting: bool = False


class BackoffElapsed(Value, frozen=True, tag="child.backoff_elapsed"):
    pass


class RestartsAbandoned(Value, frozen=True, tag="child.restarts_abandoned"):
    pass


ProcessEvent = (
    AgentLaunched
    | AgentDelayed
    | AgentSpawned
    | AgentReady
    | CapabilitiesChanged
    | ConversationMarked
    | BackgroundChanged
    | SubagentsStopRequested
    | AgentStopRequested
    | AgentUnproved
    | AgentEnded
    | BackoffElapsed
    | RestartsAbandoned
)


class AgentProcess(Value, frozen=True):
    fence: int = 0
    phase: Literal["none", "starting", "ready", "stopping", "unproved"] = "none"
    pid: int | None = None
    started_at: float | None = None
    background: bool = False
    awaited: bool = False
    stopping_subagents: str | None = None  # the id of that request
    stop_reason: StopReason | None = None
    error: str | None = None
    lasting: bool = False
    end_seen: bool = True
    failures: int = 0
    backoff_since: int | None = None
    delay: Delay | None = None

    @property
    def running(self) -> tuple[int, float] | None:
        """Its id and start time, while it runs."""
        is_running = self.phase == "ready"
        return (self.pid, self.started_at) if is_running and self.pid and self.started_at else None
