"""Working out what a new session is: its directory, its agent and that agent's home."""

from __future__ import annotations

import re
import secrets
from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec import UNSET
from msgspec.structs import replace

from moorage.actors import worktrees
from moorage.actors.guardian import grounds
from moorage.actors.launcher import CODECS, Launcher
from moorage.actors.providers.codec import Codec
from moorage.actors.runs import LaunchError
from moorage.actors.runtime import Runtime
from moorage.events import refusals
from moorage.events.inputs import Identity
from moorage.events.refusals import Refusal
from moorage.events.shapes import (
    Location,
    OpaqueHandle,
    ProviderHandle,
    Sandbox,
    Settings,
    SettingsPatch,
    conversation_id,
)
from moorage.ops.config import Config
from moorage.ops.gateway import conversations
from moorage.ops.protocol import HOST_ID, CreateParams, ImportParams, ResumeFrom
from moorage.storage.folder import DataFolder

_CONVERSATION_ID = re.compile(r"[^\x00-\x1f-][^\x00-\x1f]{0,1023}")


def new_epoch() -> str:
    return secrets.token_hex(8)


def handle_of(params: CreateParams) -> ProviderHandle | None:
    return params.resume_from.provider_handle if params.resume_from else params.provider_handle


def identify(
    given: CreateParams | ImportParams,
    config: Config,
    runtime: Runtime,
    named: Collection[str],
    *,
    made_up: bool = False,
) -> Identity | Refusal:
    """`named` are the settings that the client gave. It may block, on files and the login shell."""
    launcher, params = runtime.launcher, _as_creation(given)
    try:
        agent = launcher.agent(params.agent)
        _check_request(params, agent.provider)
        if isinstance(given, ImportParams):
            _check_import(given, runtime)
        workspace_id, cwd = _workspace(params, config, runtime.folder)
        env = launcher.environment(agent, params.launch_env)
        settings = _honoured(
            params.agent,
            params.settings,
            CODECS[agent.provider],
            env,
            wants_sandbox="sandbox" in named,
        )
        guardian = launcher.settings().guardian
        if settings.approvals_reviewer == "auto_review":
            grounds.reviewing_agent(launcher, guardian, params.agent)
            grounds.policy(guardian, runtime.folder.path)
        if "circuitBreakAction" not in named:
            settings = replace(settings, circuit_break_action=guardian.circuit_break_action)
    except (LaunchError, ValueError) as error:
        return Refusal(refusals.INVALID, str(error))
    in_git = (cwd / ".git").exists()
    identity = Identity(
        session_id=params.envelope.session_id,
        epoch=new_epoch(),
        agent=params.agent,
        provider=agent.provider,
        cwd=str(cwd),
        location=Location(HOST_ID, None, workspace_id, "git-worktree" if in_git else "folder"),
        account_home=params.account_home or launcher.account_home(agent, params.launch_env),
        settings=settings,
    )
    if not params.new_worktree:
        return identity if made_up else worktrees.with_baseline(identity, env)
    try:
        return worktrees.with_worktree(identity, runtime.worktree_root, env)
    except LaunchError as error:
        return Refusal(refusals.INVALID, str(error))


def check_change(identity: Identity, patch: SettingsPatch, launcher: Launcher) -> Refusal | None:
    """Whether the session's agent can honour it. It may block."""
    settings, codec = patch.over(identity.settings), CODECS[identity.provider]
    try:
        env = launcher.session_environment(identity)
        _honoured(identity.agent, settings, codec, env, wants_sandbox=patch.sandbox is not UNSET)
        if patch.approvals_reviewer == "auto_review":
            grounds.reviewing_agent(launcher, launcher.settings().guardian, identity.agent)
    except (LaunchError, ValueError) as error:
        return Refusal(refusals.INVALID, str(error))
    return None


def _as_creation(given: CreateParams | ImportParams) -> CreateParams:
    if isinstance(given, CreateParams):
        return given
    resumed = ResumeFrom(given.provider_handle)
    params = CreateParams(given.envelope, given.agent, given.worktree, resumed, given.settings)
    return replace(params, launch_env=given.launch_env)


def _check_import(params: ImportParams, runtime: Runtime) -> None:
    agents, wanted = runtime.launcher.agents(), conversation_id(params.provider_handle)
    if CODECS[agents[params.agent].provider].transcripts is None:
        raise ValueError(f"{params.agent} has no transcripts. Use `create` with `resumeFrom`.")
    if params.path:
        _, header = conversations.recognise(Path(params.path), agents, params.agent)
        if conversation_id(header.handle) != wanted:
            raise ValueError(f"{params.path} holds another conversation than {wanted}.")


def _honoured(
    agent: str, settings: Settings, codec: Codec, env: Mapping[str, str], *, wants_sandbox: bool
) -> Settings:
    """The settings as they will be. One that was asked for is never silently changed."""
    mode = settings.sandbox.mode
    if name := codec.unhonoured(settings):
        raise ValueError(f"{agent} cannot honour the setting {name}.")
    if mode == "danger-full-access" or (why := codec.why_no_sandbox(env)) is None:
        return settings
    if wants_sandbox:
        advice = "Name no sandbox, or full access."
        raise ValueError(f"{agent} cannot honour the sandbox {mode}: {why}. {advice}")
    return replace(settings, sandbox=Sandbox("danger-full-access"))


def _check_request(params: CreateParams, provider: str) -> None:
    handle = handle_of(params)
    if params.provider not in (None, provider):
        raise ValueError(f"The provider of agent {params.agent} is {provider}.")
    if params.account_home and params.account_home.variable != CODECS[provider].home_variable:
        raise ValueError(f"The home of {provider} is set by {CODECS[provider].home_variable}.")
    if handle and not CODECS[provider].owns(handle, params.agent):
        owner = handle.agent if isinstance(handle, OpaqueHandle) else handle.__struct_config__.tag
        raise ValueError(f"That handle belongs to {owner}, not to {params.agent}.")
    if handle and not _CONVERSATION_ID.fullmatch(conversation_id(handle)):
        raise ValueError("That handle's id is empty, too long, or could be taken for an option.")
    if params.location and params.location.execution_host_id != HOST_ID:
        raise ValueError(f"This host is {HOST_ID!r}.")


def _workspace(params: CreateParams, config: Config, folder: DataFolder) -> tuple[str, Path]:
    """A workspace's id is its name in the configuration, or else its absolute path."""
    kind, _, name = (params.worktree or "").partition(":")
    name = params.location.workspace_id if params.location else name
    configured = config.workspaces.get(name) if kind != "path" else None
    if not configured and not name.startswith("/"):
        raise ValueError(f"{name!r} is neither an absolute path nor a workspace in config.toml.")
    try:
        cwd = Path(configured or name).expanduser().resolve()
        is_directory = cwd.is_dir()
    except (OSError, RuntimeError) as error:
        raise ValueError(f"The directory {name} cannot be used: {error}") from error
    if not is_directory:
        raise ValueError(f"There is no directory {cwd}. Create it, or choose another.")
    if cwd.is_relative_to(folder.path):
        raise ValueError(f"{cwd} is in Moorage's data folder, which agents are denied.")
    if not configured and config.allowed_roots is not None:
        roots = (Path(root).expanduser().resolve() for root in config.allowed_roots)
        if not any(map(cwd.is_relative_to, roots)):
            raise ValueError(f"{cwd} is outside `allowed_roots` in config.toml.")
    return name if configured else str(cwd), cwd
