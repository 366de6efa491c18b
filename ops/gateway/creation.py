"""Working out what a new session is: its directory, its agent and that agent's home."""

from __future__ import annotations

import secrets
from pathlib import Path

from moorage.actors.launcher import CODECS, Launcher
from moorage.actors.runs import LaunchError
from moorage.events import refusals
from moorage.events.inputs import Identity
from moorage.events.refusals import Refusal
from moorage.events.shapes import Location, OpaqueHandle
from moorage.ops.config import Config
from moorage.ops.protocol import HOST_ID, CreateParams
from moorage.storage.folder import DataFolder


def new_epoch() -> str:
    return secrets.token_hex(8)


def identify(
    params: CreateParams, config: Config, folder: DataFolder, launcher: Launcher
) -> Identity | Refusal:
    """It may block, on the file system and on the login shell."""
    try:
        agent = launcher.agent(params.agent)
        _check_request(params, agent.provider)
        workspace_id, cwd = _workspace(params, config, folder)
    except (LaunchError, ValueError) as error:
        return Refusal(refusals.INVALID, str(error))
    in_git = (cwd / ".git").exists()
    return Identity(
        session_id=params.envelope.session_id,
        epoch=new_epoch(),
        agent=params.agent,
        provider=agent.provider,
        cwd=str(cwd),
        location=Location(HOST_ID, None, workspace_id, "git-worktree" if in_git else "folder"),
        account_home=params.account_home or launcher.account_home(agent, params.launch_env),
        settings=params.settings,
    )


def _check_request(params: CreateParams, provider: str) -> None:
    handle = params.resume_from.provider_handle if params.resume_from else params.provider_handle
    if params.provider not in (None, provider):
        raise ValueError(f"The provider of agent {params.agent} is {provider}.")
    if params.account_home and params.account_home.variable != CODECS[provider].home_variable:
        raise ValueError(f"The home of {provider} is set by {CODECS[provider].home_variable}.")
    if handle:
        owner = handle.agent if isinstance(handle, OpaqueHandle) else handle.__struct_config__.tag
        if owner != provider:
            raise ValueError(f"That handle belongs to {owner}, not to {provider}.")
        raise ValueError("This version of Moorage cannot import a conversation.")
    if params.settings.approvals_reviewer != "user":
        raise ValueError("This version of Moorage has no automatic reviewer.")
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
