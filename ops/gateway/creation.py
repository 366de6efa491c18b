"""Working out what a new session is: its directory, its agent and that agent's home."""

from __future__ import annotations

import re
import secrets
from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec import UNSET
from msgspec.structs import replace

from moorage.actors.codecs.registry import CODECS
from moorage.actors.errors import LaunchError
from moorage.actors.guardian import policy
from moorage.actors.machine import agent_io, schemas, workspaces
from moorage.actors.machine.launcher import program
from moorage.actors.machine.sandbox import bubblewrap, fitting
from moorage.actors.machine.site import HeldUpError, Site
from moorage.actors.runtime.shared import Runtime
from moorage.events.decider.settings.honouring import honoured
from moorage.events.model import refusals
from moorage.events.model.conversation import OpaqueHandle, ProviderHandle, conversation_id
from moorage.events.model.identity import Identity, SetupWanted, Unplaced
from moorage.events.model.places import ANY_NODE, LOCAL, AccountHome, Clone, Location, Placement
from moorage.events.model.refusals import Refusal
from moorage.events.model.settings import Settings, SettingsPatch
from moorage.ops.config import Config
from moorage.ops.gateway import conversations
from moorage.ops.protocol import HOST_ID, CreateParams, ImportParams, ResumeFrom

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
    site, params = runtime.site, _as_creation(given)
    try:
        agent = site.launcher.agent(params.agent)
        _check_request(params, agent.provider)
        if params.output_schema:
            schemas.check_schema(params.output_schema)
        if isinstance(given, ImportParams):
            _check_import(given, runtime)
        placement = None if made_up else _placement(params, config)
        identity = _unplaced(params, agent.provider, config, placement)
        identity = replace(identity, settings=_settings(site, identity, params.launch_env, named))
        identity = _widened(site, identity, params.launch_env)
        if identity.placement or identity.clone:
            return identity
        identity = _here(site, identity, params)
        if made_up:
            return identity
        env, new_worktree = params.launch_env, params.new_worktree
        named = {"base": params.base, "branch": params.branch}
        return workspaces.with_files(site, identity, env, new_worktree=new_worktree, **named)
    except (LaunchError, ValueError) as error:
        return Refusal(refusals.INVALID, str(error))


def queued(
    params: CreateParams, config: Config, runtime: Runtime, named: Collection[str]
) -> tuple[Identity, Identity] | Refusal:
    """As it would be if it started now, and as it waits: with nothing read or planned yet."""
    now = identify(params, config, runtime, named)
    if isinstance(now, Refusal):
        return now
    if now.unplaced:
        return now, now
    try:  # or a whole backlog would be taken on, and fail one by one
        agent = runtime.launcher.agent(now.agent)
        program(now.agent, agent, runtime.launcher.environment(agent, params.launch_env))
    except LaunchError as error:
        return Refusal(refusals.INVALID, str(error))
    later = _unplaced(params, now.provider, config, None)
    kept = {"settings": now.settings, "own_grants": now.own_grants}
    return now, replace(later, account_home=now.account_home, **kept)


def _placement(params: CreateParams, config: Config) -> Placement | None:
    """None for the host's own machine, where any conversation to be resumed is."""
    asked, cluster = params.placement or Placement(), config.cluster
    if asked == Placement((LOCAL,)) or handle_of(params) or params.location:
        return None
    if LOCAL in asked.on:
        raise ValueError(f"`{LOCAL}` is the host's own machine, which has no labels or shares.")
    if not cluster.address:
        if asked != Placement():
            raise ValueError("That needs a cluster: set `address` under [cluster] in config.toml.")
        return None
    return Placement(asked.on, asked.cpus or cluster.cpus, asked.memory_mib or cluster.memory_mib)


def _unplaced(
    params: CreateParams, provider: str, config: Config, placement: Placement | None
) -> Identity:
    if repository := params.repository:
        name, wanted = repository.url, Unplaced(None, config.allowed_roots)
    else:
        name, wanted = _workspace(params, config)
    is_set_up = params.setup or params.new_worktree or repository
    return Identity(
        session_id=params.envelope.session_id,
        epoch=new_epoch(),
        agent=params.agent,
        provider=provider,
        cwd=wanted.directory or name,
        location=Location(ANY_NODE if placement else LOCAL, None, name, "folder"),
        account_home=AccountHome(CODECS[provider].home_variable, "/"),
        settings=params.settings,
        placement=placement,
        clone=Clone(repository.url, repository.ref) if repository else None,
        unplaced=wanted,
        setup=SetupWanted(params.envelope.session_id, params.setup) if is_set_up else None,
    )


