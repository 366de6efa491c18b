"""The delays and limits that `config.toml` can change."""

from __future__ import annotations

import os
import re
from typing import Annotated, Literal

import msgspec

from moorage.actors.prices import PriceSettings
from moorage.events.model import envelope, hosts
from moorage.events.model.base import Environment, FilePath, Name, Prose
from moorage.events.model.caps import Usd
from moorage.events.model.effects import Timer
from moorage.events.model.identity import HostDefaults
from moorage.events.model.settings import MAX_FOLDERS, Hosts, Sandbox
from moorage.events.model.tasks import Limits
from moorage.storage.ledger import DEFAULT_CAPACITY

Seconds = Annotated[float, msgspec.Meta(gt=0, le=365 * 24 * 3600)]
Count = Annotated[int, msgspec.Meta(ge=0, le=100_000)]
Running = Annotated[int, msgspec.Meta(ge=1, le=100_000)]

MAX_POLICY_CHARS = 64 * 1024
# Time to collect a verdict that was given while the host was down.
REVIEW_GRACE_S = 2

_REQUIRED_TOOL = re.compile(r"(?!mcp__)[^/*\s][^/*]{0,127}(/[^/*]{1,128})?")


class GuardianSettings(msgspec.Struct, frozen=True):
    agent: Name | None = None
    model: Name | None = None
    policy: Annotated[str, msgspec.Meta(max_length=MAX_POLICY_CHARS)] = ""
    policy_file: FilePath | None = None
    timeout_seconds: Seconds = 90
    circuit_break_action: Literal["default", "strict"] = "default"
    required_tools: Annotated[tuple[str, ...], msgspec.Meta(max_length=256)] = ()
    recorded_items: bool = False

    def __post_init__(self) -> None:
        for name in self.required_tools:
            if not _REQUIRED_TOOL.fullmatch(name):
                raise ValueError(
                    f'write {name[:100]!r} as "SERVER/TOOL", or "SERVER" for all its tools'
                )


class SandboxSettings(msgspec.Struct, frozen=True):
    network: bool = False
    allow_hosts: Hosts = ()
    writable: Annotated[tuple[FilePath, ...], msgspec.Meta(max_length=MAX_FOLDERS)] = ()
    hide: Annotated[tuple[FilePath, ...], msgspec.Meta(max_length=256)] | None = None
    confine_checks: bool = False
    inherit: bool = False

    def __post_init__(self) -> None:
        hosts.check_allowed(self.allow_hosts)
        check_paths((*self.writable, *(self.hide or ())))

    @property
    def grants(self) -> Sandbox:
        """What every new session's sandbox is widened by."""
        roots = tuple(map(os.path.expanduser, self.writable))
        return Sandbox("workspace-write", roots, self.network, allowed_hosts=self.allow_hosts)


class SpendingSettings(msgspec.Struct, frozen=True):
    daily_usd: Usd | None = None


def check_paths(paths: tuple[str, ...]) -> None:
    for path in paths:
        if not re.fullmatch(r"~|~?/[^*?[\]]*", path):
            raise ValueError(f'{path[:100]!r} must be a whole path with no pattern, like "~/.npm"')


class Tuning(msgspec.Struct, frozen=True):
    coalesce_ms: Annotated[float, msgspec.Meta(ge=0, le=10_000)] = 60
    launch_timeout_seconds: Seconds = 60
    request_timeout_seconds: Seconds = 30
    cancel_timeout_seconds: Seconds = 10
    compact_timeout_seconds: Seconds = 600
    retry_delay_seconds: Seconds = 0.25
    unload_delay_seconds: Seconds = 900
    stall_seconds: Seconds = 600
    orphan_seconds: Seconds = 3600
    frame_retention_mib: Annotated[float, msgspec.Meta(ge=0, le=2**20)] = 16
    operations_per_client: Annotated[int, msgspec.Meta(ge=1)] = DEFAULT_CAPACITY
    recovery_timeout_seconds: Seconds = 10
    overload_retry_seconds: Seconds = 300
    check_timeout_seconds: Annotated[float, msgspec.Meta(gt=0, le=12 * 3600)] = 1800
    setup_timeout_seconds: Annotated[float, msgspec.Meta(gt=0, le=12 * 3600)] = 1800
    resume_after_usage_limit: bool = False
    max_running_sessions: Running | None = None
    land_attempts: Annotated[int, msgspec.Meta(ge=1, le=100)] = 3
    pull_request_poll_seconds: Seconds = 60
    max_prompt_bytes: Annotated[int, msgspec.Meta(ge=1, le=200_000)] = 16_000
    max_thread_depth: Count = 3
    max_running_threads: Count = 16
    thread_messages_per_minute: Count = 60
    thread_reach: Literal["host", "project"] = "host"
    worktree_root: FilePath | None = None
    instructions: Prose | None = None
    command_env: Environment | None = None
    guardian: GuardianSettings = GuardianSettings()
    sandbox: SandboxSettings = SandboxSettings()
    spending: SpendingSettings = SpendingSettings()
    prices: Annotated[dict[Name, PriceSettings], msgspec.Meta(max_length=1000)] = {}

    @property
    def host_defaults(self) -> HostDefaults:
        env = None if self.command_env is None else envelope.digest(self.command_env)
        return HostDefaults(self.instructions if (self.instructions or "").strip() else None, env)

    @property
    def limits(self) -> Limits:
        return Limits(self.max_running_sessions)

    def delay_s(self, timer: Timer, now_ms: int) -> float:
        whole_s = (
            timer.factor
            * {
                "launch": self.launch_timeout_seconds,
                "request": self.request_timeout_seconds,
                "cancel": self.cancel_timeout_seconds,
                "compact": self.compact_timeout_seconds,
                "retry": self.retry_delay_seconds,
                "unload": self.unload_delay_seconds,
                "review": self.guardian.timeout_seconds,
                "overload": self.overload_retry_seconds,
                "recovery": self.recovery_timeout_seconds,
                "millisecond": 0.001,
            }[timer.kind]
        )
        passed_s = 0 if timer.since_ms is None else (now_ms - timer.since_ms) / 1000
        # Held within the whole delay, so that a step of the wall clock cannot stall it.
        return min(whole_s, max(REVIEW_GRACE_S * (timer.kind == "review"), whole_s - passed_s))
