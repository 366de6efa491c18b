"""The line that a person types on: its keys, and completing a command or a file."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from moorage.events.model.agent_commands import AgentCommand
from moorage.events.text.wording import printable
from moorage.ops.cli.display.screens import Gesture, Typed
from moorage.ops.errors import MoorageError

PAUSE_S = 0.08  # so that a burst of keys asks the host once
_COMMAND, _FILE = re.compile(r"/([^\s/]*)"), re.compile(r"(?<!\S)@(\S{0,1024})\Z")


@dataclass
class Suggestions(Completer):
    commands: Callable[[], Awaitable[Sequence[AgentCommand]]]
    files: Callable[[str], Awaitable[Sequence[str]]]

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        return ()

    async def get_completions_async(
        self, document: Document, event: CompleteEvent
    ) -> AsyncGenerator[Completion]:
        await asyncio.sleep(PAUSE_S)
        before = document.text_before_cursor
        with suppress(MoorageError):
            if _COMMAND.fullmatch(before):
                start = before[1:]
                found = (each for each in await self.commands() if start in each.name)
                for each in sorted(found, key=lambda each: not each.name.startswith(start)):
                    about = printable(f"{each.hint} {each.description}".strip())
                    yield Completion(f"/{each.name} ", -len(before), display_meta=about)
            elif typed := _FILE.search(before):
                for path in await self.files(typed[1]):
                    word = f'@"{path}"' if " " in path else f"@{path}"
                    yield Completion(f"{word} ", -len(typed[0]), display=path)


def _can_be_completed(buffer: Buffer) -> bool:
    before = buffer.document.text_before_cursor
    return bool(_COMMAND.fullmatch(before) or _FILE.search(before))


def suggest(buffer: Buffer) -> None:
    if _can_be_completed(buffer):
        buffer.start_completion()


def keys(hear: Callable[[Gesture], None]) -> KeyBindings:
    own = KeyBindings()

    def submit(buffer: Buffer, *, queue: bool = False) -> None:
        if text := buffer.text.strip():
            hear(Typed(text, queue, may_be_command=not buffer.text[0].isspace()))
        buffer.reset()

    @own.add("enter")
    def enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif (
            buffer.document.char_before_cursor == "\\"
            and not buffer.document.current_line_after_cursor
        ):
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        else:
            submit(buffer)

    @own.add("escape", "enter")
    @own.add("c-j")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    @own.add("tab")
    def tab(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state:
            buffer.complete_next()
        elif _can_be_completed(buffer):
            buffer.start_completion(select_first=True)
        else:
            submit(buffer, queue=True)

    @own.add("escape")
    def escape(event: KeyPressEvent) -> None:
        if event.current_buffer.complete_state:
            event.current_buffer.cancel_completion()
        else:
            hear("stop")

    own.add("escape", "up")(lambda event: hear("take_back"))
    own.add("c-c")(lambda event: hear("interrupt"))
    return own
