"""The state, events and inputs of changes of settings."""

from __future__ import annotations

from typing import Literal

from msgspec import field

from moorage.events.model.base import Value
from moorage.events.model.conversation import ProviderHandle
from moorage.events.model.identity import HostDefaults
from moorage.events.model.operation import Operation
from moorage.events.model.refusals import Refusal
from moorage.events.model.settings import Settings, SettingsPatch


class Configure(Value, frozen=True, tag="configure"):
    operation: Operation
    patch: SettingsPatch


ReloadStep = Literal["launch", "inspect", "quiesce", "detach", "resume", "acknowledge", "operate"]


class DefaultsChanged(Value, frozen=True, tag="settings.defaults_changed"):
    defaults: HostDefaults


class ConfigureQueued(Value, frozen=True, tag="settings.change_queued"):
    operation_id: str
    patch: SettingsPatch


class SettingsChanged(Value, frozen=True, tag="settings.changed"):
    settings: Settings


class ReloadBegan(Value, frozen=True, tag="settings.recovery_began"):
    """For the first change in the queue, or else for the message or command `waits_for`."""

    recovery_id: str
    step: ReloadStep
    settings: Settings | None = None
    waits_for: str | None = None


class ReloadStepped(Value, frozen=True, tag="settings.recovery_stepped"):
    step: ReloadStep
    handle: ProviderHandle | None = None


class ReloadEnded(Value, frozen=True, tag="settings.recovery_ended"):
    refusal: Refusal | None = None


SettingsEvent = (
    DefaultsChanged | ConfigureQueued | SettingsChanged | ReloadBegan | ReloadStepped | ReloadEnded
)


class Binding(Value, frozen=True):
    """The settings that an agent takes only when it opens a conversation, as digests."""

    instructions: str | None = None
    command_env: str | None = None
    model_provider: str | None = None
    permissions: str = ""


class Reload(Value, frozen=True):
    """`paused_goal` is the `updated_at` of the goal that it has paused."""

    id: str
    step: ReloadStep
    own: Binding
    target: Binding
    settings: Settings | None = None
    waits_for: str | None = None
    steps: int = 0
    was_active: bool = False
    paused_goal: int | None = None
    handle: ProviderHandle | None = None
    succeeded: bool | None = None  # of the operation


class Bindings(Value, frozen=True):
    own: Binding = Binding()
    defaults: HostDefaults = HostDefaults()
    opening: Binding | None = None  # what the child is being given
    bound: Binding | None = None
    acknowledged: str | None = None  # the instructions that the conversation's history has
    is_blank: bool = True  # the conversation has no history
    rebinds: bool = False
    queue: tuple[tuple[str, SettingsPatch], ...] = ()
    reload: Reload | None = field(default=None, name="recovery")
