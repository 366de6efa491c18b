"""The patch format that OpenAI's models write, read as the journal's changes."""

from __future__ import annotations

import re

from moorage.actors.providers.wire import Json

_PATCHED_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: *(.+)\n?", re.MULTILINE)
_MOVED = re.compile(r"\*\*\* Move to: *(.+)\n?")


def changes(patch: str) -> list[Json]:
    parts = _PATCHED_FILE.split(patch.rstrip().removesuffix("*** End Patch"))[1:]
    found = []
    for kind, path, diff in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        change = {"path": path.strip(), "kind": kind.lower(), "diff": diff}
        if kind == "Add":
            change["diff"] = re.sub(r"(?m)^\+", "", diff)
        elif moved := _MOVED.match(diff):
            change |= {"movePath": moved[1].strip(), "diff": diff[moved.end() :]}
        found.append(change)
    return found
