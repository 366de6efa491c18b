"""`moorage import`."""

from __future__ import annotations

import asyncio
import os
import re
import sys
import time
from pathlib import Path

from moorage.events.model.conversation import conversation_id
from moorage.events.text.cutting import clip
from moorage.events.text.wording import duration, short_id
from moorage.ops.cli.autostart import ensure_running
from moorage.ops.cli.display.plain import show, show_json, tell
from moorage.ops.cli.display.progress import progress_bar
from moorage.ops.cli.lookup import launch_env
from moorage.ops.cli.target import Target
from moorage.ops.client import Client, RefusedError
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import UsageError
from moorage.ops.protocol import Transcript

LISTED = 30
POLL_S = 0.2

_CONVERSATION_ID = re.compile(r"[\w-]{8,128}")


def import_(target: Target, names: list[str], agent: str | None, cwd: Path | None) -> int:
    if not target.url:
        ensure_running(data_folder(target.data))
    if names:
        return asyncio.run(_import_all(target, names, agent, cwd))
    found = asyncio.run(_list(target, agent))
    if target.json or not found:
        return 0
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        tell("Import one with: moorage import CONVERSATION")
        return 0
    try:
        typed = input("Import which? Numbers, such as 1 3-5; Enter for none: ")
    except EOFError:
        return 0
    picked = [found[number - 1] for number in numbers_in(typed, len(found))]
    names = [each.path or conversation_id(each.provider_handle) for each in picked]
    return asyncio.run(_import_all(target, names, agent, cwd))


def numbers_in(typed: str, most: int) -> list[int]:
    numbers: list[int] = []
    for word in typed.replace(",", " ").split():
        found = re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", word)
        first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
        if not 1 <= first <= last <= most:
            raise UsageError(f"{word!r} is not a number, or a range, from 1 to {most}.")
        numbers += range(first, last + 1)
    return list(dict.fromkeys(numbers))


async def _list(target: Target, agent: str | None) -> tuple[Transcript, ...]:
    async with Client(target.data, url=target.url) as client:
        limit = 1000 if target.json else LISTED
        listed = await client.transcripts(agent=agent, limit=limit, env=launch_env(target))
    if target.json:
        show_json(listed.transcripts)
    elif not listed.transcripts:
        tell("No conversation was found in the agents' homes. Name a file: moorage import FILE")
    for number, each in enumerate(() if target.json else listed.transcripts, 1):
        age = f"{duration(time.time() - each.updated_at / 1000)} ago"
        held = " (in Moorage)" if each.imported else ""
        show(f"{number:>3}  {each.agent:<8}  {age:>11}  {clip(each.title, 60)}{held}")
        show(f"{'':5}{conversation_id(each.provider_handle)}  {each.cwd or ''}")
    if not target.json and listed.total > LISTED:
        tell(f"The newest of about {listed.total:,}. --agent narrows them, and --json has more.")
    return listed.transcripts


async def _import_all(target: Target, names: list[str], agent: str | None, cwd: Path | None) -> int:
    results, code = [], 0
    async with Client(target.data, url=target.url) as client:
        for name in names:
            try:
                found = await _find(client, target, name, agent)
                results.append(await _import(client, target, name, found, cwd))
            except RefusedError as refused:
                tell(f"moorage: {refused}")
                code = 1
    if target.json:
        show_json(results)
    return code


async def _find(client: Client, target: Target, name: str, agent: str | None) -> Transcript:
    if _CONVERSATION_ID.fullmatch(name) and not os.path.lexists(name):
        listed = await client.transcripts(agent=agent, conversation=name, env=launch_env(target))
        if len({each.session_id for each in listed.transcripts}) > 1:
            raise UsageError(f"{name!r} begins the ids of several conversations. Give more of it.")
        if listed.transcripts:
            return listed.transcripts[0]
    if name.isdigit() and not os.path.lexists(name):
        raise UsageError(f"There is no file {name}. The list's numbers change, so give the id.")
    return await client.inspect_transcript(name, agent=agent)


async def _import(
    client: Client, target: Target, name: str, found: Transcript, cwd: Path | None
) -> dict[str, object]:
    if cwd is None and not found.cwd_exists:
        cwd = Path()
        if not found.imported:
            lost = (
                f"its directory {found.cwd} is not here" if found.cwd else "it names no directory"
            )
            tell(f"{name}: {lost}, so it goes on in {os.path.abspath(cwd)}. See --cwd.")
    work = asyncio.create_task(
        client.import_transcript(found, cwd=cwd and cwd.expanduser(), env=launch_env(target))
    )
    with progress_bar() as progress:
        while not (await asyncio.wait([work], timeout=POLL_S))[0]:
            if (share := await client.import_progress(found.session_id)) is not None:
                progress(clip(Path(name).name, 30), round(1000 * share), 1000)
    done = work.result()
    if not target.json:
        for warning in done.warnings:
            tell(f"{name}: {warning}")
        if more := done.warning_count - len(done.warnings):
            tell(f"{name}: and {more:,} more warnings.")
        added = f"added {done.added:,} items to" if done.added else "nothing new for"
        tell(f"{name}: {added} the {found.agent} session {short_id(found.session_id)}.")
        show(found.session_id)
    named = {"sessionId": found.session_id, "agent": found.agent, "path": found.path}
    counts = {"added": done.added, "warnings": done.warnings, "warningCount": done.warning_count}
    return named | counts
