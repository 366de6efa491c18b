"""`config.toml`, and the agents that it makes available."""

from __future__ import annotations

import importlib.util
import re
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, TypeVar
from urllib.parse import urlsplit

import msgspec
import platformdirs
from msgspec.structs import replace

from moorage.actors.codecs.registry import CODECS, OTHER_AGENTS
from moorage.actors.errors import LaunchError
from moorage.actors.machine.launcher import Agent
from moorage.actors.tuning import Running, Seconds, Tuning, check_paths
from moorage.events.model import hosts
from moorage.events.model.base import Environment, FilePath
from moorage.events.model.places import Cpus, Mebibytes
from moorage.events.model.retention import age_ms
from moorage.events.model.rules import Rule
from moorage.events.model.settings import Hosts, Sandbox, SandboxMode, Settings
from moorage.events.model.tasks import Limits
from moorage.events.projections import notifications
from moorage.ops import strict
from moorage.ops.errors import MoorageError
from moorage.ops.protocol import HostDescription, Trouble

DEFAULT_PORT = 7433
DEMO_AGENT = "demo"
NO_RAY = 'Ray is not installed. Install Moorage with its extra, as in `pip install ".[cluster]"`.'
MAX_CONFIG_BYTES = 1024 * 1024

T = TypeVar("T")


# The command line's words for the protocol's.
APPROVAL_POLICIES: dict[str, Literal["on-request", "never"]] = {
    "ask": "on-request",
    "guardian": "on-request",
    "never": "never",
}
SANDBOX_MODES: dict[str, SandboxMode] = {
    "read-only": "read-only",
    "workspace-write": "workspace-write",
    "full-access": "danger-full-access",
}


def session_settings(approvals: str, sandbox: str | None) -> Settings:
    """From the command line's words."""
    reviewer: Literal["user", "auto_review"] = "auto_review" if approvals == "guardian" else "user"
    settings = Settings(APPROVAL_POLICIES[approvals], reviewer)
    return replace(settings, sandbox=Sandbox(SANDBOX_MODES[sandbox])) if sandbox else settings


class ConfigError(MoorageError, LaunchError):
    pass


class Defaults(msgspec.Struct, frozen=True):
    agent: str = "codex"
    approvals: str = "ask"
    sandbox: str | None = None  # workspace-write, if the agent has a sandbox

    def __post_init__(self) -> None:
        for name, allowed in (("approvals", APPROVAL_POLICIES), ("sandbox", SANDBOX_MODES)):
            if getattr(self, name) not in (None, *allowed):
                raise ValueError(f"`{name}` must be one of {', '.join(allowed)}")


