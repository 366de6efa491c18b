"""`moorage diff`."""

from __future__ import annotations

import sys

from moorage.events.model.checkpoints import FileChange
from moorage.events.text.wording import changes_in_words
from moorage.ops import protocol
from moorage.ops.cli.display.plain import show, show_json, tell
from moorage.ops.cli.lookup import connect, find_session
from moorage.ops.cli.target import Target

MAX_PATH_COLUMNS = 60


def diff(target: Target, name: str, turn: int | None, *, stat: bool) -> None:
    exact = not (stat or target.json or sys.stdout.isatty())
    with connect(target) as client:
        found = client.diff(
            find_session(client, name).session_id, turn=turn, stat=stat, exact=exact
        )
    if target.json:
        show_json(found)
    else:
        show_diff(found)


def show_diff(found: protocol.Diff) -> None:
    if found.files:
        _show_counts(found.files)
    elif not sys.stdout.isatty():  # as it is, so that it can be applied
        sys.stdout.buffer.write(found.patch or found.diff.encode())
        sys.stdout.buffer.flush()
    elif found.diff:
        from moorage.ops.cli.display import render

        render.Canvas(sys.stdout).print(render.patch(found.diff))
    notes = {
        "Nothing has changed.": not (found.diff or found.patch or found.files),
        "This is no git repository, so what commands changed is not shown.": found.source != "git",
        "The diff is cut off at 4 MiB.": found.truncated,
        **{f"{each.path} is left out. {each.reason}": True for each in found.missing},
    }
    for note in (note for note, applies in notes.items() if applies):
        tell(note)


def _show_counts(files: tuple[FileChange, ...]) -> None:
    names = [f"{each.was} → {each.path}" if each.was else each.path for each in files]
    width = min(max(map(len, names)), MAX_PATH_COLUMNS)
    for name, each in zip(names, files, strict=True):
        lines = "binary" if each.insertions is None else f"+{each.insertions} -{each.deletions}"
        show(f"{name:<{width}}  {lines}")
    added, removed = sum(e.insertions or 0 for e in files), sum(e.deletions or 0 for e in files)
    show(changes_in_words(len(files), added, removed))
