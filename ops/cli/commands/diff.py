"""`moorage diff`."""

from __future__ import annotations

import sys

from moorage.ops.cli.display.plain import show_json, tell
from moorage.ops.cli.lookup import connect, find_session
from moorage.ops.cli.target import Target


def diff(target: Target, name: str) -> None:
    with connect(target) as client:
        found = client.diff(find_session(client, name).session_id)
    if target.json:
        show_json(found)
    elif not sys.stdout.isatty():
        sys.stdout.buffer.write(found.diff.encode())  # as it is, so that it can be applied
    elif found.diff:
        from moorage.ops.cli.display import render

        render.Canvas(sys.stdout).print(render.patch(found.diff))
    notes = {
        "Nothing has changed.": not found.diff,
        "This is no git repository, so what commands changed is not shown.": found.source != "git",
        "The diff is cut off at 4 MiB.": found.truncated,
    }
    for note in (note for note, applies in notes.items() if applies and not target.json):
        tell(note)
