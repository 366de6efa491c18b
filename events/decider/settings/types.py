"""The state, events and inputs of changes of settings."""

from __future__ import annotations

import hashlib
from typing import Literal

from msgspec import field
from msgspec.structs import replace

from moorage.events.model.base import Value
from moorage.events.model.conversation import ProviderHandle
from moorage.events.model.identity import HostDefaults
from moorage.events.model.operation import Once
from moorage.events.model.refusals import Refusal
from moorage.events.model.settings import Settings, SettingsPatch


class Configure(Once, frozen=True, tag="configure"):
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

    def with_defaults(self, defaults: HostDefaults) -> Binding:
        instructions = revision(defaults.instructions) if defaults.instructions else None
        env = self.command_env or defaults.command_env
        return replace(self, instructions=self.instructions or instructions, command_env=env)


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
    opening: Binding | None = None  # what the agent is being given
    bound: Binding | None = None
    acknowledged: str | None = None  # the instructions that the conversation's history has
    is_blank: bool = True  # the conversation has no history
    rebinds: bool = False
    queue: tuple[tuple[str, SettingsPatch], ...] = ()
    reload: Reload | None = field(default=None, name="recovery")
    is_fixed: bool = False  # a reviewer keeps the settings that it was made with

    @property
    def wanted(self) -> Binding:
        return (self.reload or self).own.with_defaults(self.defaults)

    def effective(self, stored: Settings) -> Settings:
        """What the agent is to be given. Its provider adds the host's command environment."""
        settings = (self.reload and self.reload.settings) or stored
        return replace(settings, instructions=settings.instructions or self.defaults.instructions)

    @property
    def owes_instructions(self) -> bool:
        """An agent that takes settings in place goes by those in its history, if it has any."""
        return self.rebinds and self.acknowledged != self.wanted.instructions and not self.is_blank

    @property
    def is_under_way(self) -> bool:
        return self.reload is not None and self.reload.step != "operate"

    @property
    def is_in_force(self) -> bool:
        if self.reload or self.is_fixed:
            return not self.is_under_way
        return self.bound == self.wanted and not self.owes_instructions

    @property
    def lets_input_go(self) -> bool:
        """Input that follows a change of settings waits for it."""
        return self.is_in_force and bool(self.reload or not self.queue)


def revision(instructions: str) -> str:
    return hashlib.sha256(instructions.encode()).hexdigest()
