"""`moorage output`."""

from __future__ import annotations

from moorage.ops.cli.display.plain import show, show_json, tell
from moorage.ops.cli.lookup import find_session, reading
from moorage.ops.cli.target import Target


def output(target: Target, name: str, sequence: int) -> None:
    with reading(target) as source:
        found = source.output(find_session(source, name).session_id, sequence)
    if target.json:
        show_json(found)
        return
    show(found.text.removesuffix("\n"))
    if not found.complete:
        tell("That is all that was kept of it.")
