"""Spending and quotas in a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from datetime import datetime

from rich.console import RenderableType
from rich.table import Table

from moorage.events.model.quotas import Quota
from moorage.events.model.usage_reports import HostUsage, UsageRow
from moorage.events.text.cutting import one_line
from moorage.events.text.money import cost_in_words, dollars, spent_of
from moorage.events.text.wording import ago, duration, short_id
from moorage.ops.cli.display.render import Canvas, text

WIDE_ENOUGH_FOR_SORTS = 80


def print_usage(found: HostUsage, now_ms: int) -> None:
    canvas = Canvas(sys.stdout)
    parts = [_table(found, canvas.width >= WIDE_ENOUGH_FOR_SORTS), text("")] if found.rows else []
    parts += map(text, _sum(found))
    if found.quotas:
        parts += [text(""), text("QUOTA", "bold")]
        homes = {(each.agent, each.home) for each in found.quotas}
        names_homes = len(homes) > len(dict(homes))
        parts += (_quota(each, now_ms, names_home=names_homes) for each in found.quotas)
    canvas.print(parts)


def _table(found: HostUsage, has_sorts: bool) -> RenderableType:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column(found.by.upper(), overflow="fold")
    for title in (*(("INPUT", "CACHED", "STORED", "OUTPUT") if has_sorts else ("TOKENS",)), "COST"):
        table.add_column(title, justify="right", no_wrap=True)
    for row in found.rows:
        sorts = (
            row.input_tokens,
            row.cached_input_tokens,
            row.cache_write_tokens,
            row.output_tokens,
        )
        counts = (f"{each:,}" for each in (sorts if has_sorts else (row.total_tokens,)))
        name = text(one_line(_name(found, row)))
        table.add_row(name, *counts, cost_in_words(row.cost, is_short=True))
    return table


def _name(found: HostUsage, row: UsageRow) -> str:
    if found.by == "session":
        return f"{short_id(row.key)} {'(deleted)' if row.title is None else row.title}"
    return row.key or "(unknown)"


def _sum(found: HostUsage) -> Iterator[str]:
    since = f"Since {datetime.fromtimestamp(found.since / 1000):%Y-%m-%d %H:%M}".removesuffix(
        " 00:00"
    )
    if not found.rows:
        yield f"{since}, nothing has been spent."
    else:
        priced = found.total_tokens - found.unpriced_tokens
        yield (
            f"{since}: {dollars(found.total_usd)} for {priced:,} tokens." if priced else f"{since}:"
        )
    if found.rows_left_out:
        yield f"That includes {found.rows_left_out:,} more rows. For fewer, give --since."
    if found.on_subscription:
        yield "~ is what the API would have cost, for work on a subscription."
    if found.unpriced_tokens:
        advice = "`--by model` names their models, and [prices] in config.toml gives prices."
        yield f"{found.unpriced_tokens:,} tokens have no price. {advice}"
    if found.daily_cap:
        yield f"Today, {spent_of(found.daily_cap)}"


def _quota(own: Quota, now_ms: int, *, names_home: bool) -> RenderableType:
    window = own.window
    whose = " ".join(
        filter(None, (own.agent, own.home * names_home, own.node and f"on {own.node}"))
    )
    span = f" ({duration(window.minutes * 60).removesuffix(' 00m')})" if window.minutes else ""
    is_over = window.resets_at is not None and window.resets_at <= now_ms
    share = "in use" if window.used_percent is None else f"{window.used_percent:.0f}% used"
    facts = ["reset since" if is_over else "spent" if window.is_spent else share]
    if window.resets_at and not is_over:
        facts.append(f"resets in {duration((window.resets_at - now_ms) / 1000)}")
    facts.append(f"read {ago((now_ms - own.read_at) / 1000)}")
    style = "yellow" if window.is_spent and not is_over else ""
    return text(one_line(f"{whose}, {window.name}{span}: {', '.join(facts)}"), style)
