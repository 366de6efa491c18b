"""What a thread that an agent starts may do, and which threads an agent may set to work."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from moorage.events.model import hosts
from moorage.events.model.identity import OUTSIDE, Identity
from moorage.events.model.places import AccountHome
from moorage.events.model.settings import Sandbox, Settings
from moorage.events.task_tools.tools import ToolError

_MODES = ("read-only", "workspace-write", "danger-full-access")


class Facts(NamedTuple):
    """What their machines say of a caller and its target.

    One is `unconfined` if it `may_be_unconfined` and its agent has no sandbox.
    """

    caller_unconfined: bool
    both_unconfined: bool
    target_directory: str  # with links followed
    caller_repository: str | None = None  # needed only if it `goes_by_repository`


class OtherAgent(NamedTuple):
    """An agent that is not the caller's own, as it is on the caller's machine."""

    name: str
    provider: str
    home: AccountHome
    has_sandbox: bool
    asks_for_all: bool
    why_not_confined: str | None  # in the host's sandbox, if it has none
    unhonoured: Callable[[Settings], str | None]


def may_be_unconfined(identity: Identity) -> bool:
    """Such a session asks for want of a sandbox, if its agent has none."""
    asks = identity.settings.approval_policy == "on-request"
    return asks and identity.settings.sandbox.is_open and identity.held_to is None


def goes_by_repository(caller: Identity, target: Identity) -> bool:
    """A program outside has no id to tell the threads that it started by."""
    is_an_outsiders = caller.epoch == target.root == OUTSIDE and caller.node == target.node
    return is_an_outsiders and target.worktree is not None


def check_target(caller: Identity, target: Identity, facts: Facts) -> None:
    """Raises ToolError if the target may do what the caller may not."""
    sandbox, limit = _sandbox(target), _limit(caller, facts.caller_unconfined)
    if not facts.both_unconfined:
        if not is_within(sandbox, limit):
            raise ToolError("That thread's sandbox is wider than yours.")
        cwd, own_cwd = facts.target_directory, caller.cwd if caller.node == target.node else None
        is_own = cwd == target.cwd and _has_started(caller, target, facts.caller_repository)
        if _writes_elsewhere(sandbox, cwd, limit, own_cwd) and not is_own:
            raise ToolError(
                "That thread's sandbox is wider than yours: it writes in another folder."
            )
    if not asks_as_much(target.settings, caller.settings):
        raise ToolError("That thread's approval settings are wider than yours.")


def check_landing(caller: Identity, thread: Identity) -> None:
    """Raises ToolError unless the caller could itself commit that thread's work."""
    if not (caller.worktree or caller.clone):
        raise ToolError("You have no branch of your own to land on.")
    if _sandbox(caller).mode == "read-only":
        raise ToolError("Your sandbox is read-only, so nothing can land on your branch.")
    if not _has_started(caller, thread, None) or thread.node != caller.node:
        raise ToolError("You can land only a thread that you have started.")
    if thread.worktree in (None, caller.worktree):
        raise ToolError("That thread has no worktree of its own, so you have its changes already.")


def inherited(caller: Identity) -> Identity:
    sandbox = caller.settings.sandbox.without(caller.own_grants or Sandbox())
    settings = replace(caller.settings, launch_context=None, sandbox=sandbox)
    return replace(caller, settings=settings, own_grants=None)


def inherited_on(agent: OtherAgent, caller: Identity, *, caller_unconfined: bool) -> Identity:
    """The caller's identity on that agent, held to no more than the caller may do."""
    caller = inherited(caller)
    limit, held_to = _limit(caller, caller_unconfined), None
    settings = replace(caller.settings, sandbox=limit, model_provider=None)
    if not (limit.is_open or agent.has_sandbox):
        if agent.asks_for_all and settings.approval_policy != "never" and not limit.hide_keys:
            settings, held_to = replace(settings, sandbox=Sandbox("danger-full-access")), limit
        elif agent.why_not_confined:
            raise ToolError(
                f"{agent.name} cannot be held to your sandbox: {agent.why_not_confined}."
            )
        else:
            settings = replace(settings, sandbox=replace(limit, hide_keys=True))
    if name := agent.unhonoured(settings):
        raise ToolError(f"{agent.name} cannot honour your setting {name}.")
    other = replace(caller, agent=agent.name, provider=agent.provider, account_home=agent.home)
    return replace(other, settings=settings, held_to=held_to)


def _sandbox(identity: Identity) -> Sandbox:
    return identity.held_to or identity.settings.sandbox


def _limit(caller: Identity, is_unconfined: bool) -> Sandbox:
    """An agent that asks for want of a sandbox has full access on record, but not to give away."""
    return Sandbox() if is_unconfined else _sandbox(caller)


def _has_started(caller: Identity, target: Identity, repository: str | None) -> bool:
    if caller.epoch != OUTSIDE:
        return caller.session_id.lower() in map(str.lower, target.lineage)
    worktree = target.worktree if goes_by_repository(caller, target) else None
    return worktree is not None and worktree.repository == repository


def is_within(sandbox: Sandbox, limit: Sandbox) -> bool:
    if limit.mode == "danger-full-access":
        return True
    if _MODES.index(sandbox.mode) > _MODES.index(limit.mode):
        return False
    writes_more = (
        not all(_is_under(root, limit.writable_roots) for root in sandbox.writable_roots)
        or limit.exclude_slash_tmp > sandbox.exclude_slash_tmp
        or limit.exclude_tmpdir_env_var > sandbox.exclude_tmpdir_env_var
    )
    reads_only = sandbox.mode == "read-only"
    reaches_more = not limit.network_access and (
        sandbox.network_access
        or not all(
            any(hosts.covers(wider, each) for wider in limit.allowed_hosts)
            for each in sandbox.allowed_hosts
        )
    )
    reads_more = limit.hide_keys > sandbox.hide_keys
    return not (reaches_more or reads_more) and (reads_only or not writes_more)


def _writes_elsewhere(sandbox: Sandbox, cwd: str, limit: Sandbox, limit_cwd: str | None) -> bool:
    """Whether a session in `cwd` writes a folder that one in `limit_cwd` cannot.

    `limit_cwd` is None if that one is on another machine.
    """
    if sandbox.mode == "read-only" or limit.mode == "danger-full-access":
        return False
    return limit_cwd is None or not _is_under(cwd, (limit_cwd, *limit.writable_roots))


def _is_under(path: str, roots: tuple[str, ...]) -> bool:
    is_plain = ".." not in path.split("/")
    return is_plain and any(f"{path}/".startswith(f"{root.rstrip('/')}/") for root in roots)


def asks_as_much(settings: Settings, limit: Settings) -> bool:
    """A person may always be asked. The Guardian or nobody may decide only as for the caller."""
    if settings.approval_policy == "never":
        return limit.approval_policy == "never"
    if limit.approval_policy == "never":
        is_free = limit.sandbox.mode == "danger-full-access"
        return is_free or settings.approvals_reviewer == "user"
    return settings.approvals_reviewer in ("user", limit.approvals_reviewer)
