"""Which sessions the report has, and what it says of them."""

import io

import pytest

from moorage.events.model.checkpoints import Changes
from moorage.events.model.reports import Declined, NextStep, Report, ReportRow, joined
from moorage.events.model.settings import Settings
from moorage.ops.cli.display import render
from moorage.ops.cli.display.report import print_report
from moorage.ops.errors import UsageError
from moorage.ops.replay.times import past
from moorage.storage import reports
from tests.support.rig import START_MS

HOUR_MS = 3_600_000


def summed_up(rig, since=0, most=50):
    with rig.store.read() as txn:
        return reports.summed_up(txn, since, rig.now, most)


def worked(rig, name, settings=None, **more):
    own = rig.beside(name).create(settings, **more)
    own.run(f"Task {name}")
    return own


def test_old_work_is_listed_only_while_it_is_open_and_the_urgent_comes_first(rig):
    worked(rig, "finished").end()
    worked(rig, "failing").end(status="failed", error={"message": "No\ncredit."})
    worked(rig, "running")
    worked(rig, "delegating")
    below = {"parent_session_id": "delegating", "lineage": ("delegating",)}
    worked(rig, "forked", **below).end()
    thread = worked(rig, "thread", source="task", **below)
    thread.spend(700)
    thread.ask_approval()

    rows = summed_up(rig).rows
    assert [(row.session_id, row.outcome, row.next.kind) for row in rows] == [
        ("delegating", "needsPerson", "approve"),
        ("failing", "failed", "retry"),
        ("finished", "ready", "show"),
        ("forked", "ready", "show"),
        ("running", "running", "attach"),
    ]
    assert ("make test" in rows[0].reason, rows[0].tokens, rows[1].reason) == (
        True,
        700,
        "No credit.",
    )
    assert summed_up(rig, START_MS + HOUR_MS).counts == {"needsPerson": 1, "running": 1}


def test_only_what_no_person_answered_counts_as_declined(rig):
    answered, alone = worked(rig, "answered"), worked(rig, "alone", Settings(headless=True))
    for each in (answered, alone):
        each.ask_approval()
    answered.respond("acceptForSession")
    found = {row.session_id: row.declined_count for row in summed_up(rig).rows}
    assert found == {"answered": 0, "alone": 1}


def test_pages_have_each_row_once_and_a_sum_counts_what_it_leaves_out(rig, monkeypatch):
    for at in range(5):
        worked(rig, f"task-{at}").end()
    monkeypatch.setattr(reports, "PAGE_BYTES", 200)
    with rig.store.read() as txn:
        pages = [reports.page(txn, 0, rig.now, None)]
        while cursor := pages[-1].next_cursor:
            pages.append(reports.page(txn, 0, rig.now, cursor))
    assert (len(pages) > 1, joined(pages)) == (True, summed_up(rig))
    brief = summed_up(rig, most=2)
    assert (len(brief.rows), brief.counts) == (2, {"ready": 5})


def test_a_narrow_terminal_wraps_all_but_the_commands(monkeypatch):
    url, queue = f"https://example.invalid/{'x' * 40}/pull/1", NextStep("queue", "moorage queue")
    more = {"changes": Changes(12, 3400, 56), "seconds": 754, "tokens": 1_234_567}
    more |= {"declined": (Declined("i", "Run curl " * 30, "host", None),), "declined_count": 1}
    ready = ReportRow(
        "a", "Clear \x1b[2J 画面 " * 6, "ready", NextStep("open", url), "codex", 0, 1, **more
    )
    waiting = [ReportRow("b", "Later", "waiting", queue, "codex", 0, 2, "Its turn.")] * 50
    monkeypatch.setattr(render, "UNWRAPPED_WIDTH", 40)
    report = Report(START_MS, (ready, *waiting), {"ready": 1, "waiting": 10_000}, None)
    print_report(out := io.StringIO(), report, START_MS, everything=False)
    lines = out.getvalue().splitlines()
    assert [line for line in lines if render.text(line).cell_len > 40] == [f"  → {url}"]
    assert ("\x1b" in out.getvalue(), len(lines) < 30) == (False, True)
    assert "  12 files +3,400 -56 · unchecked" in lines
    assert lines[-2:] == ["And 9,995 more.", "  → moorage queue"]


def test_since_takes_ages_and_times_of_day_that_are_past():
    assert {past(each, START_MS) for each in ("8h", "8 hours ago", "480m")} == {
        START_MS - 8 * HOUR_MS
    }
    for hour in range(24):
        assert 0 <= START_MS - past(f"{hour}:30", START_MS) <= 25 * HOUR_MS
    for typed in ("", "soon", "8", "2999-01-01"):
        with pytest.raises(UsageError, match="Give one such as 8h"):
            past(typed, START_MS)
