"""Starting `claude`: which conversation, in what sandbox."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from moorage.actors.codecs import attachments, own_grants, programs, proposals
from moorage.actors.codecs.claude import transcript, wire
from moorage.actors.codecs.codec import Finding, Launch
from moorage.actors.codecs.wire import MALFORMED, Json
from moorage.actors.errors import LaunchError
from moorage.events.model import hosts
from moorage.events.model.conversation import ClaudeHandle, conversation_id
from moorage.events.model.effects import Open
from moorage.events.model.identity import Identity
from moorage.events.model.settings import Sandbox
from moorage.events.task_tools.tools import NAMESPACE

HOME_VARIABLE, DEFAULT_HOME = "CLAUDE_CONFIG_DIR", ".claude"
TESTED = (2, 1, 358)

_ARGUMENTS = (
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    *("--include-partial-messages", "--permission-prompt-tool", "stdio"),
    *("--system-prompt-snapshot", "off"),  # or a resume would ignore the instructions
)
_AS_REVIEWER = (
    *("--tools", "Read,Grep,Glob", "--safe-mode", "--setting-sources", "user"),
    *("--strict-mcp-config", "--disable-slash-commands"),
)
_HEADERS_VARIABLE = "ANTHROPIC_CUSTOM_HEADERS"
_FILE_TOOLS = ["Edit", "Write", "NotebookEdit"]
_PROJECT_FILES = (".mcp.json", ".claude/settings.json", ".claude/settings.local.json")


def locate(env: Mapping[str, str]) -> str:
    return programs.locate("claude", env, [".claude/local"])


def with_home(env: Mapping[str, str], home: str) -> dict[str, str]:
    """Naming even the default folder makes Claude Code look elsewhere for its login and state."""
    if env.get(HOME_VARIABLE) != home and home == os.path.join(env.get("HOME", ""), DEFAULT_HOME):
        return {name: value for name, value in env.items() if name != HOME_VARIABLE}
    return {**env, HOME_VARIABLE: home}


def why_no_sandbox(env: Mapping[str, str]) -> str | None:
    needed = ("bwrap", "socat") if sys.platform == "linux" else ()
    if all(shutil.which(each, path=env.get("PATH", "")) for each in needed):
        return None
    return "its sandbox needs bubblewrap and socat, which are not both installed"


def launch(bare: Launch, opening: Open, private_folder: str) -> Launch:
    identity = opening.identity
    confined = _confinement(identity, private_folder, opening.hidden, opening.fixed)
    command = (*bare.command, *_ARGUMENTS, "--settings", json.dumps(confined))
    command += ("--permission-mode", wire.permission_mode(identity), *_conversation(opening))
    env = {**bare.env, "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1"}
    # Or a `cd` would last, and no request says where its command runs.
    env["CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR"] = "1"
    # Of a failed command it reads only so much, from the start. Its model is shown no more for it.
    env.setdefault("BASH_MAX_OUTPUT_LENGTH", "150000")
    env |= attachments.revision_of(identity.settings.instructions)
    notice = None
    if opening.bridge:
        server = {"command": opening.bridge[0], "args": opening.bridge[1:], "alwaysLoad": True}
        command += (f"--mcp-config={json.dumps({'mcpServers': {NAMESPACE: server}})}",)
    if identity.is_reviewer:
        command += _AS_REVIEWER
        headers = (env.get(_HEADERS_VARIABLE), f"{proposals.KIND_HEADER}: {proposals.KIND}")
        env[_HEADERS_VARIABLE] = "\n".join(filter(None, headers))
    elif "sandbox" in confined and (file := _untrusted_file(identity, env)):
        command += ("--setting-sources", "user")
        where = f"in {identity.twin}" if identity.twin else "there"
        notice = (
            f"{file} could run commands outside the sandbox, so this folder's settings, MCP "
            f"servers and CLAUDE.md are left out. To have them, run `claude` {where} and trust it."
        )
    # At the end of its input it would go on with the turn, and treat an open approval as denied.
    return Launch(command, env, stops_at_end_of_input=False, notice=notice)


def _untrusted_file(identity: Identity, env: Mapping[str, str]) -> Path | None:
    """With no terminal, Claude Code does not ask whether a folder is trusted."""
    cwd, twin = Path(identity.cwd), Path(identity.twin or identity.cwd)
    home, folders = Path(env.get("HOME") or "/"), (cwd, *cwd.parents)
    with suppress(OSError, *MALFORMED):
        state = json.loads(Path(env.get(HOME_VARIABLE) or home, ".claude.json").read_bytes())
        known = (
            state["projects"].get(str(folder), {}) for folder in (*folders, twin, *twin.parents)
        )
        if any(each.get("hasTrustDialogAccepted") for each in known):
            return None
    files = (folder / name for folder in folders if folder != home for name in _PROJECT_FILES)
    return next(filter(os.path.exists, files), None)


def _confinement(
    identity: Identity, private_folder: str, hidden: tuple[str, ...], fixed: tuple[str, ...]
) -> Json:
    """Rules hold back its file tools, and the sandbox its commands. A reviewer runs none."""
    settings, cwd, sandbox = identity.settings, identity.cwd, identity.settings.sandbox
    unread = [f"{private_folder}/**", *hidden, *(f"{path}/**" for path in hidden)]
    permissions: Json = {"deny": [f"{tool}(/{at})" for at in unread for tool in ("Read", "Edit")]}
    permissions["allow"] = [f"mcp__{NAMESPACE}"]
    permissions["disableAutoMode"] = "disable"  # or in plan mode it would approve itself
    permissions |= {"ask": ["Bash", *_FILE_TOOLS]} if identity.held_to else {}
    if sandbox.mode == "danger-full-access" or identity.is_reviewer:
        return {"permissions": permissions}
    writes = sandbox.mode == "workspace-write"
    roots, unwanted = sandbox.writable_roots * writes, _unwanted(identity)
    denied = [private_folder, *hidden, *(() if writes else [cwd])]
    if pattern := next((path for path in (*denied, *roots) if set(path) & set("*?[]")), None):
        raise LaunchError(f"Claude Code's sandbox would take {pattern} for a pattern. Rename it.")
    denied += (*unwanted.writable_roots, *fixed)
    files = {"denyRead": [private_folder, *hidden], "denyWrite": denied, "allowWrite": roots}
    unwritten = (*fixed, *(f"{path}/**" for path in (*unwanted.writable_roots, *fixed)))
    permissions["deny"] += [f"Edit(/{path})" for path in unwritten]
    # Both beat an allow rule of the user's or the project's, which the permission mode does not.
    permissions |= (
        {"blockWritesOutsideWorkingDirectories": True} if writes else {"ask": _FILE_TOOLS}
    )
    return {
        "permissions": permissions | {"additionalDirectories": roots},
        "sandbox": {
            "enabled": True,
            "failIfUnavailable": True,
            "autoAllowBashIfSandboxed": True,
            "allowUnsandboxedCommands": settings.approval_policy != "never",
            "filesystem": files,
            "network": {
                "allowedDomains": sandbox.allowed_hosts,
                "deniedDomains": unwanted.allowed_hosts,
            },
        },
    }


def _unwanted(identity: Identity) -> Sandbox:
    """What the user's settings would add. To deny a folder is to deny the workspace in it."""
    if not own_grants.are_kept_from(identity):
        return Sandbox()
    sandbox = identity.settings.sandbox
    own = own_grants.of_claude(Path(identity.account_home.path))
    opened = (identity.cwd, *sandbox.writable_roots) if sandbox.mode == "workspace-write" else ()
    folders = tuple(
        each
        for each in own.writable_roots
        if not any(Path(each).is_relative_to(at) or Path(at).is_relative_to(each) for at in opened)
    )
    named = tuple(
        each
        for each in own.allowed_hosts
        if not (
            sandbox.network_access or any(hosts.covers(at, each) for at in sandbox.allowed_hosts)
        )
    )
    return Sandbox(writable_roots=folders, allowed_hosts=named)


