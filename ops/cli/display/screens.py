"""Where a followed session goes when nobody types: a log of text, or of JSON Lines."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TextIO

from moorage.events.model.items import Message
from moorage.events.model.session import Session, Waiting
from moorage.ops.cli.display import render
from moorage.ops.cli.display.append_only import ITEMS_REMEMBERED, AppendOnly
from moorage.ops.cli.display.plain import show_json, tell
from moorage.ops.cli.outcome import how_to_answer
from moorage.ops.client import Update


@dataclass(frozen=True)
class Typed:
    """Only what a person has typed at a terminal `may_be_command`."""

    line: str
    queue: bool = False
    may_be_command: bool = False


# `stop` interrupts the turn and stays. `take_back` is for the latest queued message.
Gesture = Typed | Literal["interrupt", "terminate", "timeout", "detach", "stop", "take_back"]


class Screen:
    """Does nothing. Its subclasses each do the part that they can."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.waiting: tuple[Waiting, ...] = ()

    async def listen(self, hear: Callable[[Gesture], None]) -> None:
        """Runs until it is cancelled."""
        await asyncio.Event().wait()

    async def show(self, update: Update) -> None:
        pass

    def know(self, session: Session, waiting: tuple[Waiting, ...]) -> None:
        self.session, self.waiting = session, waiting

    async def say(self, text: str) -> None:
        tell(text)

    @property
    def is_being_typed_in(self) -> bool:
        return False

    def edit(self, text: str) -> None:
        """Puts it before whatever is being typed."""

    def finish(self) -> None:
        pass


class PlainScreen(Screen):
    def __init__(self, session: Session, file: TextIO) -> None:
        super().__init__(session)
        self.canvas = render.Canvas(file)
        self.printer = AppendOnly(session, brief=True)
        self.canvas.print([render.heading(session)])

    async def show(self, update: Update) -> None:
        self.canvas.print(self.printer.update(update.items, update.submissions))

    def know(self, session: Session, waiting: tuple[Waiting, ...]) -> None:
        for prompt in waiting:
            if all(prompt.id != known.id for known in self.waiting):
                tell(f"Waiting for a person: {how_to_answer(prompt)}")
        super().know(session, waiting)

    def finish(self) -> None:
        self.canvas.print(self.printer.flush())


class JsonScreen(Screen):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._messages: dict[str, Message] = {}
        show_json({"type": "session", "sessionId": session.session_id, "session": session})

    async def show(self, update: Update) -> None:
        for item_id in update.removed_item_ids:
            if self._messages.pop(item_id, None):
                show_json({"type": "removed", "itemId": item_id})
        for item in update.items:
            body, before = item.body, self._messages.pop(item.item_id, None)
            if isinstance(body, Message):
                self._messages[item.item_id] = body
                if (
                    before
                    and len(before.text) < len(body.text)
                    and body.text.startswith(before.text)
                ):
                    grown = {"itemId": item.item_id, "revision": item.revision}
                    show_json({"type": "append", **grown, "text": body.text[len(before.text) :]})
                    continue
            show_json({"type": "item", "item": item})
        for submission in update.submissions:
            show_json({"type": "submission", "submission": submission})
        while len(self._messages) > ITEMS_REMEMBERED:
            del self._messages[next(iter(self._messages))]
