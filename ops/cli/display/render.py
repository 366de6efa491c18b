"""How items look. Text from agents and users is only ever text here: never markup or escapes."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from markdown_it import MarkdownIt
from rich.console import Console, Group, RenderableType
from rich.markdown import Markdown
from rich.padding import Padding
from rich.panel import Panel
from rich.segment import Segment, Segments
from rich.table import Table
from rich.text import Text

from moorage.events.model.goal import Goal
from moorage.events.model.items import (
    FAILED_CHECK,
    Approval,
    Assessment,
    Message,
    Question,
    Review,
    Status,
    ToolCall,
    Turn,
)
from moorage.events.model.session import Session
from moorage.events.task_tools import delegation
from moorage.events.text.cutting import both_ends, bytes_left_out, clip, one_line
from moorage.events.text.money import used_in
from moorage.events.text.rule_wording import with_reason
from moorage.events.text.wording import (
    FROM_HOST,
    agent_name,
    bare_command,
    directory_of,
    duration,
    gist,
    printable,
    short_id,
    spelt_out,
    spent_on,
    verdict_in_words,
)
from moorage.ops.cli.display.plain import clock

UNWRAPPED_WIDTH = 120
BRIEF_NOTICE_CHARS = 100
START_LINES = 20
# Larger blocks are shown as they are, since parsing and highlighting them takes too long.
MAX_MARKDOWN_CHARS = 50_000

# HTML stays visible as text, where the default parser would hide it.
PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_STATUS_STYLES = {"needs": "bold yellow", "working": "green", "at": "dim"} | dict.fromkeys(
    ("agent", "failed"), "red"
)


class Canvas:
    def __init__(self, file: TextIO) -> None:
        self.file = file

    @property
    def width(self) -> int:
        try:
            return os.get_terminal_size(self.file.fileno()).columns or UNWRAPPED_WIDTH
        except OSError:
            return UNWRAPPED_WIDTH

    def paint(self, parts: Iterable[RenderableType]) -> str:
        painted = io.StringIO()
        # With no height, Rich takes a dumb terminal for 80 columns wide.
        console = Console(
            file=painted, width=self.width, height=25, force_terminal=self.file.isatty()
        )
        for part in parts:
            for line in console.render_lines(part, pad=False):
                # Again after rendering, since Markdown's entities can spell any character.
                safe = [
                    Segment(printable(each.text), each.style) for each in line if not each.control
                ]
                console.print(Segments([*_trimmed(safe), Segment.line()]), end="", crop=False)
        return painted.getvalue()

    def print(self, parts: Iterable[RenderableType]) -> None:
        self.file.write(self.paint(parts))
        self.file.flush()


def _trimmed(line: list[Segment]) -> list[Segment]:
    while line and not line[-1].text.strip():
        line.pop()
    return [*line[:-1], Segment(line[-1].text.rstrip(), line[-1].style)] if line else []


def text(content: str, style: str = "") -> Text:
    # Rich measures a tab as no width, and would then wrap the line at it.
    return Text(printable(content).expandtabs(4), style, overflow="fold")


def _exact(content: str, style: str) -> Text:
    return text(spelt_out(content), style)


def markdown(source: str, style: str = "none") -> RenderableType:
    if len(source) > MAX_MARKDOWN_CHARS:
        return text(source, style)
    rendered = Markdown("", code_theme="ansi_dark", style=style, hyperlinks=False)
    rendered.parsed = PARSER.parse(printable(source))
    return rendered


def _indented(part: RenderableType) -> RenderableType:
    return Padding(part, (0, 0, 0, 2), expand=False)


def heading(session: Session) -> RenderableType:
    parts = [
        f"Session {short_id(session.session_id)}",
        session.title,
        agent_name(session.agent),
    ]
    return text(" · ".join(filter(None, [*parts, session.node, session.cwd])), "dim")


def user_message(said: str) -> RenderableType:
    return Text.assemble(("› ", "bold cyan"), text(said.replace("\n", "\n  "), "bold"))


def sender(sent_by: str) -> RenderableType:
    return _indented(text(f"sent by {one_line(sent_by)}", "dim"))


def host_message(message: Message, *, brief: bool) -> RenderableType:
    if message.delegation and (sent := delegation.unwrap(message.text)):
        return user_message(f"(from {short_id(sent.source_thread_id)}) {sent.input}")
    said = message.text.removeprefix(f"{FROM_HOST} ")
    if message.origin == "goal":  # the rest is the same each time
        said = said.partition("\n")[0]
    return text(f"› (Moorage) {clip(one_line(said), BRIEF_NOTICE_CHARS) if brief else said}", "dim")


def tool_heading(call: ToolCall, cwd: str, *, again: bool) -> RenderableType:
    if again:
        return text(
            f"↳ result of {call.summary.label} {clip(one_line(gist(call, cwd)), 80)}", "dim"
        )
    return Text.assemble(
        ("● ", "blue"), text(f"{call.summary.label} ", "bold"), text(gist(call, cwd))
    )


def diffs(call: ToolCall, cwd: str) -> list[RenderableType]:
    if call.category != "edit" or not isinstance(call.input, dict):
        return []
    if "changes" not in call.input:
        size = (
            f"The change is too large to record ({call.input.get('byteLength')} bytes). It starts:"
        )
        start = str(call.input.get("head")).replace("\\n", "\n").splitlines()
        return [_indented(Group(text(size, "yellow"), *map(text, start[:START_LINES])))]
    # Only an approval knows whether a file that is written whole is new.
    return _changes(call.input["changes"], cwd, added="write")


def asked_diffs(
    body: Approval | Question, call: ToolCall | None, cwd: str, *, after_call: bool = False
) -> list[RenderableType]:
    """Never abridged. `after_call`, nothing if the call's own diffs have shown just the same."""
    if not (isinstance(body, Approval) and body.changes):
        return diffs(call, cwd) if call and not after_call else []
    given = call.input if call and isinstance(call.input, dict) else {}
    is_shown = after_call and given.get("changes") == list(body.changes)
    return [] if is_shown else _changes(body.changes, cwd, added="add")


