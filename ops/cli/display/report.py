"""The report in a terminal: one column, which reads the same on a phone and at a desk."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TextIO

from rich.padding import Padding
from rich.text import Text

from moorage.events.model.reports import ORDER, Report, ReportRow
from moorage.events.model.spending import NO_COST
from moorage.events.model.tasks import Outcome
from moorage.events.text.cutting import clip
from moorage.events.text.money import cost_in_words
from moorage.events.text.wording import duration, printable, stint_in_words
from moorage.ops.cli.display.render import Canvas, text

WAITING_LISTED, DECLINED_LISTED, TESTS_LISTED = 5, 2, 3
SHORT_CHARS = 80

_HEADINGS: dict[Outcome, tuple[str, str]] = {
    "needsPerson": ("Needs you", "yellow"),
    "failed": ("Failed", "red"),
    "ready": ("Ready", "cyan"),
    "landed": ("Landed", "green"),
    "cancelled": ("Cancelled", "none"),
    "running": ("Running", "none"),
    "waiting": ("Waiting", "none"),
}


class _Page:
    def __init__(self, file: TextIO) -> None:
        self.canvas, self.parts = Canvas(file), list[str]()

    def line(self, content: Text, indent: int = 0) -> None:
        self.parts.append(self.canvas.paint([Padding(content, (0, 0, 0, indent), expand=False)]))

    def joined(self, parts: Sequence[Text], between: str, indent: int = 0) -> None:
        """Lines break between the parts."""
        lines = list[Text]()
        for part in parts:
            room = self.canvas.width - indent - len(between) - part.cell_len - 1
            if lines and lines[-1].cell_len <= room:
                lines[-1] = Text.assemble(lines[-1], between, part)
            else:
                lines.append(part)
        for each in lines:
            self.line(each, indent)

    def command(self, words: str) -> None:
        """Never broken, so that it can be copied."""
        self.parts.append(f"  → {printable(words)}\n")

    def gap(self) -> None:
        self.parts.append("\n")


def print_report(file: TextIO, report: Report, now_ms: int, *, everything: bool) -> None:
    page = _Page(file)
    page.joined(list(_sum(report, now_ms)), " ")
    if report.pause:
        page.gap()
        page.line(text("The queue is paused.", "bold yellow"))
        if report.pause.reason:
            page.line(text(report.pause.reason), 2)
        page.command("moorage queue resume")
    for outcome in (each for each in ORDER if report.counts.get(each)):
        rows = [row for row in report.rows if row.outcome == outcome]
        (heading, colour), count = _HEADINGS[outcome], report.counts[outcome]
        page.gap()
        page.line(text(f"{heading.upper()} ({count:,})", f"bold {colour}"))
        if outcome == "waiting":
            _queue(page, rows if everything else rows[:WAITING_LISTED], count)
            continue
        for at, row in enumerate(rows):
            if at:
                page.gap()
            _row(page, row)
        if count > len(rows):
            page.gap()
            page.line(text(f"And {count - len(rows):,} more."))
            page.command("moorage report --all")
    file.write("".join(page.parts))
    file.flush()


def _sum(report: Report, now_ms: int) -> Iterator[Text]:
    since, now = (datetime.fromtimestamp(ms / 1000) for ms in (report.since, now_ms))
    days = {0: "", 1: "yesterday "}.get((now.date() - since.date()).days, f"{since:%Y-%m-%d} ")
    found = [(each, count) for each in ORDER if (count := report.counts.get(each))]
    yield text(f"Since {days}{since:%H:%M}:")
    for at, (outcome, count) in enumerate(found, 1):
        heading, colour = _HEADINGS[outcome]
        words = "need you" if outcome == "needsPerson" and count > 1 else heading.lower()
        yield text(f"{count:,} {words}{',' if at < len(found) else '.'}", f"bold {colour}")
    if not found:
        yield text("nothing has run, and nothing waits.")
    total = sum((row.cost or NO_COST for row in report.rows), NO_COST)
    if total.usd:
        is_part = len(report.rows) < sum(report.counts.values())
        yield text(f"{'Those listed' if is_part else 'They'} cost {cost_in_words(total)}.")


def _queue(page: _Page, rows: Sequence[ReportRow], count: int) -> None:
    for row in rows:
        page.line(text(row.title, "bold"))
        page.line(text(row.reason or ""), 2)
        if row.next.kind != "queue":
            page.command(row.next.command)
    if count > len(rows):
        page.line(text(f"And {count - len(rows):,} more."))
    if count > len(rows) or any(row.next.kind == "queue" for row in rows):
        page.command("moorage queue")


def _row(page: _Page, row: ReportRow) -> None:
    page.line(text(row.title, "bold"))
    if row.reason:
        page.line(text(row.reason), 2)
    page.joined(list(_facts(row)), " · ", 2)
    if row.earlier_agents:
        before = " ".join(map(stint_in_words, row.earlier_agents))
        page.line(text(f"{before} Then {row.agent} took over."), 2)
    if gone := row.changes.deleted_tests if row.changes else ():
        named = ", ".join(clip(each, SHORT_CHARS) for each in gone[:TESTS_LISTED])
        more = " and more" * (len(gone) > TESTS_LISTED)
        page.line(text(f"! Deletes tests: {named}{more}", "yellow"), 2)
    for each in row.declined[:DECLINED_LISTED]:
        page.line(text(f"! Declined: {clip(each.action, SHORT_CHARS)}", "yellow"), 2)
    if (left := row.declined_count - DECLINED_LISTED) > 0:
        page.line(text(f"! And {left:,} more declined.", "yellow"), 2)
    page.command(row.next.command)


def _facts(row: ReportRow) -> Iterator[Text]:
    changes, landing = row.changes, row.landing
    if row.trigger:
        yield text(f"{row.trigger.kind} {row.trigger.name}", "dim")
    if landing and landing.state == "landed" and landing.commit:
        yield text(f"{landing.into} at {landing.commit[:7]}", "dim")
    if changes and changes.files:
        files = f"{changes.files:,} file{'s' * (changes.files != 1)}"
        yield text(f"{files} +{changes.insertions:,} -{changes.deletions:,}", "dim")
    elif changes and not (landing and landing.state == "unchanged"):  # whose reason says so
        yield text("no changes", "dim")
    if row.check_passed is not None:
        yield text(*(("check passed", "dim") if row.check_passed else ("check failed", "red")))
    elif row.outcome == "landed" or (row.outcome == "ready" and changes and changes.files):
        yield text("unchecked", "yellow")
    if row.seconds:
        yield text(duration(row.seconds), "dim")
    if row.tokens:
        yield text(f"{_rounded(row.tokens)} tokens", "dim")
    if cost := cost_in_words(row.cost):
        yield text(cost, "dim")


def _rounded(count: int) -> str:
    if count >= 999_500:
        return f"{count / 1e6:.1f}M"
    return f"{count / 1000:.0f}k" if count >= 10_000 else f"{count:,}"
