"""`moorage run`."""

from __future__ import annotations

import asyncio
import dataclasses
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace

from moorage.events.model.goal import MAX_OBJECTIVE_CHARS
from moorage.events.model.items import Block, Status, text_of
from moorage.events.model.places import LOCAL, Label, Placement
from moorage.events.model.session import Session
from moorage.events.model.settings import Settings
from moorage.events.projections.declined import declined
from moorage.ops import config, protocol
from moorage.ops.cli.autostart import ensure_running
from moorage.ops.cli.commands import wait
from moorage.ops.cli.display.plain import report, tell
from moorage.ops.cli.display.screens import Gesture
from moorage.ops.cli.following import Follower
from moorage.ops.cli.host_description import defaults_for
from moorage.ops.cli.lookup import launch_env, read_message
from moorage.ops.cli.outcome import INTERRUPTED
from moorage.ops.cli.target import Target
from moorage.ops.cli.watching import (
    EXIT_CODES,
    RECONNECT_S,
    conclude,
    has_terminal,
    screen_for,
    signals_as_gestures,
)
from moorage.ops.cli.widening import Widening
from moorage.ops.client import Client, RefusedError, Settled
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import MoorageError, UsageError

PROOF_PATIENCE_S = 1
# Who approves, and what the sandbox leaves out, which nobody is there to read later.
TOLD_AT_ONCE = ("provider-mode", "provider-warning")
OPEN_CHECK = "The check runs outside the sandbox, with your rights. To confine it: --confine-check"


@dataclass(frozen=True)
class RunRequest:
    text: str
    images: list[Path]
    agent: str | None
    cwd: Path | None
    model: str | None
    effort: str | None
    title: str | None
    key: str | None
    timeout_s: float | None
    approvals: str | None
    sandbox: str | None
    detach: bool
    wait_for_person: bool
    goal: bool = False
    budget: int | None = None
    check: str | None = None
    worktree: bool = False
    base: str | None = None
    branch: str | None = None
    setup: str | None = None
    repo: str | None = None
    ref: str | None = None
    on: tuple[str, ...] = ()
    cpus: float | None = None
    memory_mib: int | None = None
    widening: Widening = dataclasses.field(default_factory=Widening)
    confine_check: bool | None = None


def run(target: Target, request: RunRequest) -> int:
    message = read_message(target, request.text, request.images)
    wait.check_timeout(request.timeout_s)
    if request.goal and (
        request.images or len(text_of(tuple(message)).strip()) > MAX_OBJECTIVE_CHARS
    ):
        advice = "Put the rest in a file, and name that."
        raise UsageError(f"A goal has no images, and {MAX_OBJECTIVE_CHARS:,} characters. {advice}")
    if request.detach and request.timeout_s is not None:
        raise UsageError(
            "--timeout needs `run` to stay. With --detach, use `moorage wait --timeout`."
        )
    request, folder = _with_source_checked(request), data_folder(target.data)
    own = defaults_for(target)
    is_here = not own.has_cluster or LOCAL in request.on
    mode = (
        request.sandbox or own.default_sandbox or ("workspace-write" if request.widening else None)
    )
    settings = replace(
        config.session_settings(request.approvals or own.default_approvals, mode),
        headless=not (has_terminal() or request.detach or request.wait_for_person),
        confine_checks=request.confine_check,
    )
    if request.widening:
        settings = replace(
            settings, sandbox=request.widening.of(settings.sandbox, target, is_here=is_here)
        )
    if not target.url:
        if is_here and request.cwd and not request.cwd.expanduser().is_dir():
            raise MoorageError(
                f"There is no directory {request.cwd}. Create it, or choose another --cwd."
            )
        ensure_running(folder)
    if request.check and request.confine_check is None and not own.confines_checks:
        tell(OPEN_CHECK)
    return asyncio.run(_run(target, request, message, request.agent or own.default_agent, settings))


def _with_source_checked(request: RunRequest) -> RunRequest:
    try:
        msgspec.convert(request.on, Annotated[tuple[Label, ...], msgspec.Meta(max_length=16)])
    except msgspec.ValidationError as error:
        raise UsageError(
            "--on takes a node's name, LABEL or LABEL=VALUE, up to 16 times."
        ) from error
    if request.repo is None:
        if request.ref is not None:
            raise UsageError("--ref needs --repo.")
        return request
    if request.base or request.branch:
        raise UsageError("--base and --branch are for a worktree. With --repo, use --ref.")
    if request.cwd or request.worktree:
        raise UsageError("--repo makes a directory of its own, so it takes no --cwd or --worktree.")
    repo = os.path.abspath(request.repo) if os.path.exists(request.repo) else request.repo
    try:
        protocol.Repository(repo, request.ref)
    except ValueError as error:
        raise UsageError(f"{str(error)[0].upper()}{str(error)[1:]}.") from error
    return dataclasses.replace(request, repo=repo)


