"""A session's settings as the parameters of a Codex thread, and whether Codex applied them."""

from __future__ import annotations

from collections.abc import Mapping

from moorage.actors.codecs import attachments, host_tools, proposals
from moorage.actors.codecs.codex import unreported
from moorage.actors.codecs.codex.wire import Known
from moorage.actors.codecs.wire import Json, optional
from moorage.events.model import hosts
from moorage.events.model.identity import Identity
from moorage.events.model.settings import Sandbox, Settings
from moorage.events.task_tools import tools

PROFILE = "moorage"

_SANDBOX_TYPES = {
    "read-only": "readOnly",
    "workspace-write": "workspaceWrite",
    "danger-full-access": "dangerFullAccess",
}
# Under "never" a required tool would fail, or with full access run unasked.
_ONLY_MCP_ASKS = {
    "granular": {
        **dict.fromkeys(("sandbox_approval", "rules", "skill_approval"), False),
        "request_permissions": False,
        "mcp_elicitations": True,
    }
}
_NOT_FOR_REVIEWERS = (
    *("agents.enabled", "features.multi_agent", "features.apps", "features.plugins"),
    *("features.hooks", "features.memories", "features.view_image", "features.sleep_tool"),
    *("features.image_generation", "features.default_mode_request_user_input"),
    *("tools.experimental_request_user_input.enabled", "skills.include_instructions"),
)


def known(config: Json, identity: Identity) -> Known:
    servers = optional(config.get("mcp_servers"), dict) or {}
    provider = identity.settings.model_provider or config.get("model_provider")
    return Known(
        {name: list(server.get("tools") or ()) for name, server in servers.items()},
        provider if provider in (config.get("model_providers") or ()) else None,
        _trust(optional(config.get("projects"), dict) or {}, identity),
    )


def _trust(projects: Json, identity: Identity) -> str | None:
    """Codex cannot find the main checkout of a worktree that has a git folder of its own.

    Left alone it trusts any folder that it may write, and adds that to the user's settings.
    """
    if not (identity.worktree and identity.twin):
        return None
    named = (projects.get(each or "") or {} for each in (identity.twin, identity.worktree.source))
    unnamed = None if identity.settings.sandbox.mode == "read-only" else "trusted"
    return next(filter(None, (each.get("trust_level") for each in named)), unnamed)


def of_known_servers(required_tools: tuple[str, ...], user: Known) -> tuple[str, ...]:
    """Codex refuses settings for a server that it does not have."""
    return tuple(name for name in required_tools if name.partition("/")[0] in user.servers)


def thread_params(
    identity: Identity, limits: Mapping[str, str], user: Known, required_tools: tuple[str, ...]
) -> Json:
    """Every setting, every time: a resume forgets what it is not told."""
    settings = identity.settings
    config: Json = {
        "features.instant_interrupt": False,  # a steer must not cut the model's stream
        "features.default_mode_request_user_input": True,
        "suppress_unstable_features_warning": True,
    }
    params: Json = {
        "cwd": identity.cwd,
        "approvalPolicy": _approval_policy(settings, required_tools),
        "approvalsReviewer": "user",
        "developerInstructions": settings.instructions,
        "modelProvider": settings.model_provider,
        "config": config,
    }
    if settings.sandbox.mode == "danger-full-access":
        params["sandbox"] = "danger-full-access"
    else:
        config["default_permissions"] = PROFILE
        config[f"permissions.{PROFILE}"] = _profile(settings.sandbox, limits)
    if user.trust and identity.worktree:
        folders = (identity.cwd, identity.worktree.path)
        config["projects"] = {each: {"trust_level": user.trust} for each in folders}
    if is_proxied(settings.sandbox):
        config["features.network_proxy"] = True
    if offers_network(settings):
        config["features.request_permissions_tool"] = True
        config["features.exec_permission_approvals"] = True
    revision = {} if identity.is_reviewer else attachments.revision_of(settings.instructions)
    if settings.command_env is not None:
        own = settings.command_env | revision
        config["shell_environment_policy"] = {"inherit": "none", "set": own, "include_only": []}
    else:
        config |= {f"shell_environment_policy.set.{k}": v for k, v in revision.items()}
    if identity.is_reviewer:
        params |= {"baseInstructions": settings.instructions, "developerInstructions": ""}
        params["threadSource"] = proposals.KIND
        config |= _isolation(identity, user)
    else:
        config |= _asking(required_tools, user) | unreported.SETTINGS
    return params


