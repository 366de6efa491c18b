"""The title and body of a pull request. Whoever wrote their parts, those stay plain text."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence

from moorage.events.model.landing import SESSION_TRAILER
from moorage.events.model.reports import Declined
from moorage.events.text.cutting import clip, cut, one_line
from moorage.events.text.wording import ACTION_CHARS, printable

PART_BYTES, DECLINED_LISTED, COLUMNS = 12_000, 20, 100

# A mention, or a reference to an issue: `@name`, `#12`, `GH-12` or `…/issues/12`.
_LIVE = re.compile(
    r"(?<![a-z0-9])@(?=\w)|#(?=\d)|\bGH-(?=\d)|/(?:issues|pull)/(?=\d)", re.IGNORECASE
)
_INVISIBLE = "\u200b"


def inert(text: str) -> str:
    """A code block alone would not do, since a squashed merge makes a commit message of this."""
    return _LIVE.sub(lambda found: found.group() + _INVISIBLE, printable(text))


def mark(session_id: str) -> str:
    return f"{SESSION_TRAILER}: {session_id}"


def body(
    session_id: str,
    *,
    task: str,
    done: str,
    check: str | None,
    declined: Sequence[Declined],
    closes: int | None,
) -> str:
    parts = [f"Closes #{closes}"] if closes else []
    parts += ("## Task", _block(task))
    parts += ("## What the agent says it did", _block(done)) if done.strip() else ()
    parts += ("## Check", *(("It passed:", _block(check)) if check else ("Unchecked.",)))
    if declined:
        lines = [f"- {clip(one_line(each.action), ACTION_CHARS)}" for each in declined]
        more = [f"and {len(lines) - DECLINED_LISTED} more"] * (len(lines) > DECLINED_LISTED)
        parts += ("## Declined", _block("\n".join(lines[:DECLINED_LISTED] + more)))
    return "\n\n".join((*parts, mark(session_id)))


def _block(text: str) -> str:
    lines = cut(text.strip(), PART_BYTES).split("\n")
    wrapper = textwrap.TextWrapper(COLUMNS, break_long_words=False, break_on_hyphens=False)
    wrapped = inert("\n".join(map(wrapper.fill, lines)))
    shortened = re.sub("`{20,}", "`" * 19, wrapped)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", shortened))])
    return f"{fence}text\n{shortened}\n{fence}"
