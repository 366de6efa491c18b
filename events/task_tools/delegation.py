"""What passes from one agent to another: a prompt in its envelope, and never more privilege."""

from __future__ import annotations

import re
from html import escape

from moorage.events.model.base import Shape
from moorage.events.model.settings import Sandbox, Settings

ENVELOPE_ALLOWANCE_BYTES = 256

_ENVELOPE = re.compile(
    "<codex_delegation>\n  <source_thread_id>([^<>]*)</source_thread_id>\n"
    "  <input>([^<>]*)</input>\n</codex_delegation>"
)
_MODES = ("read-only", "workspace-write", "danger-full-access")


class Delegated(Shape, frozen=True):
    source_thread_id: str
    input: str


def wrap(source_thread_id: str, prompt: str) -> str:
    source, text = (escape(each, quote=False) for each in (source_thread_id, prompt))
    return (
        f"<codex_delegation>\n  <source_thread_id>{source}</source_thread_id>\n"
        f"  <input>{text}</input>\n</codex_delegation>"
    )


def unwrap(text: str) -> Delegated | None:
    found = _ENVELOPE.fullmatch(text)
    return Delegated(*map(_unescaped, found.groups())) if found else None


def _unescaped(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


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
