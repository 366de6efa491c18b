"""The patch format that OpenAI's models write, read as the journal's changes."""

from __future__ import annotations

import re

from moorage.actors.codecs.wire import Json

_BEGIN, _END = "*** Begin Patch", "*** End Patch"
_FILE = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")
_MOVE = "*** Move to: "


def changes(patch: str) -> list[Json]:
    body = patch.replace("\r\n", "\n").partition(_BEGIN)[2].rpartition(f"\n{_END}")[0]
    files: list[tuple[Json, list[str]]] = []
    for line in body.split("\n"):
        if found := _FILE.fullmatch(line):
            files.append(({"path": found[2].strip(), "kind": found[1].lower()}, []))
        elif files and line.startswith(_MOVE):
            files[-1][0]["movePath"] = line.removeprefix(_MOVE).strip()
        elif files and line != "*** End of File":
            files[-1][1].append(line)
    return [change | {"diff": _diff(change["kind"], body)} for change, body in files]


def _diff(kind: str, lines: list[str]) -> str:
    return "".join(f"{line.removeprefix('+') if kind == 'add' else line}\n" for line in lines)
