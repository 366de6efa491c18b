"""What a thread that an agent starts may do, and which threads an agent may set to work."""

from __future__ import annotations

from moorage.events.model.settings import Sandbox, Settings

_MODES = ("read-only", "workspace-write", "danger-full-access")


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
    return sandbox.network_access <= limit.network_access and (reads_only or not writes_more)


def writes_elsewhere(sandbox: Sandbox, cwd: str, limit: Sandbox, limit_cwd: str | None) -> bool:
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
