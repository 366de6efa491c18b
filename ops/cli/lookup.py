"""From what people type to sessions, prompts and texts, with or without a running host."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from moorage.events.model import refusals
from moorage.events.model.ids import SHORT_ID_CHARS
from moorage.events.model.items import Block, ImageBlock, Question, TextBlock
from moorage.events.model.pages import Cursor, Direction, Page
from moorage.events.model.reports import Report
from moorage.events.model.results import Found
from moorage.events.model.session import Session, Waiting
from moorage.events.model.usage_reports import Grouping, HostUsage
from moorage.events.text.wording import name_of
from moorage.ops import protocol
from moorage.ops.cli.target import Target
from moorage.ops.client import BlockingClient, RefusedError
from moorage.ops.endpoint import data_folder, read_endpoint
from moorage.ops.errors import MoorageError, UsageError

MATCHES_LISTED = 20
LAST = "last"


class Source(Protocol):
    def find(self, name: str) -> protocol.Named: ...
    def sessions(self, *, archived: bool, reviewers: bool, limit: int | None) -> list[Session]: ...
    def output(self, session_id: str, sequence: int) -> protocol.Output: ...
    def describe(self, session_id: str) -> Session: ...
    def history(
        self, session_id: str, direction: Direction, cursor: Cursor | None
    ) -> protocol.History: ...
    def checkpoints(self, session_id: str) -> tuple[protocol.Checkpoint, ...]: ...
    def approvals(self) -> tuple[Waiting, ...]: ...
    def report(self, since: int, *, per_outcome: int | None) -> Report: ...
    def host_usage(self, since: int | None, *, by: Grouping) -> HostUsage: ...
    def search(
        self, text: str, *, session_id: str | None, limit: int, cursor: int | None
    ) -> Found: ...


def connect(target: Target) -> BlockingClient:
    return BlockingClient(target.data, url=target.url)


@contextmanager
def reading(target: Target) -> Iterator[Source]:
    """The host if there is one, else the store itself."""
    folder = data_folder(target.data)
    if target.url or read_endpoint(folder):
        with connect(target) as client:
            yield client
    else:
        from moorage.ops.cli.offline import Offline

        with Offline(folder) as offline:
            yield offline


def find_session(source: Source, name: str) -> Session:
    if re.match(protocol.SESSION_ID_PATTERN, name):
        try:
            return source.describe(name)
        except RefusedError as error:
            if error.code != refusals.NOT_FOUND:
                raise
    if not name.strip():
        raise UsageError("SESSION is empty. Give an id, the start of one, or a title.")
    found = source.find(os.fsencode(name).decode(errors="replace")[:1024])
    if not found.sessions and name == LAST:
        return _last(source)
    if not found.sessions:
        raise MoorageError(f"No session matches {name!r}. `moorage ls` lists them.")
    if found.total > 1:
        listed = found.sessions[:MATCHES_LISTED]
        lines = [f"\n  {each.session_id}  {name_of(each)}" for each in listed]
        raise UsageError(f"{name!r} matches {found.total} sessions:{''.join(lines)}")
    return found.sessions[0]


def _last(source: Source) -> Session:
    from moorage.ops.cli.folders import newest_here

    if session := newest_here(source.sessions(archived=False, reviewers=False, limit=None)):
        return session
    raise MoorageError(f"No session was started in {os.getcwd()}. `moorage ls` lists all others.")


def named_or_newest(source: Source, name: str | None) -> Session:
    """With no name it is this folder's newest, even if another has the title "last"."""
    return _last(source) if name is None else find_session(source, name)


def find_prompt(client: BlockingClient, prompt_id: str) -> Waiting:
    """One that waits for a person, or else one that the Guardian is reviewing or has denied."""
    wanted = prompt_id.strip().lower()
    matches = [each for each in client.approvals() if each.id == wanted]
    matches = matches or list(client.guarded(wanted) if 0 < len(wanted) <= SHORT_ID_CHARS else ())
    if not matches:
        advice = "It may have been answered; `moorage approvals` lists what waits."
        raise MoorageError(f"Nothing with the id {prompt_id!r} is waiting. {advice}")
    if len(matches) > 1:
        raise UsageError(f"Two requests have the id {prompt_id}. Answer them in `moorage attach`.")
    return matches[0]


def option_for(question: Question, typed: str) -> str:
    """An option by its label or, failing that, its number; else the words themselves."""
    by_number = {str(number): option.id for number, option in enumerate(question.options, 1)}
    by_label = {option.label.casefold(): option.id for option in question.options}
    return (by_number | by_label).get(typed.strip().casefold(), typed)


def read_text(given: str) -> str:
    data = (
        sys.stdin.buffer.read(protocol.MAX_BLOCKS_BYTES + 1) if given == "-" else os.fsencode(given)
    )
    if len(data) > protocol.MAX_BLOCKS_BYTES:
        raise UsageError(
            "The text is over 256 KiB. Put it in a file, and tell the agent to read that."
        )
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(
            f"The text is not UTF-8 (byte {error.start}). Convert it first."
        ) from error
    if not text.strip():
        raise UsageError("The text is empty.")
    return text.rstrip("\r\n") if given == "-" else text


def read_message(target: Target, text: str, images: list[Path]) -> list[Block]:
    if missing := next((path for path in images if not (target.url or path.is_file())), None):
        raise UsageError(f"There is no image {missing}.")
    return [TextBlock(read_text(text)), *(ImageBlock(os.path.abspath(path)) for path in images)]


def launch_env(target: Target) -> dict[str, str] | None:
    """This command's environment, which means nothing on another machine."""
    return None if target.url else {name: value for name, value in os.environ.items() if name}


def pages_backwards(source: Source, session_id: str) -> Iterator[Page]:
    page = source.history(session_id, "tail", None).page
    yield page
    while page.has_older:
        page = source.history(session_id, "before", page.window.next_cursor).page
        yield page
