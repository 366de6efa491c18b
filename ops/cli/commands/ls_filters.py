"""The filters of `moorage ls`."""

from __future__ import annotations

import time
from collections.abc import Sequence

from moorage.events.model.session import Session
from moorage.events.text.wording import status_of
from moorage.ops.cli.folders import of_this_folder
from moorage.ops.errors import UsageError
from moorage.ops.replay import times

STATUSES = (
    *("working", "idle", "at rest", "failed", "needs approval", "needs answer", "planning"),
    *("queued", "held up", "cancelled", "at cap", "needs price", "agent died", "not started"),
    *("landing", "landing held", "in review", "landed", "not landed", "no changes"),
    *("setting up", "checking out", "cloning", "needs room", "node lost"),
)


def matching(
    sessions: list[Session], *, statuses: Sequence[str], here: bool, since: str | None
) -> list[Session]:
    if statuses:
        typed = ",".join(statuses).lower().replace("-", " ").split(",")
        wanted = {each.strip() for each in typed}
        if unknown := sorted(wanted - {*STATUSES, *map(status_of, sessions)}):
            known = ", ".join(each.replace(" ", "-") for each in STATUSES)
            raise UsageError(f"There is no status {unknown[0][:100]!r}. Choose from: {known}.")
        sessions = [each for each in sessions if status_of(each) in wanted]
    if since is not None:
        since_ms = times.past(since, time.time_ns() // 1_000_000)
        sessions = [each for each in sessions if each.updated_at >= since_ms]
    return of_this_folder(sessions) if here else sessions
