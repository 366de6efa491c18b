"""`moorage ls`."""

from __future__ import annotations

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from moorage.events.model.session import Session
from moorage.events.model.spending import with_uncounted
from moorage.events.text.cutting import clip
from moorage.events.text.money import cost_in_words
from moorage.events.text.wording import (
    ACTION_CHARS,
    GOAL_WORDS,
    agent_name,
    context_of,
    duration,
    name_of,
    short_id,
    status_of,
)
from moorage.ops.cli.display.plain import clock, show_json, tell
from moorage.ops.cli.lookup import reading
from moorage.ops.cli.target import Target
from moorage.ops.client import BlockingClient

NEWEST_SHOWN = 100
MIN_TITLE_CHARS = 24
FAILURES_TOLD = 3
NO_HOST = "No host is running; this is what it last recorded."


def ls(
    target: Target,
    *,
    archived: bool,
    reviewers: bool,
    everything: bool,
    narrow: Callable[[list[Session]], list[Session]] | None = None,
) -> None:
    limit = None if everything or target.json else NEWEST_SHOWN + 1
    with reading(target) as source:
        found = source.sessions(
            archived=archived, reviewers=reviewers, limit=None if narrow else limit
        )
    if narrow:
        found = narrow(found)[:limit]
    if has_more := len(found) == limit:
        found.pop()
    if target.json:
        show_json(found)
        return
    if narrow and not found:
        tell("No session matches.")
        return
    if not found:
        tell(
            f"No {'archived ' * archived}{'reviewers' if reviewers else 'sessions'}."
            if archived or reviewers
            else 'No sessions. Start one with `moorage run "…"`.'
        )
        return
    from moorage.ops.cli.display import render

    rows = [
        {
            "ID": short_id(each.session_id),
            "STATUS": status_of(each),
            "GOAL": _goal_of(each),
            "AGENT": agent_name(each.agent),
            "NODE": clip(each.node or "", 24),
            "CONTEXT": context_of(each.context),
            "COST": cost_in_words(with_uncounted(each.cost, each.total_tokens), is_short=True),
            "UPDATED": f"{duration(time.time() - each.updated_at / 1000).split()[0]} ago",
            "IN": clip(_project_of(each), 20),
            "TITLE": branch + name_of(each) + _whose(each) * reviewers,
        }
        for branch, each in as_tree(found)
    ]
    header = [
        name
        for name in rows[0]
        if name not in ("GOAL", "NODE", "COST") or any(r[name] for r in rows)
    ]
    widths = {name: 2 + max(len(name), *(len(row[name]) for row in rows)) for name in header[:-1]}
    for name in ("CONTEXT", "IN", "AGENT"):  # in a narrow terminal, these give way to the title
        if sum(widths.values()) + MIN_TITLE_CHARS > render.Canvas(sys.stdout).width:
            header.remove(name)
            del widths[name]
    render.print_table(header, [[row[name] for name in header] for row in rows])
    for each in [each for each in found if each.failure and not archived][:FAILURES_TOLD]:
        name, why = short_id(each.session_id), clip(each.failure or "", ACTION_CHARS)
        tell(f"{name} failed: {why}\n  To try again: moorage retry {name}")
    waits = Counter(d.text for each in found if (d := each.status.waiting_for) and d.kind == "room")
    for text, count in waits.items():
        tell(f"{count} waiting for {text}.")
    if any(each.cost and each.cost.on_subscription for each in found):
        tell("~ is what the API would have cost, for work on a subscription.")
    if has_more:
        tell(f"These are the newest {NEWEST_SHOWN}. --all lists the rest too.")
    if not isinstance(source, BlockingClient):
        tell(NO_HOST)


def _goal_of(session: Session) -> str:
    if (goal := session.goal) is None:
        return ""
    if session.retries_at:
        return f"retry at {clock(session.retries_at)}"
    until = f" until {clock(goal.resumes_at)}" if goal.resumes_at else ""
    return GOAL_WORDS.get(goal.status, goal.status) + until


def _project_of(session: Session) -> str:
    own = session.worktree.repository if session.worktree else session.cwd
    source = session.clone.url.rstrip("/") if session.clone else own
    return Path(source.removesuffix(".git")).name or "/"


def _whose(reviewer: Session) -> str:
    return f" of {short_id(reviewer.parent_session_id or '')}"


def as_tree(newest_first: list[Session]) -> Iterator[tuple[str, Session]]:
    """Each with the lines that lead to it. A family stands where its newest member would."""
    by_key = {each.session_id.lower(): each for each in newest_first}
    children: dict[str | None, dict[str, None]] = {}
    for key in by_key:
        own: str | None = key
        while own and own not in children.get(parent := _parent(by_key, own), ()):
            children.setdefault(parent, {})[own] = None
            own = parent
    left = [("", "", key) for key in reversed(children.get(None, {}))]
    while left:
        branch, below, key = left.pop()
        yield branch, by_key[key]
        kids = sorted(children.get(key, ()), key=lambda each: -by_key[each].created_at)
        marks = [("└ ", "  "), *[("├ ", "│ ")] * len(kids)]
        left += [(below + a, below + b, kid) for kid, (a, b) in zip(kids, marks, strict=False)]


def _parent(by_key: dict[str, Session], key: str) -> str | None:
    """An id can be used again after a delete, so a parent must be the older."""
    parent = by_key.get((by_key[key].parent_session_id or "").lower())
    return (
        parent.session_id.lower() if parent and parent.created_at < by_key[key].created_at else None
    )
