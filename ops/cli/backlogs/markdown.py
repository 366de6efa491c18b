"""Each top-level list item is a task, with its indented lines. Ticked ones are left out."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

from markdown_it import MarkdownIt

from moorage.ops.cli.backlogs.entries import BacklogError, Contents, Entry

# Bullets that editors and people write, and that Markdown does not know.
_OTHER_BULLET = re.compile(r"^( {0,3})(?:[•◦▪‣●·–—]\s*|[-*+]\xa0|-(?=[^\W\d]|\[))")
_TIGHT_NUMBER = re.compile(r"^(\d{1,9}[.)])(?:\xa0|(?=[^\W\d]))")
_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)])\s*(?:\[(?P<tick>\s?[xX✓✔]?\s?)\](?![(\[:])\s*)?")
_FRONT_MATTER = re.compile(r"---\n[\w-]+:.*?\n(?:---|\.\.\.)$", re.DOTALL | re.MULTILINE)


def read(text: str) -> Contents:
    if front := _FRONT_MATTER.match(text):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    lines = textwrap.dedent(text).split("\n")
    plain = [_TIGHT_NUMBER.sub(r"\1 ", _OTHER_BULLET.sub(r"\1- ", line)) for line in lines]
    entries, ticked = [], 0
    for first, end in _items(plain):
        marker = _MARKER.match(plain[first])
        assert marker is not None
        rest = textwrap.dedent("\n".join(lines[first + 1 : end]))
        task = f"{plain[first][marker.end() :].rstrip()}\n{rest}".strip()
        if (marker["tick"] or "").strip():
            ticked += 1
        elif task:
            entries.append(Entry(first + 1, task))
    if not entries:
        advice = 'Write each as an item of a list, such as "- Fix the login".'
        raise BacklogError(
            1, "Every task is ticked." if ticked else f"There are no tasks. {advice}"
        )
    return Contents(entries)


def _indent(line: str) -> int:
    wide = line.expandtabs(4)
    return len(wide) - len(wide.lstrip())


def _items(lines: list[str]) -> Iterator[tuple[int, int]]:
    """Markdown ends an item at a line that is indented less than its text. People do not."""
    end = 0
    for token in MarkdownIt().disable("inline").parse("\n".join(lines)):
        if token.type == "list_item_open" and token.level == 1 and token.map:
            first, own_end = token.map
            if first < end:
                continue
            depth, end = _indent(lines[first]), own_end
            while end < len(lines) and (not lines[end].strip() or _indent(lines[end]) > depth + 1):
                end += 1
            yield first, end
