"""A followed session in a terminal: its journal above; a status and a line to type on below."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TextIO

from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.application.current import set_app
from prompt_toolkit.document import Document
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output
from rich.console import RenderableType
from rich.text import Text

from moorage.events.model.items import Approval, Message
from moorage.events.model.session import Session, Waiting
from moorage.events.text.cutting import clip, one_line
from moorage.events.text.wording import (
    agent_name,
    bare_command,
    context_of,
    duration,
    progress_of,
    spent_on,
)
from moorage.ops.cli.display import render, typing_line
from moorage.ops.cli.display.screens import Gesture, PlainScreen, Screen
from moorage.ops.client import Update

REDRAW_S = 0.1
ESCAPE_S = 0.05  # for the rest of a key that starts as Esc does
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
LINES_KEPT_FREE = 6

_APPROVAL_KEYS = {
    "accept": "y allow",
    "acceptForSession": "a allow for this session",
    "decline": "n [reason] deny",
}


class TerminalScreen(PlainScreen):
    def __init__(
        self,
        session: Session,
        file: TextIO,
        is_connected: Callable[[], bool],
        suggestions: typing_line.Suggestions,
    ) -> None:
        super().__init__(session, file)
        self._is_connected = is_connected
        self._host_ahead_s = 0.0  # of the monotonic clock: this machine's wall clock may be wrong
        self._tail: list[str] | None = None
        self._output = create_output(file)
        if isinstance(self._output, Vt100_Output):
            self._output.enable_cpr = False  # asking for the cursor's place would slow every print
        self._prompt: PromptSession[str] = PromptSession(
            self._draw,
            output=self._output,
            erase_when_done=True,
            refresh_interval=REDRAW_S,
            multiline=True,
            prompt_continuation="  ",
            completer=suggestions,
            complete_while_typing=False,
            reserve_space_for_menu=LINES_KEPT_FREE,
        )
        self._prompt.app.ttimeoutlen = self._prompt.app.timeoutlen = ESCAPE_S
        self._prompt.default_buffer.on_text_insert += typing_line.suggest
        self._recalled_up_to = 0  # the sequence of the latest message in the history

    async def listen(self, hear: Callable[[Gesture], None]) -> None:
        try:
            keys, left = typing_line.keys(hear), ""
            while True:  # a key of the library's own may end one prompt
                left = await self._prompt.prompt_async(
                    key_bindings=keys, handle_sigint=False, default=left
                )
        except (EOFError, OSError):
            hear("detach")

    @property
    def is_being_typed_in(self) -> bool:
        return bool(self._prompt.default_buffer.text.strip())

    def edit(self, text: str) -> None:
        buffer = self._prompt.default_buffer
        buffer.document = Document("\n".join(filter(None, (text, buffer.text))))

    def _recall(self, update: Update) -> None:
        """The history is the session's own messages, so nothing typed is stored anywhere else."""
        for item in update.items:
            is_new, body = item.sequence > self._recalled_up_to, item.body
            if is_new and isinstance(body, Message) and body.role == "user" and not body.origin:
                self._recalled_up_to = item.sequence
                self._prompt.history.append_string(body.text)
                if not self._prompt.default_buffer.text:
                    self._prompt.default_buffer.reset()  # which has it read the history again

    async def show(self, update: Update) -> None:
        self._host_ahead_s = update.host_now / 1000 - time.monotonic()
        self._tail = None
        self._recall(update)
        await self._print(self.printer.update(update.items, update.submissions))

    def know(self, session: Session, waiting: tuple[Waiting, ...]) -> None:
        Screen.know(self, session, waiting)

    async def say(self, text: str) -> None:
        await self._print([render.text(text, "yellow")])

    async def _print(self, parts: list[RenderableType]) -> None:
        if parts:
            with set_app(self._prompt.app):
                await run_in_terminal(lambda: self.canvas.print(parts))

    def _draw(self) -> ANSI:
        if self._tail is None:
            self._tail = self.canvas.paint(self.printer.tail()).splitlines(keepends=True)
        room = max(1, self._output.get_size().rows - LINES_KEPT_FREE)
        return ANSI(
            "".join(self._tail[-room:]) + self.canvas.paint([Text(), self._status()]) + "› "
        )

    def _status(self) -> RenderableType:
        turn, now_s = self.printer.turn, time.monotonic() + self._host_ahead_s
        if not self._is_connected():
            return Text("The host is away; the agent is not. Reconnecting…", "yellow")
        if self.waiting:
            return render.text(f"{_how_to_reply(self.waiting[0])}, then Enter", "bold yellow")
        context = context_of(self.session.context)
        facts = [agent_name(self.session.agent), context and f"context {context}"]
        facts.append("plan mode" * self.session.is_planning)
        if any(each.status != "completed" for each in self.session.todos):
            facts.append(progress_of(self.session.todos).partition(",")[0])
        if self.session.pending_input and turn and turn.state == "running":
            facts.append(f"{self.session.pending_input} waiting, Alt+↑ edits")
        if (goal := self.session.goal) and goal.status == "active":
            facts.append(f"goal {spent_on(goal).partition(' tokens')[0]}")
        if turn and turn.state == "running" and turn.started_at:
            spinner = SPINNER[int(now_s / REDRAW_S) % len(SPINNER)]
            doing = clip(one_line(self.printer.doing()), max(20, self.canvas.width - 60))
            lead = f"{spinner} {doing} · {duration(now_s - turn.started_at / 1000)}"
            facts.append("Esc stops, Tab queues, ^D detaches")
        else:
            lead = "Starting" if self.session.status.type == "active" else "Ready"
            facts.append("/ commands, @ files, ^D detaches")
        line = Text.assemble(
            render.text(lead, "cyan"), render.text("".join(f" · {f}" for f in facts if f), "dim")
        )
        line.truncate(self.canvas.width - 1, overflow="ellipsis")
        return line


def _how_to_reply(prompt: Waiting) -> str:
    if isinstance(prompt.body, Approval):
        keys = [_APPROVAL_KEYS.get(option.id) for option in prompt.body.options]
        if prompt.body.wanted and not prompt.body.ruling:
            keys.insert(keys.index(_APPROVAL_KEYS["decline"]), "p always in this project")
        # Several may wait at once, so the line says which one a key would answer.
        subject = clip(one_line(bare_command(prompt.body.detail or prompt.body.title)), 40)
        return f"{subject}? {' · '.join(filter(None, keys))}"
    ways = [
        "a number" if prompt.body.options else "",
        "your own words" if prompt.body.free_text_question_id else "",
    ]
    return f"{clip(one_line(prompt.body.question), 40)} Type {' or '.join(filter(None, ways))}"