def _here(site: Site, identity: Identity, params: CreateParams) -> Identity:
    cwd, location = workspaces.located(site, identity, LOCAL)
    agent = site.launcher.agent(identity.agent)
    home = params.account_home or site.launcher.account_home(agent, params.launch_env)
    return replace(identity, cwd=cwd, location=location, account_home=home, unplaced=None)


def _settings(
    site: Site, identity: Identity, launch_env: Mapping[str, str] | None, named: Collection[str]
) -> Settings:
    launcher, codec, why = site.launcher, CODECS[identity.provider], None
    given, wants = identity.settings, "sandbox" in named
    by_host = wants and fitting.is_confined_by_host(identity)
    if by_host:
        given = replace(given, sandbox=replace(given.sandbox, hide_keys=True))
    # On a cluster, only a node that can give that sandbox takes it.
    if not (identity.placement and (codec.sandbox_needs_programs or by_host)):
        env = launcher.environment(launcher.agent(identity.agent), launch_env)
        why = (
            fitting.why_no_sandbox(identity.provider, env) if by_host else codec.why_no_sandbox(env)
        )
    if given.confine_checks and not identity.placement:
        bubblewrap.program()
    settings = honoured(identity.agent, given, codec.unhonoured(given), why, wants_sandbox=wants)
    guardian = launcher.settings().guardian
    if settings.approvals_reviewer == "auto_review":
        policy.reviewing_agent(launcher, guardian, identity.agent)
        policy.policy(guardian, site.private_folder)
    if "circuitBreakAction" in named:
        return settings
    return replace(settings, circuit_break_action=guardian.circuit_break_action)


def _widened(site: Site, identity: Identity, launch_env: Mapping[str, str] | None) -> Identity:
    """A node's settings for an agent are not known until the session is there."""
    if identity.settings.sandbox.is_open:
        return identity
    defaults = site.launcher.settings().sandbox
    sandbox, own = identity.settings.sandbox.widened(defaults.grants), None
    inherits = defaults.inherit or CODECS[identity.provider].applies_own_grants
    if inherits and sandbox.mode == "workspace-write" and not identity.placement:
        home = site.launcher.account_home(site.launcher.agent(identity.agent), launch_env)
        own = CODECS[identity.provider].own_grants(Path(home.path)).without(sandbox)
        sandbox = sandbox.widened(own)
    return replace(fitting.with_sandbox(identity, sandbox), own_grants=own)


def as_honoured(site: Site, identity: Identity) -> Settings:
    """What its agent makes of its settings, if the client has named none. It may block."""
    return _settings(site, identity, None, ())


def checked_change(
    identity: Identity, patch: SettingsPatch, runtime: Runtime
) -> SettingsPatch | Refusal:
    """As it will be applied, if the session's agent can honour it. It may block."""
    settings, launcher = patch.over(identity.settings), runtime.launcher
    if patch.sandbox and fitting.is_confined_by_host(replace(identity, settings=settings)):
        patch = replace(patch, sandbox=replace(patch.sandbox, hide_keys=True))
    try:
        if patch.confine_checks:
            runtime.machine(identity).do(agent_io.require_sandbox)
        why = runtime.machine(identity).do(agent_io.why_no_sandbox, identity)
        unfit = CODECS[identity.provider].unhonoured(settings)
        honoured(identity.agent, settings, unfit, why, wants_sandbox=patch.sandbox is not UNSET)
        if patch.approvals_reviewer == "auto_review":
            policy.reviewing_agent(launcher, launcher.settings().guardian, identity.agent)
    except HeldUpError as held:
        return held.refusal
    except (LaunchError, ValueError) as error:
        return Refusal(refusals.INVALID, str(error))
    return patch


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


def _workspace(params: CreateParams, config: Config) -> tuple[str, Unplaced]:
    kind, _, name = (params.worktree or "").partition(":")
    name = params.location.workspace_id if params.location else name
    configured = config.workspaces.get(name) if kind != "path" else None
    if not configured and not name.startswith("/"):
        raise ValueError(f"{name!r} is neither an absolute path nor a workspace in config.toml.")
    roots = None if configured else config.allowed_roots
    return name, Unplaced(
        configured or name, roots, params.new_worktree, params.base, params.branch
    )
