"""One session that an editor has open: its prompts, its cancels, and what watches it."""

from __future__ import annotations

import asyncio
import traceback
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress

from acp import schema

from moorage.events.text.wording import goal_status
from moorage.ops.acp import offers, prompts, updates
from moorage.ops.acp.asking import Asker
from moorage.ops.acp.link import Editor, Host
from moorage.ops.acp.mirror import Mirror
from moorage.ops.client import MoorageError, UnreachableError

POLL_S = 0.05
STOP_TIMEOUT_S = 70  # more than an agent is given to start


class Conversation:
    def __init__(self, host: Host, editor: Editor, session_id: str, cwd: str) -> None:
        self._host, self._client, self._id = host, host.client, session_id
        self._mirror = Mirror(host.client, editor, session_id, cwd)
        self._asker = Asker(host.client, editor, self._mirror)
        self._watchers: list[asyncio.Task[None]] = []
        # Keeps prompts and cancels in the editor's order, so that a cancel hits no later prompt.
        self._in_order = asyncio.Lock()
        self._cancels = 0
        self._config: offers.ConfigOptions = []

    async def open(self, *, replay: bool) -> offers.ConfigOptions:
        await self._mirror.begin(replay=replay)
        config = await self.config_options()
        # Last, so that the reply which names the session goes out before they have anything to say.
        watches = (self._mirror.follow, self._watch_session)
        self._watchers = [asyncio.create_task(self._keep_up(watch)) for watch in watches]
        return config

    async def leave(self) -> None:
        """The agent stays at work."""
        self._asker.withdraw_all()
        for task in self._watchers:
            task.cancel()
        await asyncio.gather(*self._watchers, return_exceptions=True)

    async def config_options(self) -> offers.ConfigOptions:
        self._config = offers.config_options(await self._client.options(self._id))
        return self._config

    async def _keep_up(self, watch: Callable[[], Awaitable[None]]) -> None:
        """A closed session may be woken, and a host may come back at any time."""
        try:
            while True:
                with suppress(UnreachableError):
                    await watch()
                await asyncio.sleep(POLL_S)
                with suppress(UnreachableError):
                    await self._client.history(self._id, limit=1)  # refused, if it is gone
        except ConnectionError:
            pass  # the editor has gone
        except Exception as error:  # nothing awaits this task, so silence would look like a hang
            if not isinstance(error, MoorageError):
                traceback.print_exc()
            with suppress(ConnectionError):
                await self._mirror.tell([updates.note(f"No longer following. {error}")])
        finally:
            if watch == self._mirror.follow:
                await self._mirror.end()

    async def _watch_session(self) -> None:
        async with aclosing(self._client.changes(self._id)) as changes:
            async for change in changes:
                for session in change.sessions:
                    await self._mirror.describe(session)
                await self._asker.know(change.approvals)

    async def prompt(self, asked: prompts.Command | list[prompts.Part]) -> schema.StopReason:
        cancels = self._cancels
        try:
            reason = await self._carry_out(asked)
        except MoorageError:
            if self._cancels == cancels:
                raise
            return "cancelled"
        return reason if self._cancels == cancels else "cancelled"

    async def _carry_out(self, asked: prompts.Command | list[prompts.Part]) -> schema.StopReason:
        async with self._in_order:
            await self._host.ensure_running()
            self._asker.is_quiet = False
            self._asker.ask_again()
            if isinstance(asked, prompts.Command):
                is_working = asked.name == "goal" and await self._goal(asked.argument)
            else:
                await self._send(asked)
                is_working = True
        if asked == prompts.Command("compact", ""):  # outside the lock, so that it can be cancelled
            outcome = await self._client.compact(self._id)
            if outcome.error or outcome.state != "completed":
                raise MoorageError(f"Compacting failed: {outcome.error or 'its end is unknown'}")
        settled = await self._client.wait(self._id, until_asked=False) if is_working else None
        await self._show_the_rest()
        return prompts.stop_reason(settled) if settled else "end_turn"

    async def _show_the_rest(self) -> None:
        await self._mirror.catch_up()
        await self._mirror.describe(await self._client.describe(self._id))
        known = self._config
        if (config := await self.config_options()) != known:
            await self._mirror.tell_if_new([schema.ConfigOptionUpdate(config_options=config)])

    async def _send(self, parts: list[prompts.Part]) -> None:
        blocks = [
            await self._client.upload_image(self._id, part) if isinstance(part, bytes) else part
            for part in parts
        ]
        await self._mirror.without_echo(self._client.send(self._id, blocks, env=self._host.env))

    async def _goal(self, argument: str) -> bool:
        """Whether it has set the agent to work."""
        match argument:
            case "":
                goal = await self._client.goal(self._id)
                said = goal_status(goal).text if goal else "There is no goal."
                await self._mirror.tell([updates.note(said)])
            case "pause":
                await self._client.pause_goal(self._id)
            case "clear":
                await self._client.clear_goal(self._id)
            case "resume":
                await self._client.resume_goal(self._id, env=self._host.env)
                return True
            case _:
                await self._client.set_goal(self._id, argument, env=self._host.env)
                return True
        return False

    async def cancel(self) -> None:
        self._cancels += 1
        self._asker.is_quiet = True
        async with self._in_order:
            try:
                async with asyncio.timeout(STOP_TIMEOUT_S):
                    await self._stop()
            except (MoorageError, TimeoutError) as error:
                said = f"The turn could not be stopped. {str(error) or 'It took too long.'}"
                await self._mirror.tell([updates.note(said)])

    async def _stop(self) -> None:
        """A turn that is starting has no id yet, and a waiting message starts another."""
        stopping = await self._client.interrupt(self._id)
        while (await self._client.describe(self._id)).status.type == "active":
            await asyncio.sleep(POLL_S)
            turn = await self._client.turn(self._id)
            if turn and turn.state == "running" and turn.turn_id != stopping:
                stopping = await self._client.interrupt(self._id)
