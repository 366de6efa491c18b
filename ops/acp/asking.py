"""Puts what waits for a person to the editor, and withdraws what was answered elsewhere."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from acp import RequestError, schema

from moorage.events.model import refusals
from moorage.events.text.wording import short_id
from moorage.ops.acp import forms, updates
from moorage.ops.acp.link import Editor
from moorage.ops.acp.mirror import Mirror
from moorage.ops.client import Client, MoorageError, Question, RefusedError, ToolCall, Waiting


class Asker:
    def __init__(self, client: Client, editor: Editor, mirror: Mirror) -> None:
        self._client, self._editor, self._mirror = client, editor, mirror
        self._open: dict[tuple[str, str], tuple[Waiting, asyncio.Task[None]]] = {}
        self._unanswered: set[tuple[str, str]] = set()
        self._thread_cards: set[str] = set()
        self.is_quiet = False  # while a turn is being cancelled, which dismisses its requests

    async def know(self, waiting: Sequence[Waiting]) -> None:
        """`waiting` is all that the session and its threads ask."""
        now = {(each.session_id, each.item_id): each for each in waiting}
        gone = [self._open.pop(key) for key in self._open.keys() - now.keys()]
        self._unanswered &= now.keys()
        for _, task in gone:
            task.cancel()
        for key, prompt in now.items():
            if key not in self._open:
                self._open[key] = prompt, asyncio.create_task(self._ask(prompt))
        for prompt, _ in gone:
            await self._close_thread_card(prompt)

    def ask_again(self) -> None:
        """Whatever the editor dismissed, if it still waits."""
        while self._unanswered:
            prompt, _ = self._open[key := self._unanswered.pop()]
            self._open[key] = prompt, asyncio.create_task(self._ask(prompt))

    def withdraw_all(self) -> None:
        for _, task in self._open.values():
            task.cancel()

    async def _ask(self, prompt: Waiting) -> None:
        trouble = ""
        try:
            if (chosen := await self._put(prompt)) is not None:
                await self._client.respond(prompt, chosen)
                return
        except ConnectionError:
            return  # the editor has gone, and the request waits for the next one
        except (MoorageError, RequestError, ValueError) as error:
            if isinstance(error, RefusedError) and error.code == refusals.ALREADY_RESOLVED:
                return
            trouble = f"No answer was taken: {str(error).removesuffix('.')}. "
        self._unanswered.add((prompt.session_id, prompt.item_id))
        if not self.is_quiet:
            with suppress(ConnectionError):
                await self._mirror.tell([updates.note(trouble + forms.still_waiting(prompt))])

    async def _put(self, prompt: Waiting) -> str | None:
        editor, session_id, asked = self._editor.connection, self._mirror.session_id, prompt.body
        await self._mirror.catch_up()  # so that what led to it is seen first
        is_own = prompt.session_id.lower() == session_id.lower()
        call = await (self._own_card(prompt) if is_own else self._thread_card(prompt))
        if isinstance(asked, Question) and self._editor.shows_forms:
            mode = schema.ElicitationFormSessionMode(
                session_id=session_id,
                tool_call_id=call.tool_call_id,
                requested_schema=forms.form(asked),
            )
            reply = await editor.create_elicitation(asked.question, mode)
            is_filled = isinstance(reply, schema.AcceptElicitationResponse)
            return forms.answer_in(getattr(reply, "content", None) or {}) if is_filled else None
        if not asked.options:
            return None
        options = forms.permission_options(asked)
        outcome = (await editor.request_permission(session_id, call, options)).outcome
        return outcome.option_id if isinstance(outcome, schema.AllowedOutcome) else None

    async def _own_card(self, prompt: Waiting) -> schema.ToolCallUpdate:
        key = updates.card_id(prompt.item_id, prompt.body)
        card = updates.card(self._mirror.translator.call(key), prompt.body, self._mirror.cwd)
        return schema.ToolCallUpdate(tool_call_id=key, **card)

    async def _thread_card(self, prompt: Waiting) -> schema.ToolCallUpdate:
        """A thread's journal is not mirrored, so its call is fetched and shown for this alone."""
        wanted = updates.card_id(prompt.item_id, prompt.body)
        thread = await self._client.describe(prompt.session_id)
        items = (await self._client.history(prompt.session_id)).page.items
        bodies = (item.body for item in items if item.item_id == wanted)
        call = next((body for body in bodies if isinstance(body, ToolCall)), None)
        card = updates.card(call, prompt.body, thread.cwd)
        card["title"] = f"Thread {short_id(prompt.session_id)}: {card['title']}"
        if (key := _thread_card_id(prompt)) not in self._thread_cards:
            self._thread_cards.add(key)
            await self._mirror.tell([schema.ToolCallStart(tool_call_id=key, **card)])
        return schema.ToolCallUpdate(tool_call_id=key, **card)

    async def _close_thread_card(self, prompt: Waiting) -> None:
        if (key := _thread_card_id(prompt)) not in self._thread_cards:
            return
        self._thread_cards.remove(key)
        ended = schema.ToolCallProgress(tool_call_id=key, status="failed")
        with suppress(RefusedError):  # the thread may have been deleted
            for item in (await self._client.history(prompt.session_id)).page.items:
                if item.item_id == prompt.item_id and isinstance(item.body, type(prompt.body)):
                    card = updates.card(None, item.body, self._mirror.cwd)
                    ended.status, ended.content = card["status"], card["content"]
        await self._mirror.tell([ended])


def _thread_card_id(prompt: Waiting) -> str:
    return f"{prompt.session_id}/{prompt.item_id}"
