"""A session's settings."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, UnsetType

from moorage.events.model.base import AbsolutePath, Environment, Name, Prose, Shape

SandboxMode = Literal["workspace-write", "read-only", "danger-full-access"]


class Sandbox(Shape, frozen=True, omit_defaults=False):
    mode: SandboxMode = "workspace-write"
    writable_roots: Annotated[tuple[AbsolutePath, ...], msgspec.Meta(max_length=64)] = ()
    network_access: bool = False
    exclude_tmpdir_env_var: bool = False
    exclude_slash_tmp: bool = False


class Settings(Shape, frozen=True, omit_defaults=False):
    approval_policy: Literal["on-request", "never"] = "on-request"
    approvals_reviewer: Literal["user", "auto_review"] = "user"
    circuit_break_action: Literal["default", "strict"] = "default"
    sandbox: Sandbox = Sandbox()
    headless: bool = False
    instructions: Prose | None = None
    model_provider: Name | None = None
    command_env: Environment | None = None
    ephemeral: bool = False
    launch_context: Prose | None = None


class SettingsPatch(Shape, frozen=True):
    """The settings that can change after a session is made."""

    approval_policy: Literal["on-request", "never"] | UnsetType = UNSET
    approvals_reviewer: Literal["user", "auto_review"] | UnsetType = UNSET
    circuit_break_action: Literal["default", "strict"] | UnsetType = UNSET
    sandbox: Sandbox | UnsetType = UNSET
    headless: bool | UnsetType = UNSET
    instructions: Prose | UnsetType = UNSET
    model_provider: Name | UnsetType | None = UNSET
    command_env: Environment | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        if self.instructions is not UNSET and not self.instructions.strip():
            raise ValueError("`instructions` must not be blank")

    def over(self, settings: Settings) -> Settings:
        given = {k: v for k, v in msgspec.structs.asdict(self).items() if v is not UNSET}
        return msgspec.structs.replace(settings, **given)


class Configured(Shape, frozen=True):
    settings: Settings
    reloaded: bool
