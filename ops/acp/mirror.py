"""Keeps an editor's view of one session level with its journal."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Iterable
from contextlib import aclosing

from acp import schema

from moorage.events.model.pages import Cursor, Submission
from moorage.ops.acp import offers, updates
from moorage.ops.acp.link import Editor
from moorage.ops.client import Client, Session, Update

REWRITTEN = "The host's history of this session was replaced. Open the session again to see it."


class Mirror:
    def __init__(self, client: Client, editor: Editor, session_id: str, cwd: str) -> None:
        self._client, self._editor = client, editor
        self.session_id, self.cwd = session_id, cwd
        self.translator = updates.Translator(cwd)
        self._cursor = Cursor("", 0)
        self._moved = asyncio.Condition()
        self._has_ended = False
        self._facts: dict[str, object] = {}

    async def tell(self, said: Iterable[updates.Update]) -> None:
        for update in said:
            await self._editor.connection.session_update(self.session_id, update)

    async def tell_if_new(self, facts: Iterable[offers.Fact | schema.ConfigOptionUpdate]) -> None:
        for fact in facts:
            if self._facts.get(fact.session_update) != fact:
                self._facts[fact.session_update] = fact
                await self._editor.connection.session_update(self.session_id, fact)

    async def describe(self, session: Session) -> None:
        await self.tell_if_new(offers.facts(session))

    async def begin(self, *, replay: bool) -> None:
        # The cursor comes first: what is written meanwhile is read twice, and said once.
        self._cursor = await self._live_cursor()
        history = self.translator.translate(await self._client.items(self.session_id))
        await self.tell(history if replay else ())

    async def follow(self) -> None:
        """Until the session is closed. Called again, it goes on where it was."""
        async with aclosing(self._client.follow(self.session_id, self._cursor)) as changes:
            async for change in changes:
                async with self._moved:
                    await self.tell(self._translated(change))
                    self._cursor = change.cursor
                    self._moved.notify_all()

    def _translated(self, change: Update) -> list[updates.Update]:
        if not change.reset:
            return self.translator.translate(change.items)
        self.translator = updates.Translator(self.cwd)
        self.translator.translate(change.items)
        return [updates.note(REWRITTEN)]

    async def end(self) -> None:
        async with self._moved:
            self._has_ended = True
            self._moved.notify_all()

    async def without_echo(self, sending: Awaitable[Submission]) -> None:
        """A message can be in the journal before its id is known, so nothing is shown meanwhile."""
        async with self._moved:
            self.translator.typed_here((await sending).client_message_id)

    async def catch_up(self) -> None:
        live = await self._live_cursor()

        def is_level() -> bool:
            return self._cursor.epoch != live.epoch or self._cursor.sequence >= live.sequence

        async with self._moved:
            await self._moved.wait_for(lambda: self._has_ended or is_level())

    async def _live_cursor(self) -> Cursor:
        return (await self._client.history(self.session_id, limit=1)).page.live_cursor
