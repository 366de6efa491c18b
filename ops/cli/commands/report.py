"""`moorage report`."""

from __future__ import annotations

import sys
import time

from moorage.ops.cli.commands.ls import NO_HOST
from moorage.ops.cli.display.plain import show_json, tell
from moorage.ops.cli.lookup import reading
from moorage.ops.cli.target import Target
from moorage.ops.client import BlockingClient
from moorage.ops.replay import times

ROWS_PER_OUTCOME = 50


def report(target: Target, since: str, *, everything: bool) -> None:
    now_ms = time.time_ns() // 1_000_000
    since_ms = times.past(since, now_ms)
    with reading(target) as source:
        is_whole = everything or target.json
        found = source.report(since_ms, per_outcome=None if is_whole else ROWS_PER_OUTCOME)
    if target.json:
        show_json(found.rows)
        return
    from moorage.ops.cli.display import report as layout

    layout.print_report(sys.stdout, found, now_ms, everything=everything)
    if not isinstance(source, BlockingClient):
        tell(NO_HOST)