def _changes(changes: Iterable[dict[str, str]], cwd: str, added: str) -> list[RenderableType]:
    lines = []
    for change in changes:
        moved = f" → {change['movePath']}" if "movePath" in change else ""
        verb = added if change["kind"] == "add" else change["kind"]
        lines.append(_exact(f"{verb} {change['path'].removeprefix(f'{cwd}/')}{moved}", "bold dim"))
        # A file that is added or deleted comes as its content, not as a diff.
        sign = {"add": "+", "delete": "-"}.get(change["kind"], "")
        signed = (sign + line for line in str(change["diff"] or "").removesuffix("\n").split("\n"))
        lines += [_exact(line, _DIFF_STYLES.get(line[:1], "dim")) for line in signed]
    return [_indented(Group(*lines))]


def patch(diff: str) -> list[RenderableType]:
    headers = ("diff ", "index ", "--- ", "+++ ", "new file", "deleted file")
    return [
        _exact(line, "bold" if line.startswith(headers) else _DIFF_STYLES.get(line[:1], ""))
        for line in diff.removesuffix("\n").split("\n")
    ]


def _abridged(lines: list[Text], max_lines: int | None) -> list[Text]:
    if max_lines is None or len(lines) <= max_lines + 1:
        return lines
    half, skipped = max_lines // 2, len(lines) - max_lines
    return [
        *lines[:half],
        text(f"… {skipped} more lines; see `moorage show`", "dim italic"),
        *lines[-half:],
    ]


def tool_result(call: ToolCall, max_lines: int | None, where: str = "") -> list[RenderableType]:
    """`where` names the session and the item, for reading all of it."""
    said = both_ends(call.output).replace("\r\n", "\n").rstrip("\n")
    # Of a line that a progress bar has redrawn, only the last state matters.
    shown = [line.rstrip("\r").rpartition("\r")[2] for line in said.split("\n")] if said else []
    lines = _abridged([text(line, "dim") for line in shown], max_lines)
    if where and call.output and call.output.tail and bytes_left_out(call.output):
        size = f"{call.output.byte_length:,} bytes"
        lines.append(text(f"For all {size}: moorage output {where}", "dim italic"))
    if call.state == "failed":
        lines.append(
            text(f"✗ exit {call.exit_code}" if call.exit_code else "✗ not completed", "red")
        )
    return [_indented(Group(*lines))] if lines else []


def prompt(body: Approval | Question, call: ToolCall | None, cwd: str) -> RenderableType:
    if isinstance(body, Question):
        lines = [text(body.question, "bold")]
        for number, option in enumerate(body.options, 1):
            more = (
                f" – {option.description}" if option.description not in (None, option.label) else ""
            )
            lines.append(Text.assemble(text(f"{number}. {option.label}"), text(more, "dim")))
        return Panel(
            Group(*lines), title="Question", title_align="left", border_style="yellow", expand=False
        )
    detail = body.detail or ""
    asked = markdown(detail) if body.is_plan else _exact(bare_command(detail), "bold")
    lines = []
    if (where := directory_of(body, call)) and where != cwd:
        lines.append(text(f"in {where}"))
    if body.reason and body.reason != body.detail:
        lines.append(text(body.reason, "italic"))
    if body.ruling:
        lines.append(text(f"Left to a person by {with_reason(body.ruling)}", "yellow"))
    return Panel(
        Group(asked, *lines),
        title=text(body.title),
        title_align="left",
        border_style="yellow",
        expand=False,
    )


def under_review(body: Approval, call: ToolCall | None) -> RenderableType:
    """Its call's heading has said what it is, if it has one."""
    subject = "" if call else f": {bare_command(body.detail or body.title)}"
    return _indented(text(f"◇ the Guardian is reviewing{subject}", "magenta"))