class AgentSettings(msgspec.Struct, frozen=True):
    command: tuple[Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$")], ...] = ()
    env: Environment = {}
    asking_mode: Annotated[str, msgspec.Meta(min_length=1, max_length=256)] | None = None
    allow_hosts: Hosts = ()
    state_folders: Annotated[tuple[FilePath, ...], msgspec.Meta(max_length=64)] = ()
    max_running: Running | None = None

    def __post_init__(self) -> None:
        hosts.check_allowed(self.allow_hosts)
        check_paths(self.state_folders)


class Notifications(msgspec.Struct, frozen=True):
    urls: Annotated[tuple[FilePath, ...], msgspec.Meta(max_length=16)] = ()
    events: tuple[notifications.Kind, ...] = notifications.KINDS
    details: bool = True

    def __post_init__(self) -> None:
        if not all(map(service_of, self.urls)):
            raise ValueError("each of `urls` must be an Apprise URL, such as ntfy://TOPIC")


def service_of(url: str) -> str:
    """The only part of a notification's URL that is no secret."""
    found = re.match(r"([a-zA-Z0-9]{1,32})://", url)
    return found[1] if found else ""


class ClusterSettings(msgspec.Struct, frozen=True):
    address: Annotated[str, msgspec.Meta(pattern=r"^\S{1,256}$")] | None = None
    cpus: Cpus = 0.5
    memory_mib: Mebibytes = 1024
    lost_after_seconds: Seconds = 600
    give_way_after_seconds: Seconds = 10

    def __post_init__(self) -> None:
        if self.address and not re.fullmatch(r"auto|[^/]+:\d{1,5}", self.address):
            raise ValueError('`address` must be "auto", or the HOST:PORT of Ray\'s head')


class RetentionSettings(msgspec.Struct, frozen=True):
    older_than: str | None = None

    def __post_init__(self) -> None:
        if self.older_than is not None:
            age_ms(self.older_than)


class Config(Tuning, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = DEFAULT_PORT
    public_url: str | None = None
    allowed_roots: tuple[FilePath, ...] | None = None
    log_format: Literal["auto", "json", "text"] = "auto"
    log_level: Literal["info", "warning", "error"] = "info"
    subscriber_lag_seconds: Seconds = 10
    initialize_timeout_seconds: Seconds = 10
    defaults: Defaults = Defaults()
    notifications: Notifications = Notifications()
    cluster: ClusterSettings = ClusterSettings()
    retention: RetentionSettings = RetentionSettings()
    workspaces: dict[str, FilePath] = msgspec.field(default_factory=dict)
    agents: dict[str, AgentSettings] = msgspec.field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    # Options of the command line, which checks a profile as it uses it.
    profiles: dict[str, dict[str, object]] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, agent in self.agents.items():
            if agent.asking_mode and name in {*CODECS, DEMO_AGENT} - {OTHER_AGENTS}:
                raise ValueError(f"`asking_mode` is for ACP agents, so remove it from {name}")
            if (
                (agent.allow_hosts or agent.state_folders)
                and name in CODECS
                and not CODECS[name].needs
            ):
                raise ValueError(f"{name} has a sandbox of its own, so widen that under [sandbox]")
        root = [self.worktree_root] if self.worktree_root else []
        for folder in (*(self.allowed_roots or ()), *self.workspaces.values(), *root):
            if not folder.startswith(("/", "~")):
                raise ValueError(f"{folder!r} must be an absolute path")
        if self.public_url is not None:
            url = urlsplit(self.public_url)
            if url.scheme not in ("http", "https") or not url.hostname:
                raise ValueError("`public_url` must be like https://moorage.example.com")

    @property
    def limits(self) -> Limits:
        own = {name: each.max_running for name, each in self.agents.items() if each.max_running}
        return Limits(self.max_running_sessions, own)


def default_settings(config: Config) -> Settings:
    """Those of a session for which none are named. A key of the level `run` gets no wider ones."""
    own = session_settings(config.defaults.approvals, config.defaults.sandbox)
    sandbox = own.sandbox.widened(config.sandbox.grants)
    return replace(own, sandbox=sandbox, confine_checks=config.sandbox.confine_checks)


def has_ray() -> bool:
    return importlib.util.find_spec("ray") is not None


def load(path: Path) -> Config:
    return parse(path, read(path))


def read(path: Path) -> bytes | None:
    """None if there is no such file."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_CONFIG_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise ConfigError(f"Make {path} readable: {error.strerror}.") from error


def parse(path: Path, data: bytes | None) -> Config:
    return Config() if data is None else parse_toml(path, data, _with_rules)


def parse_toml(
    path: Path, data: bytes, convert: Callable[[dict[str, object], str], T], example: str = ""
) -> T:
    """`convert` takes the file as parsed and as text, and raises ValueError."""
    if len(data) > MAX_CONFIG_BYTES:
        raise ConfigError(f"{path} is larger than 1 MiB.")
    try:
        text = data.decode("utf-8-sig")
        return convert(tomllib.loads(text), text)
    except UnicodeDecodeError as error:
        raise ConfigError(
            f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8."
        ) from error
    except tomllib.TOMLDecodeError as error:
        said = f"Correct {path}, which is not valid TOML: {error}. {example}"
        raise ConfigError(said.rstrip(" ")) from error
    except RecursionError as error:
        raise ConfigError(f"Correct {path}: its values are nested too deeply.") from error
    except ValueError as error:
        said = f"Correct {path}: {error}"
        raise ConfigError(said if said.endswith("\n") else f"{said}.") from error


def _with_rules(raw: dict[str, object], text: str) -> Config:
    if "rules" not in raw:
        return _with_line(raw, text)
    from moorage.ops import rule_files  # most commands do without

    rules = rule_files.rules_in(raw, text, "config.toml")
    return replace(_with_line(raw | {"rules": []}, text), rules=rules)


def _with_line(raw: dict[str, object], text: str) -> Config:
    """The parser tells no lines, so a host or a path that is refused is looked for in the text."""
    try:
        return _convert(raw)
    except ValueError as error:
        if quoted := re.search(r": '([^']+)' ", str(error)):
            found = re.search(rf"""(?m)^[^#\n]*["']{re.escape(quoted[1])}["']""", text)
            if found:
                line = text.count("\n", 0, found.start()) + 1
                raise ValueError(f"line {line}: {error}") from error
        raise


def _convert(raw: dict[str, object]) -> Config:
    """Each entry of a named table goes alone first, since msgspec's errors leave its name out."""
    for table in ("agents", "workspaces", "profiles"):
        entries = raw.get(table)
        for name, entry in entries.items() if isinstance(entries, dict) else ():
            try:
                strict.convert({table: {name: entry}}, Config)
            except ValueError as error:
                raise ValueError(str(error).replace("[...]", f".{name}", 1)) from error
    return strict.convert(raw, Config)


def agents(config: Config) -> dict[str, Agent]:
    built_in = {name: AgentSettings() for name in CODECS if name != OTHER_AGENTS}
    named = {
        name: Agent(
            name if name in built_in else OTHER_AGENTS,
            own.command,
            own.env,
            own.asking_mode,
            own.allow_hosts,
            own.state_folders,
        )
        for name, own in (built_in | config.agents).items()
    }
    # Not in the data folder, which the sandbox denies, and not the user's own Codex home.
    demo_home = platformdirs.user_cache_path("moorage") / "demo-codex-home"
    demo_env = {"CODEX_HOME": str(demo_home)} | config.agents.get(DEMO_AGENT, AgentSettings()).env
    demo_command = (sys.executable, "-P", "-m", "moorage.ops.scripted.agent")
    return named | {DEMO_AGENT: Agent("codex", demo_command, demo_env)}


def described(config: Config, troubles: tuple[Trouble, ...] = ()) -> HostDescription:
    from importlib.metadata import version  # slow to import, and most commands do without

    return HostDescription(
        version("moorage"),
        tuple(agents(config)),
        config.defaults.agent,
        config.defaults.approvals,
        config.defaults.sandbox,
        config.workspaces,
        str(Path.home()),
        config.cluster.address is not None,
        troubles,
        config.sandbox.confine_checks,
    )
