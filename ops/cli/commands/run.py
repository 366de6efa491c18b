"""`moorage run`."""

from __future__ import annotations

import asyncio
import dataclasses
import sys
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from moorage.events.model.goal import MAX_OBJECTIVE_CHARS
from moorage.events.model.items import Block, Status, text_of
from moorage.events.model.session import Session
from moorage.events.model.settings import Settings
from moorage.events.projections.declined import declined
from moorage.events.text.wording import unconfined
from moorage.ops import config
from moorage.ops.cli import task_options
from moorage.ops.cli.autostart import ensure_running
from moorage.ops.cli.commands import wait
from moorage.ops.cli.display.plain import report, tell
from moorage.ops.cli.display.screens import Gesture
from moorage.ops.cli.following import Follower
from moorage.ops.cli.host_description import defaults_for
from moorage.ops.cli.lookup import launch_env, read_message
from moorage.ops.cli.outcome import INTERRUPTED
from moorage.ops.cli.target import Target
from moorage.ops.cli.task_options import TaskOptions, with_sessions_found
from moorage.ops.cli.watching import (
    EXIT_CODES,
    RECONNECT_S,
    conclude,
    has_terminal,
    screen_for,
    signals_as_gestures,
)
from moorage.ops.client import Client, NewTask, RefusedError, Settled
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import MoorageError, UsageError

PROOF_PATIENCE_S = 1
# Who approves, and what the sandbox leaves out, which nobody is there to read later.
TOLD_AT_ONCE = ("provider-mode", "provider-warning")
OPEN_CHECK = "The check runs outside the sandbox, with your rights. To confine it: --confine-check"


@dataclass(frozen=True)
class RunRequest:
    text: str
    options: TaskOptions
    title: str | None
    key: str | None
    detach: bool
    plan: bool = False

    @property
    def is_task(self) -> bool:
        """Whether it needs the queue, even on a host that has no limit."""
        own = self.options
        is_timed = self.detach and own.timeout is not None
        return bool(own.after or own.priority is not None or own.land or own.fallback or is_timed)


Start = Callable[[Client, asyncio.Queue[Gesture]], Coroutine[None, None, Session | int]]


def run(target: Target, request: RunRequest) -> int:
    options = request.options
    message = read_message(target, request.text, [*map(Path, options.image)])
    wait.check_timeout(options.timeout)
    text = text_of(tuple(message))
    is_too_much = options.image or len(text.strip()) > MAX_OBJECTIVE_CHARS
    if options.is_goal and is_too_much and not request.is_task:
        advice = "Put the rest in a file, and name that."
        raise UsageError(f"A goal has no images, and {MAX_OBJECTIVE_CHARS:,} characters. {advice}")
    if request.plan and (options.is_goal or request.is_task):
        raise UsageError("--plan waits for you, so it does not go with a goal or a queued task.")
    own = defaults_for(target)
    request = dataclasses.replace(request, options=task_options.checked(options, target, own))
    settings = replace(
        config.session_settings(options.approvals or own.default_approvals, None),
        headless=not (has_terminal() or request.detach or options.wait_for_person),
        confine_checks=options.confine_check,
        instructions=options.instructions,
        command_env=options.command_env(own),
    )
    if sandbox := task_options.sandbox_of(options, target, own):
        settings = replace(settings, sandbox=sandbox)
    start: Start
    if request.is_task:
        task = task_options.as_task(options, target, own)
        task = replace(task, text=text, title=request.title, headless=settings.headless)
    else:
        agent, schema = options.agent or own.default_agent, options.read_schema()
        start = partial(_start, target, request, message, agent, settings, schema)
    if not target.url:
        ensure_running(data_folder(target.data))
    if request.is_task:
        start = partial(_add, target, with_sessions_found(target, [task])[0], request.key)
    if options.check and options.confine_check is None and not own.confines_checks:
        tell(OPEN_CHECK)
    return asyncio.run(_run(target, request, start, settings))


async def _run(target: Target, request: RunRequest, start: Start, settings: Settings) -> int:
    gestures = signals_as_gestures(("interrupt", "terminate", "detach"))
    if request.options.timeout is not None and not request.is_task:  # the host times a task
        asyncio.get_running_loop().call_later(
            request.options.timeout, gestures.put_nowait, "timeout"
        )
    async with Client(target.data, url=target.url, reconnect_seconds=RECONNECT_S) as client:
        starting = asyncio.create_task(start(client, gestures))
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


async def _add(
    target: Target, task: NewTask, key: str | None, client: Client, _: asyncio.Queue[Gesture]
) -> Session:
    added = await client.add_tasks([task], key=key and f"run:{key}"[:256], env=launch_env(target))
    for warning in added.warnings:
        tell(warning)
    return await client.describe(added.tasks[0].session_id or "")


async def _start(
    target: Target,
    request: RunRequest,
    message: list[Block],
    agent: str,
    settings: Settings,
    schema: str | None,
    client: Client,
    gestures: asyncio.Queue[Gesture],
) -> Session | int:
    """The session with its first message stored, or the exit code if it was called off."""
    env, key, options = launch_env(target), request.key, request.options
    session = await client.create(
        options.directory,
        agent=agent,
        settings=settings,
        key=key,
        env=env,
        worktree=options.has_worktree,
        base=options.base,
        branch=options.branch,
        setup=options.setup,
        repo=options.repo,
        ref=options.ref,
        placement=options.placement,
        output_schema=schema,
    )
    if not session.preview and (where := _whereabouts(session, is_followed=not request.detach)):
        tell(where)
    session_id, is_new = session.session_id, not session.preview
    if session.settings.sandbox.mode != settings.sandbox.mode:
        tell(unconfined(session.agent, session.settings))
    elif settings.approvals_reviewer != "user" and settings.sandbox.mode == "danger-full-access":
        tell(
            f"With full access, the Guardian sees only what {agent} still asks about, if anything."
        )
    try:
        if is_new and options.model:
            await client.set_option(session_id, "model", options.model)
        if is_new and options.effort:
            await client.set_option(session_id, "effort", options.effort)
        if is_new and options.usd is not None:
            await client.set_cap(session_id, options.usd, scope="session")
        if is_new and request.plan:
            await client.set_planning(session_id, True, env=env)
        if is_new and request.title:
            await client.rename(session_id, request.title)
        if is_new and not gestures.empty():
            if (gesture := gestures.get_nowait()) != "detach":
                await client.delete(session_id)
                return EXIT_CODES[str(gesture)]
            gestures.put_nowait(gesture)
        if options.is_goal:
            if is_new:
                objective = text_of(tuple(message))
                await client.set_goal(
                    session_id, objective, budget=options.budget, check=options.check, env=env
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
    if session.task:  # it has no directory until it starts
        return None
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
