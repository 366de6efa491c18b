"""`moorage usage`."""

from __future__ import annotations

import time

from moorage.events.model.usage_reports import Grouping
from moorage.ops.cli.display.plain import show_json
from moorage.ops.cli.lookup import reading
from moorage.ops.cli.target import Target
from moorage.ops.replay import times


def usage(target: Target, since: str | None, by: Grouping) -> None:
    now_ms = time.time_ns() // 1_000_000
    since_ms = None if since is None else times.past(since, now_ms)
    with reading(target) as source:
        found = source.host_usage(since_ms, by=by)
    if target.json:
        show_json(found)
        return
    from moorage.ops.cli.display.usage import print_usage

    print_usage(found, now_ms)