def _conversation(opening: Open) -> tuple[str, ...]:
    session_id, handle = wire.own_id(opening), opening.handle
    programs.refuse_if_open(session_id, ("--resume", "-r", "--session-id"))
    saved = transcript.own_file(Path(opening.identity.account_home.path), session_id)
    if saved and transcript.has_messages(saved):
        return "--resume", session_id
    if saved:  # cut off before its first message, it can be neither resumed nor begun again
        with suppress(OSError):
            saved.rename(saved.with_suffix(".empty"))
    # A fork is saved only with its first message, so until then it is made anew each time.
    if source := opening.branch.source if opening.branch else opening.copied_from:
        leaf = source.handle.leaf_uuid if isinstance(source.handle, ClaudeHandle) else None
        until = ("--resume-session-at", leaf) if leaf and source.turn_id else ()
        fork = ("--fork-session", "--session-id", session_id, *until)
        return f"--resume={conversation_id(source.handle)}", *fork
    had_turns = opening.recall or (isinstance(handle, ClaudeHandle) and handle.leaf_uuid)
    if handle and had_turns and not opening.may_start_over:
        raise LaunchError(
            f"Claude Code has no conversation {session_id}; by default it deletes one after "
            "30 days. `moorage clear` goes on without it."
        )
    return "--session-id", session_id


def examine(name: str, bare: Launch) -> Iterator[Finding]:
    yield programs.version_finding(name, bare.command, bare.env, TESTED)
    method = None
    with suppress(*MALFORMED):
        status = json.loads(programs.ask([*bare.command, "auth", "status"], bare.env).stdout)
        method = status["authMethod"] if status["loggedIn"] else None
    if method:
        yield Finding(f"{name} login", True, f"logged in ({method})")
    else:
        yield Finding(f"{name} login", False, "not logged in", "Set ANTHROPIC_API_KEY.")
    yield _sandbox(f"{name} sandbox", bare.env)


def _sandbox(subject: str, env: Mapping[str, str]) -> Finding:
    if why := why_no_sandbox(env):
        return Finding(subject, True, f"none: {why}", "Until then, each command needs an approval.")
    if bwrap := shutil.which("bwrap", path=env["PATH"]):
        tried = programs.ask([bwrap, "--unshare-net", "--ro-bind", "/", "/", "true"], env)
        if tried.returncode:
            cause = tried.stderr.decode(errors="replace").strip()[:300]
            return Finding(subject, False, cause, "Allow unprivileged user namespaces.")
    return Finding(subject, True, "its own, for commands; rules hold back its file tools")