async def _run(
    target: Target, request: RunRequest, message: list[Block], agent: str, settings: Settings
) -> int:
    gestures = signals_as_gestures(("interrupt", "terminate", "detach"))
    if request.timeout_s is not None:
        asyncio.get_running_loop().call_later(request.timeout_s, gestures.put_nowait, "timeout")
    async with Client(target.data, url=target.url, reconnect_seconds=RECONNECT_S) as client:
        starting = asyncio.create_task(
            _start(client, target, request, message, agent, settings, gestures)
        )
        # The first signal lets the start finish, so that it can be undone. A second does not wait.
        while not (await asyncio.wait([starting], timeout=0.1))[0]:
            if gestures.qsize() > 1:
                return INTERRUPTED
        if isinstance(session := starting.result(), int):
            return session
        if request.detach:
            for item in await client.items(session.session_id):
                if isinstance(item.body, Status) and item.body.presentation in TOLD_AT_ONCE:
                    tell(item.body.text)
            report(target, {"sessionId": session.session_id}, session.session_id)
            return 0
        screen = screen_for(target, client, session, sys.stderr)
        ending = await Follower(client, screen, gestures, launch_env(target)).follow(
            until_done=True, until_asked=settings.headless
        )
        if ending is None:
            ending = await client.wait(session.session_id)
        if (
            isinstance(ending, str)
            and ending in EXIT_CODES
            and await _called_off(client, session.session_id)
        ):
            return EXIT_CODES[str(ending)]
        is_listed = isinstance(ending, Settled) and settings.headless
        refused = declined(await client.items(session.session_id)) if is_listed else []
    for each in refused:
        if each.by == "guardian":
            tell(f"Denied by the Guardian: {each.action}\n  {each.reason}")
        elif each.by == "rule":
            tell(f"Denied: {each.action}\n  by {each.reason}")
        else:
            tell(f"Declined, with no terminal to ask in (see --wait-for-person): {each.action}")
    return conclude(target, session, ending, refused)


async def _called_off(client: Client, session_id: str) -> bool:
    """Or its turn would start later, with nobody watching."""
    if (await client.describe(session_id)).provider_handle is not None:
        return False
    await client.delete(session_id)
    tell("Called off before its agent had started. The session is deleted.")
    return True


async def _start(
    client: Client,
    target: Target,
    request: RunRequest,
    message: list[Block],
    agent: str,
    settings: Settings,
    gestures: asyncio.Queue[Gesture],
) -> Session | int:
    """The session with its first message stored, or the exit code if it was called off."""
    env, key = launch_env(target), request.key
    placement = Placement(request.on, request.cpus, request.memory_mib)
    session = await client.create(
        (request.cwd or Path()).expanduser(),
        agent=agent,
        settings=settings,
        key=key,
        env=env,
        worktree=request.worktree,
        base=request.base,
        branch=request.branch,
        setup=request.setup,
        repo=request.repo,
        ref=request.ref,
        placement=None if placement == Placement() else placement,
    )
    if not session.preview and (where := _whereabouts(session, is_followed=not request.detach)):
        tell(where)
    session_id, is_new = session.session_id, not session.preview
    if session.settings.sandbox.mode != settings.sandbox.mode:
        tell(unconfined(session))
    elif settings.approvals_reviewer != "user" and settings.sandbox.mode == "danger-full-access":
        tell(
            f"With full access, the Guardian sees only what {agent} still asks about, if anything."
        )
    try:
        if is_new and request.model:
            await client.set_option(session_id, "model", request.model)
        if is_new and request.effort:
            await client.set_option(session_id, "effort", request.effort)
        if is_new and request.title:
            await client.rename(session_id, request.title)
        if is_new and not gestures.empty():
            if (gesture := gestures.get_nowait()) != "detach":
                await client.delete(session_id)
                return EXIT_CODES[str(gesture)]
            gestures.put_nowait(gesture)
        if request.goal:
            if is_new:
                objective = text_of(tuple(message))
                await client.set_goal(
                    session_id, objective, budget=request.budget, check=request.check, env=env
                )
            return await client.describe(session_id)
        sending = asyncio.create_task(client.send(session_id, message, key=key, env=env))
        # Some agents give no proof until the model speaks. That wait is shown, and can be ended.
        while not (await asyncio.wait([sending], timeout=PROOF_PATIENCE_S))[0]:
            if is_new and (session := await client.describe(session_id)).preview:
                sending.cancel()
                return session
        sent = sending.result()
    except RefusedError:
        if is_new and not (await client.describe(session_id)).preview:
            await client.delete(session_id)
        raise
    if sent.dispatch_state == "rejected":
        raise MoorageError(f"The message was not delivered: {sent.reason}")
    return await client.describe(session_id)


def _whereabouts(session: Session, *, is_followed: bool) -> str | None:
    node = f" on node {session.node}" if session.node else ""
    delay = session.status.waiting_for
    waits = f"Waiting for {delay.text}." if delay and not is_followed else None  # or it is shown
    if delay and not delay.step:
        return waits
    where = f"Working in {session.cwd}{node}." if node or session.clone else None
    if tree := session.worktree:
        start = tree.base or "the last commit"
        where = f"Working in {tree.path}{node}, on the branch {tree.branch}, from {start}."
    return "\n".join(filter(None, (where, waits)))


def unconfined(session: Session) -> str:
    asks = session.settings.approval_policy != "never"
    how = "what it is allowed, or does not ask about, runs" if asks else "its commands run unasked,"
    way = "To confine it: --sandbox workspace-write"
    return f"{session.agent} has no sandbox here: {how} with your full rights. {way}"
