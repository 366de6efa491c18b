"""`ls`, `show` and `approvals`."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from moorage.events.shapes import Approval, Page, ToolCall, Waiting
from moorage.ops.cli import output
from moorage.ops.cli.finding import Source, find_session, reading
from moorage.ops.cli.output import short_id, show, show_json, tell
from moorage.ops.cli.target import Target
from moorage.ops.cli.waiting import how_to_answer
from moorage.ops.client import BlockingClient

NO_HOST = "No host is running; this is what it last recorded."


def sessions(target: Target, *, archived: bool, reviewers: bool) -> None:
    with reading(target) as source:
        found = source.sessions(archived=archived, reviewers=reviewers)
    if target.json:
        show_json(found)
        return
    if not found:
        tell(
            f"No {'archived ' * archived}{'reviewers' if reviewers else 'sessions'}."
            if archived or reviewers
            else 'No sessions. Start one with `moorage run "…"`.'
        )
        return
    from moorage.ops.cli import render

    rows = [
        (
            short_id(each.session_id),
            output.status_of(each),
            output.agent_name(each.agent),
            output.context_of(each.context),
            f"{output.duration(time.time() - each.updated_at / 1000).split()[0]} ago",
            Path(each.cwd).name or "/",
            output.name_of(each) + (f" of {short_id(each.parent_session_id or '')}" * reviewers),
        )
        for each in found
    ]
    render.print_table(("ID", "STATUS", "AGENT", "CONTEXT", "UPDATED", "IN", "TITLE"), rows)
    if not isinstance(source, BlockingClient):
        tell(NO_HOST)


def _pages_backwards(source: Source, session_id: str) -> Iterator[Page]:
    page = source.history(session_id, "tail", None).page
    yield page
    while page.has_older:
        page = source.history(session_id, "before", page.window.next_cursor).page
        yield page


def _tool_call(source: Source, prompt: Waiting) -> ToolCall | None:
    if not (isinstance(prompt.body, Approval) and prompt.body.tool_item_id):
        return None
    items = (item for page in _pages_backwards(source, prompt.session_id) for item in page.items)
    body = next((item.body for item in items if item.item_id == prompt.body.tool_item_id), None)
    return body if isinstance(body, ToolCall) else None


def journal(target: Target, name: str) -> None:
    with reading(target) as source:
        session = find_session(source, name)
        pages = list(_pages_backwards(source, session.session_id))[::-1]
    items = [item for page in pages for item in page.items]
    if target.json:
        show_json({"items": items})
        return
    from moorage.ops.cli import render
    from moorage.ops.cli.transcript import Transcript

    canvas, transcript = render.Canvas(sys.stdout), Transcript(session, brief=False)
    submissions = [submission for page in pages for submission in page.submissions]
    canvas.print(
        [render.heading(session), *transcript.update(items, submissions), *transcript.flush()]
    )


def approvals(target: Target) -> None:
    with reading(target) as source:
        waiting = source.approvals()
        if target.json:
            show_json(waiting)
            return
        session_ids = dict.fromkeys(prompt.session_id for prompt in waiting)
        described = {each: source.describe(each) for each in session_ids}
        calls = {prompt.id: _tool_call(source, prompt) for prompt in waiting}
    if not waiting:
        tell("Nothing is waiting.")
        return
    from moorage.ops.cli import render

    canvas = render.Canvas(sys.stdout)
    for prompt in waiting:
        session, call = described[prompt.session_id], calls[prompt.id]
        waited = output.duration(time.time() - prompt.observed_at / 1000)
        where = f"{short_id(session.session_id)}  {output.name_of(session)}"
        show(f"{prompt.id}  for {waited} in {where}")
        diff = render.diffs(call, session.cwd) if call else []
        canvas.print([*diff, render.prompt(prompt.body, call, session.cwd)])
        if isinstance(prompt.body, Approval) and prompt.body.review:
            show("  The Guardian gave no verdict; `moorage show` says why.")
        show(f"  {how_to_answer(prompt)}\n")
