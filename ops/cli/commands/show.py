"""`moorage show`."""

from __future__ import annotations

import sys

from moorage.ops.cli.commands.last_turns import last_turns
from moorage.ops.cli.display.plain import show_json
from moorage.ops.cli.lookup import find_session, pages_backwards, reading
from moorage.ops.cli.target import Target


def show(target: Target, name: str, last: int | None = None) -> None:
    with reading(target) as source:
        session = find_session(source, name)
        backwards = pages_backwards(source, session.session_id)
        pages = list(last_turns(backwards, last) if last else backwards)[::-1]
    items = [item for page in pages for item in page.items]
    if target.json:
        show_json({"items": items})
        return
    from moorage.ops.cli.display import render
    from moorage.ops.cli.display.append_only import AppendOnly

    canvas, printer = render.Canvas(sys.stdout), AppendOnly(session, brief=False)
    submissions = [submission for page in pages for submission in page.submissions]
    canvas.print([render.heading(session), *printer.update(items, submissions), *printer.flush()])
