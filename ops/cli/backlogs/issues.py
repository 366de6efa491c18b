"""The issues that `gh issue list --json number,title,body` prints. Other fields are ignored."""

from __future__ import annotations

import json
import re
from typing import Annotated

import msgspec

from moorage.events.text.complaints import in_words
from moorage.events.text.cutting import clip, one_line
from moorage.ops.cli.backlogs.entries import BacklogError, Contents, Entry
from moorage.ops.gateway.framing import repaired

ADVICE = "Make the file with: gh issue list --json number,title,body"


class _Issue(msgspec.Struct):
    number: Annotated[int, msgspec.Meta(ge=1, le=2**53)]
    title: str
    body: str | None


def read(text: str) -> Contents:
    try:
        raw = repaired(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise BacklogError(
            getattr(error, "lineno", 1), f"This is not valid JSON: {error}. {ADVICE}"
        ) from error
    listed = [raw] if isinstance(raw, dict) and "number" in raw else raw  # from `gh issue view`
    if not (listed and isinstance(listed, list)):
        raise BacklogError(1, f"There are no issues. {ADVICE}")
    lines = [
        n
        for n, line in enumerate(text.split("\n"), 1)
        for _ in re.findall(r'(?<!\\)"number"\s*:', line)
    ]
    entries = []
    for place, each in enumerate(listed):
        line = lines[place] if len(lines) == len(listed) else 1
        try:
            issue = msgspec.convert(each, _Issue)
        except msgspec.ValidationError as error:
            raise BacklogError(
                line, f"Issue {place + 1} of the list: {in_words(error, _Issue)}. {ADVICE}"
            ) from error
        name, body = f"#{issue.number}", (issue.body or "").replace("\r\n", "\n")
        title = clip(one_line(f"{name} {issue.title}"), 500)
        entries.append(
            Entry(line, f"{issue.title}\n\n{body}".strip() or name, name, title, issue.number)
        )
    return Contents(entries)
