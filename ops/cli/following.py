"""Following a session, and acting on what its watcher types or signals."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Mapping
from contextlib import aclosing, suppress
from typing import Any

from moorage.events.model.items import Message, Question, text_of
from moorage.events.model.pages import Cursor
from moorage.events.model.rule_reports import RuleOffer
from moorage.events.model.session import Waiting
from moorage.events.text.cutting import clip, one_line
from moorage.events.text.wording import short_id, what_is_asked
from moorage.ops.cli import slash
from moorage.ops.cli.display import offers
from moorage.ops.cli.display.screens import Gesture, Screen, Typed
from moorage.ops.cli.lookup import option_for
from moorage.ops.client import Client, RefusedError, Settled

POLL_S = 0.05
QUEUED_AMONG_ITEMS = 200
CATCH_UP_TIMEOUT_S = 5
STOP_TIMEOUT_S = 20  # a host ends a stubborn turn well within this

_REPLIES = {
    **dict.fromkeys(("y", "yes", "allow"), "accept"),
    **dict.fromkeys(("a", "always"), "acceptForSession"),
    **dict.fromkeys(("n", "no", "deny"), "decline"),
}


def _of_descendant(prompt: Waiting) -> str:
    """It is not answered here, where its lead-up and its diff are not shown."""
    asked = clip(one_line(what_is_asked(prompt.body)), 200)
    return f"Thread {short_id(prompt.session_id)} needs a person. {asked}\n  See: moorage approvals"


class Follower:
    def __init__(
        self,
        client: Client,
        screen: Screen,
        gestures: asyncio.Queue[Gesture],
        env: Mapping[str, str] | None,
        cursor: Cursor | None = None,
    ) -> None:
        self._client = client
        self.screen_for = screen
        self._gestures = gestures
        self._env = env
        self._session_id = screen.session.session_id
        self._cursor = cursor
        self._tasks: list[asyncio.Task[Any]] = []
        self._offered: tuple[str, RuleOffer] | None = None  # with the id of its approval
        self._to_do = 0  # what the person has typed, and the host has yet to take
        self._has_stopped = False  # so the person has more to say, and the session's rest is no end

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        self._tasks.append(asyncio.create_task(work))
        return self._tasks[-1]

    async def follow(
        self, *, until_done: bool, until_asked: bool = False
    ) -> Settled | Gesture | None:
        """Returns what ended it: the session's rest, a gesture, or None when it was closed."""
        try:
            self._spawn(self.screen_for.listen(self._gestures.put_nowait))
            self._spawn(self._track_prompts())
            updates = self._spawn(self._show_updates())
            endings = [self._spawn(self._obey()), updates]
            if until_done:
                endings.insert(1, self._spawn(self._rest(until_asked=until_asked)))
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            ending: Settled | Gesture | None = next(
                task for task in endings if task.done()
            ).result()
            if ending in ("interrupt", "terminate", "timeout"):
                await self._unless_hurried(self._interrupt(), STOP_TIMEOUT_S)
            if ending != "detach" and not updates.done():
                await self._unless_hurried(self._catch_up(), CATCH_UP_TIMEOUT_S)
            return ending
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            with suppress(OSError):  # after a hang-up there is no terminal
                self.screen_for.finish()

    async def _rest(self, *, until_asked: bool) -> Settled:
        """Not while a person is about to send more."""
        while True:
            settled = await self._client.wait(self._session_id, until_asked=until_asked)
            if not self._is_about_to_write:
                return settled
            while self._is_about_to_write:
                await asyncio.sleep(POLL_S)

    @property
    def _is_about_to_write(self) -> bool:
        return self._has_stopped or self._to_do > 0 or self.screen_for.is_being_typed_in

    async def _unless_hurried(self, work: Coroutine[Any, Any, None], timeout_s: float) -> None:
        """A second Ctrl-C does not wait."""
        tasks = [self._spawn(work), self._spawn(self._gestures.get())]
        await asyncio.wait(tasks, timeout=timeout_s, return_when=asyncio.FIRST_COMPLETED)

    async def _show_updates(self) -> None:
        async with aclosing(self._client.follow(self._session_id, self._cursor)) as updates:
            async for update in updates:
                await self.screen_for.show(update)
                self._cursor = update.cursor

    async def _track_prompts(self) -> None:
        told: set[str] = set()
        async with aclosing(self._client.changes(self._session_id)) as changes:
            async for change in changes:
                for session in change.sessions:
                    own = tuple(p for p in change.approvals if p.session_id == session.session_id)
                    self.screen_for.know(session, own)
                    for prompt in (
                        p for p in change.approvals if p not in own and p.id not in told
                    ):
                        told.add(prompt.id)
                        await self.screen_for.say(_of_descendant(prompt))

    async def _catch_up(self) -> None:
        live = (await self._client.history(self._session_id, limit=1)).page.live_cursor
        while self._cursor is None or self._cursor.sequence < live.sequence:
            await asyncio.sleep(POLL_S)

    async def _interrupt(self) -> None:
        client, session_id = self._client, self._session_id
        # A turn that is only now starting has no id to be cancelled by.
        while not (turn_id := await client.interrupt(session_id)):
            own = await client.describe(session_id)
            if own.status.type != "active" or own.status.waiting_for or own.halt:
                return
            await asyncio.sleep(POLL_S)
        while (turn := await client.turn(session_id)) and (turn.turn_id, turn.state) == (
            turn_id,
            "running",
        ):
            await asyncio.sleep(POLL_S)

    async def _obey(self) -> Gesture:
        lines: asyncio.Queue[Typed | None] = asyncio.Queue()
        self._spawn(self._pass_on(lines))  # apart, so that a slow host cannot hold up Ctrl-C
        while True:
            match gesture := await self._gestures.get():
                case Typed() | "take_back":
                    self._to_do += 1
                    lines.put_nowait(gesture if isinstance(gesture, Typed) else None)
                case "stop":
                    self._has_stopped = True
                    self._spawn(self._unless_refused(self._interrupt()))
                case _:
                    break
        if gesture == "detach":
            with suppress(TimeoutError):
                await asyncio.wait_for(lines.join(), CATCH_UP_TIMEOUT_S)
        return gesture

    async def _pass_on(self, lines: asyncio.Queue[Typed | None]) -> None:
        while True:
            typed = await lines.get()
            await self._unless_refused(self._act_on(typed) if typed else self._take_back())
            self._to_do -= 1
            lines.task_done()

    async def _unless_refused(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except RefusedError as refused:
            await self.screen_for.say(str(refused))

    async def _take_back(self) -> None:
        page = (await self._client.history(self._session_id, limit=QUEUED_AMONG_ITEMS)).page
        waiting = {e.client_message_id for e in page.submissions if e.dispatch_state == "pending"}
        own = (i.item_id for i in page.items if isinstance(i.body, Message) and not i.body.origin)
        if queued := [name for each in own if (name := each.removeprefix("host:")) in waiting]:
            self.screen_for.edit(text_of(await self._client.withdraw(self._session_id, queued[-1])))
        else:
            await self.screen_for.say("No message of yours is queued.")

    async def _act_on(self, typed: Typed) -> None:
        client, own, line = self._client, self._session_id, typed.line
        if not self.screen_for.waiting:
            if not (typed.may_be_command and await slash.run(client, own, line, self._env)):
                await client.send(own, line, queue=typed.queue, env=self._env)
            self._has_stopped = line in [f"/{each.name}" for each in slash.OWN]
            return
        prompt = self.screen_for.waiting[0]
        if isinstance(prompt.body, Question):
            await self._client.respond(prompt, option_for(prompt.body, line))
            return
        if line.lower() in ("p", "project"):
            await self._allow_in_project(prompt)
            return
        word, _, reason = line.partition(" ")
        option_id = _REPLIES.get(word.lower().rstrip(",:."))
        # Only a bare word allows: "a thought on this" was meant as a message.
        if option_id is None or (reason and option_id != "decline"):
            await self.screen_for.say(
                f"Not sent, since an approval is waiting. Answer y, a, p or n: {line}"
            )
        else:
            await self._client.respond(prompt, option_id, reason=reason or None)

    async def _allow_in_project(self, prompt: Waiting) -> None:
        """The first time shows the rule, and the second adds what was shown."""
        shown, self._offered = self._offered, None
        if shown and shown[0] == prompt.id:
            added = await self._client.add_rules(prompt, shown[1])
            await self.screen_for.say(f"Added to {added.file}.")
            await self._client.respond(prompt, "accept")
            return
        offer = await self._client.offer_rules(prompt)
        self._offered = (prompt.id, offer) if offer.rules else None
        again = "\nType p again to add it and allow this." if offer.rules else ""
        await self.screen_for.say(offers.in_words(offer) + again)
