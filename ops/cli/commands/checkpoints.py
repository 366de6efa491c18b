"""`moorage checkpoints`."""

from __future__ import annotations

import time

from moorage.events.text.cutting import clip, one_line
from moorage.events.text.wording import NO_CHECKPOINTS, duration
from moorage.ops import protocol
from moorage.ops.cli.display.plain import show_json, tell
from moorage.ops.cli.lookup import find_session, reading
from moorage.ops.cli.target import Target

PROMPT_CHARS = 60


def checkpoints(target: Target, name: str) -> None:
    with reading(target) as source:
        found = source.checkpoints(find_session(source, name).session_id)
    if target.json:
        show_json(found)
        return
    if not found:
        tell(NO_CHECKPOINTS)
        return
    from moorage.ops.cli.display import render

    rows = [_row(each) for each in found]
    header = [name for name in rows[0] if name != "MISSING" or any(row[name] for row in rows)]
    render.print_table(header, [[row[name] for name in header] for row in rows])
    turns_by_lack: dict[str, list[int]] = {}
    for each in found:
        for lack in each.missing:
            said = f"{lack.path} is missing from" if lack.path else "All files are missing from"
            turns_by_lack.setdefault(f"{said}\0{lack.reason}", []).append(each.turn)
    for lack_said, turns in turns_by_lack.items():
        tell(lack_said.replace("\0", f" {_span(turns)}. "))


def _span(turns: list[int]) -> str:
    is_run = len(turns) > 2 and turns[-1] - turns[0] == len(turns) - 1
    listed = f"{turns[0]} to {turns[-1]}" if is_run else ", ".join(map(str, turns))
    return f"checkpoint{'s' * (len(turns) > 1)} {listed}"


def _row(own: protocol.Checkpoint) -> dict[str, str]:
    is_whole = not any(each.path is None for each in own.missing)
    is_counted = own.files is not None and own.turn > 0
    return {
        "TURN": str(own.turn),
        "TAKEN": f"{duration(time.time() - own.at / 1000).split()[0]} ago",
        "FILES": str(own.files) if is_counted else "",
        "LINES": f"+{own.insertions} -{own.deletions}" if is_counted else "",
        "MISSING": str(own.missing_count or "") if is_whole else "all",
        "HEAD": (own.head or "")[:8],
        "PROMPT": clip(one_line(own.prompt or _what(own)), PROMPT_CHARS),
    }


def _what(own: protocol.Checkpoint) -> str:
    if own.rewound_to is not None:
        return f"(rewound to {own.rewound_to})"
    return "(the start)" if own.turn == 0 else "" if own.turn_id else "(before a rewind)"
