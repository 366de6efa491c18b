"""A session's settings."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from moorage.events.model import hosts
from moorage.events.model.base import AbsolutePath, Environment, Name, Prose, Shape

SandboxMode = Literal["workspace-write", "read-only", "danger-full-access"]


MAX_FOLDERS, MAX_HOSTS = 64, 256
Hosts = Annotated[tuple[str, ...], msgspec.Meta(max_length=MAX_HOSTS)]


class Sandbox(Shape, frozen=True, omit_defaults=False):
    """With `hide_keys`, the usual homes of keys are hidden even if config.toml hides nothing."""

    mode: SandboxMode = "workspace-write"
    writable_roots: Annotated[tuple[AbsolutePath, ...], msgspec.Meta(max_length=MAX_FOLDERS)] = ()
    network_access: bool = False
    exclude_tmpdir_env_var: bool = False
    exclude_slash_tmp: bool = False
    allowed_hosts: Hosts = ()
    hide_keys: bool = False

    def __post_init__(self) -> None:
        hosts.check_allowed(self.allowed_hosts)

    @property
    def is_open(self) -> bool:
        return self.mode == "danger-full-access"

    def widened(self, by: Sandbox) -> Sandbox:
        """With the network, hosts and folders of both. Raises ValueError if they are too many."""
        roots = tuple(dict.fromkeys((*self.writable_roots, *by.writable_roots)))
        allowed = tuple(dict.fromkeys((*self.allowed_hosts, *by.allowed_hosts)))
        if len(roots) > MAX_FOLDERS or len(allowed) > MAX_HOSTS:
            raise ValueError(f"A sandbox has up to {MAX_FOLDERS} folders and {MAX_HOSTS} hosts.")
        network = self.network_access or by.network_access
        return replace(self, writable_roots=roots, network_access=network, allowed_hosts=allowed)

    def without(self, other: Sandbox) -> Sandbox:
        return replace(
            self,
            writable_roots=tuple(r for r in self.writable_roots if r not in other.writable_roots),
            network_access=self.network_access and not other.network_access,
            allowed_hosts=tuple(h for h in self.allowed_hosts if h not in other.allowed_hosts),
        )

    @property
    def grants(self) -> list[str]:
        """What widens it, in words."""
        reaches = ["the network"] if self.network_access else self.allowed_hosts
        folders = self.writable_roots if self.mode == "workspace-write" else ()
        return [] if self.is_open else [*reaches, *folders]

    @property
    def in_words(self) -> str:
        mode = self.mode.removeprefix("danger-")
        return f"{mode}, with {', '.join(self.grants)}" if self.grants else mode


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
    confine_checks: bool | None = None  # None leaves it to config.toml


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
    confine_checks: bool | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        if self.instructions is not UNSET and not self.instructions.strip():
            raise ValueError("`instructions` must not be blank")

    def over(self, settings: Settings) -> Settings:
        given = {k: v for k, v in msgspec.structs.asdict(self).items() if v is not UNSET}
        return replace(settings, **given)


class Configured(Shape, frozen=True):
    settings: Settings
    reloaded: bool