def dynamic_tools(identity: Identity) -> list[Json] | None:
    listed = [{"type": "function"} | tools.definition(name) for name in tools.offered(identity)]
    space = {"type": "namespace", "name": tools.NAMESPACE, "description": "Tools of the host."}
    return [space | {"tools": listed}] if listed else None


def bridged(bridge: tuple[str, ...]) -> Json:
    """For a thread that was started without them, since only a start takes dynamic tools."""
    server = {"command": bridge[0], "args": bridge[1:], "omit_tools_from": ["deferred"]}
    how = {"default_tools_approval_mode": "approve", "tool_timeout_sec": host_tools.CALL_TIMEOUT_S}
    return {f"mcp_servers.{tools.NAMESPACE}": server | how}


def _approval_policy(settings: Settings, required_tools: tuple[str, ...]) -> object:
    asks_for_some = settings.approval_policy == "never" and required_tools
    return _ONLY_MCP_ASKS if asks_for_some else settings.approval_policy


def _asking(required_tools: tuple[str, ...], user: Known) -> Json:
    """By dotted keys, since a whole table would replace one that is given on the command line."""
    config: Json = {}
    for name, tool in proposals.servers_and_tools(required_tools):
        # The user's word on a tool would beat ours on its server.
        for each in [tool] if tool else user.servers[name]:
            config.setdefault(f"mcp_servers.{name}.tools", {})[each] = {"approval_mode": "prompt"}
        config |= {} if tool else {f"mcp_servers.{name}.default_tools_approval_mode": "prompt"}
    return config


def _isolation(identity: Identity, user: Known) -> Json:
    config: Json = dict.fromkeys(_NOT_FOR_REVIEWERS, False)
    config |= {"web_search": "disabled", "project_doc_max_bytes": 0, "notify": []}
    config |= {f"mcp_servers.{name}.enabled": False for name in user.servers}
    # The agent under review may have written the workspace's own settings.
    config["project_root_markers"] = []
    config["projects"] = {identity.cwd: {"trust_level": "untrusted"}}
    config["shell_environment_policy"] = {"inherit": "core"}
    if user.own_provider and "." not in user.own_provider:
        headers = f"model_providers.{user.own_provider}.http_headers"
        config[f"{headers}.{proposals.KIND_HEADER}"] = proposals.KIND
    return config


def offers_network(settings: Settings) -> bool:
    """Under a profile with a denied path, even an approved command stays off the network.

    So the model needs ways to ask for it: with one command, or for the rest of a turn. Its proxy
    lets nothing past the allowed hosts, so there an approval would be in vain.
    """
    sandbox = settings.sandbox
    shut = sandbox.mode != "danger-full-access" and not sandbox.network_access
    return shut and not is_proxied(sandbox) and settings.approval_policy == "on-request"


def _profile(sandbox: Sandbox, limits: Mapping[str, str]) -> Json:
    writes = sandbox.mode == "workspace-write"
    filesystem = dict.fromkeys(sandbox.writable_roots if writes else (), "write")
    if sandbox.exclude_slash_tmp:
        filesystem[":slash_tmp"] = "read"
    if sandbox.exclude_tmpdir_env_var:
        filesystem[":tmpdir"] = "read"
    return {
        "extends": ":workspace" if writes else ":read-only",
        "filesystem": filesystem | dict(limits),
        "network": _network(sandbox),
    }


def is_proxied(sandbox: Sandbox) -> bool:
    return bool(sandbox.allowed_hosts) and not (sandbox.network_access or sandbox.is_open)


def _network(sandbox: Sandbox) -> Json:
    if not is_proxied(sandbox):
        return {"enabled": sandbox.network_access}
    names = (hosts.parts(each)[0] for each in sandbox.allowed_hosts)
    return {"enabled": True, "domains": dict.fromkeys(names, "allow")}


def ignored(settings: Settings, required_tools: tuple[str, ...], result: Json) -> str | None:
    wanted, sandbox = settings.sandbox, result.get("sandbox") or {}
    sandboxed = wanted.mode != "danger-full-access"
    profile = (result.get("activePermissionProfile") or {}).get("id")
    policy = _approval_policy(settings, required_tools)
    applied = {
        "approval policy": result.get("approvalPolicy") == policy,
        "approvals reviewer": result.get("approvalsReviewer") == "user",
        "sandbox": sandbox.get("type") == _SANDBOX_TYPES[wanted.mode],
        "permissions": not sandboxed or profile == PROFILE,
        "network setting": not sandboxed
        or wanted.network_access
        or is_proxied(wanted)
        or not sandbox.get("networkAccess"),
        "model provider": settings.model_provider in (None, result.get("modelProvider")),
    }
    return next((name for name, holds in applied.items() if not holds), None)
