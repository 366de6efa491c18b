"""`moorage report`."""

from __future__ import annotations

import sys
import time
from contextlib import suppress

from moorage.ops.cli.commands.ls import NO_HOST
from moorage.ops.cli.display.plain import show_json, tell
from moorage.ops.cli.lookup import reading
from moorage.ops.cli.target import Target
from moorage.ops.client import BlockingClient
from moorage.ops.errors import UsageError
from moorage.ops.replay import times

ROWS_PER_OUTCOME = 50
DAY_MS = 24 * 3600 * 1000


def report(target: Target, since: str, *, everything: bool) -> None:
    now_ms = time.time_ns() // 1_000_000
    since_ms = moment(since, now_ms)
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


def moment(typed: str, now_ms: int) -> int:
    """An age needs no "ago", and a time of day is the latest that has been."""
    for text in (typed, f"{typed} ago"):
        with suppress(UsageError):
            first_ms = times.parse(text, now_ms, times.Span(now_ms - DAY_MS, now_ms)).first_ms
            if first_ms <= now_ms:
                return max(0, first_ms)
    advice = "Give one such as 8h, 22:00, yesterday or 2026-03-01."
    raise UsageError(f"--since: {typed[:100]!r} is not a time in the past. {advice}")