def verdict(assessment: Assessment, subject: str = "") -> RenderableType:
    allowed = assessment.outcome == "allow"
    head = f"{'✓ allowed' if allowed else '✗ denied'} by the Guardian{subject}"
    rating = text(f" · {verdict_in_words(assessment)}", "dim")
    first = Text.assemble(text(head, "green" if allowed else "red"), rating)
    return Group(first, _indented(text(assessment.rationale, "italic")))


def override(review: Review) -> RenderableType:
    if review.overridden_by:
        said = f"{review.overridden_by} later overrode denial {review.id}, for the next try"
        return _indented(_indented(text(said, "yellow")))
    return _indented(_indented(text(f"To allow it once: moorage approve {review.id}", "dim")))


def resolution(body: Approval | Question, *, apart: bool) -> RenderableType:
    """`apart` from its prompt, it says which it is about."""
    said, style = _resolution(body)
    asked = body.question if isinstance(body, Question) else bare_command(body.detail or "")
    subject = f": {clip(one_line(asked), 80)}" if apart else ""
    if isinstance(body, Approval) and body.review and body.review.assessment:
        return _indented(verdict(body.review.assessment, subject))
    if isinstance(body, Approval) and (ruling := body.answered_by_rule):
        verb = "✓ allowed" if ruling.decision == "allow" else "✗ denied"
        return _indented(text(f"{verb}{subject} by {with_reason(ruling)}", style))
    return _indented(text(said + subject, style))


def _resolution(body: Approval | Question) -> tuple[str, str]:
    settled = body.resolution
    if settled.state == "cancelled":
        return "– no longer asked", "dim"
    who = (
        "the host, since nobody is there to ask"
        if settled.resolved_by == "host"
        else settled.resolved_by
    )
    if isinstance(body, Question) and settled.selected_option_id is not None:
        return f"✓ {settled.selected_option_id} (answered by {who})", "green"
    if settled.selected_option_id in ("accept", "acceptForSession"):
        lasting = " for this session" if settled.selected_option_id != "accept" else ""
        return f"✓ allowed{lasting} by {who}", "green"
    return f"✗ declined by {who}", "red"


def finding(kind: str, name: str, action: str, why: str | None) -> RenderableType:
    head = Text.assemble(
        text(kind, "bold red" if "allow" in kind else "bold yellow"), text(f" · {name}", "dim")
    )
    return Group(head, _indented(Group(text(action), text(why or "", "italic"))), Text())


_BOXES = {"pending": "☐", "inProgress": "→", "completed": "☑"}
_TODO_STYLES = {"pending": "none", "inProgress": "bold", "completed": "dim"}


def note(status: Status) -> RenderableType:
    if isinstance(goal := status.goal, Goal):
        style = "yellow" if status.tone else "green" if goal.status == "complete" else "cyan"
        resumes = f" · resumes at {clock(goal.resumes_at)}" if goal.resumes_at else ""
        spent = text((f" · {spent_on(goal)}" if goal.tokens_used else "") + resumes, "dim")
        return Text.assemble(text(f"◎ {clip(one_line(status.text), 400)}", style), spent)
    if status.presentation == FAILED_CHECK:
        said, _, output = status.text.partition("\n")
        return Group(text(f"✗ {said}", "red"), *[_indented(text(output, "dim"))] * bool(output))
    if status.todos:
        lines = (
            text(f"  {_BOXES[e.status]} {e.text}", _TODO_STYLES[e.status]) for e in status.todos
        )
        return Group(text("· To do", "dim"), *lines)
    return text(f"· {status.text}", "yellow" if status.tone == "warning" else "dim")


def turn_end(status: Status, turn: Turn) -> RenderableType:
    if turn.completed_at is None or turn.started_at is None:
        is_unknown = turn.state == "unverifiable"
        how = f"{status.text}; how this turn ended is unknown" if is_unknown else status.text
        return text(f"── {how}", "red" if is_unknown else "dim")
    took = duration((turn.completed_at - turn.started_at) / 1000)
    if turn.error:
        return text(f"── Failed after {took}: {turn.error.message}", "red")
    tokens = "".join(f" · {each}" for each in used_in(turn))
    if turn.state == "completed":
        return text(f"── Worked for {took}{tokens}", "dim")
    return text(f"── Interrupted after {took}{tokens}", "yellow")


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The last column gives way when the terminal is narrow."""
    table = Table(box=None, pad_edge=False, header_style="bold", expand=True)
    for title in header:
        table.add_column(title, no_wrap=True, ratio=1 if title == header[-1] else None)
    for row in rows:
        cells = [Text(printable(cell).replace("\n", " "), overflow="ellipsis") for cell in row]
        cells[1].stylize(_STATUS_STYLES.get(row[1].split()[0], ""))
        table.add_row(*cells)
    Canvas(sys.stdout).print([table])
