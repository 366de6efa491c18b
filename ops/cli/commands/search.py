"""`moorage search`."""

from __future__ import annotations

import sys
import time

from moorage.events.model.results import Match
from moorage.events.text import searching
from moorage.events.text.cutting import clip, one_line
from moorage.events.text.wording import printable, short_id
from moorage.ops.cli.display import plain
from moorage.ops.cli.display.plain import report, tell
from moorage.ops.cli.lookup import find_session, read_text, reading
from moorage.ops.cli.target import Target
from moorage.ops.errors import UsageError
from moorage.ops.protocol import MAX_QUERY_CHARS

PAGE = 200
_BOLD, _DIM, _RESET = "\x1b[1m", "\x1b[2m", "\x1b[0m"


def search(target: Target, words: list[str], name: str | None, limit: int) -> None:
    text = read_text(" ".join(words))
    if len(text) > MAX_QUERY_CHARS or not searching.terms(text):
        raise UsageError(f"Search for letters or digits, in at most {MAX_QUERY_CHARS} characters.")
    matches: list[Match] = []
    with reading(target) as source:
        session_id = find_session(source, name).session_id if name else None
        cursor, has_told = None, False
        while len(matches) < limit:
            count = min(PAGE, limit - len(matches))
            found = source.search(text, session_id=session_id, limit=count, cursor=cursor)
            if found.complete:
                matches, cursor = [*matches, *found.matches], found.next_cursor
                if cursor is None:
                    break
            elif not has_told:
                has_told = True
                tell("Bringing the index up to date…")
    if target.json or not matches:
        report(target, matches, "Nothing matches.")
        return
    print("\n".join(map(_in_words, matches)))
    if cursor:
        tell(f"These are the newest {limit}. --limit shows more.")


def _in_words(match: Match) -> str:
    bold, dim, reset = (_BOLD, _DIM, _RESET) if plain.takes_colour(sys.stdout) else ("", "", "")
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(match.at / 1000))
    title = printable(clip(one_line(match.title), 50))
    pieces = enumerate(map(printable, match.excerpt))
    text = "".join(f"{bold}{piece}{reset}" if at % 2 else piece for at, piece in pieces)
    return f"{short_id(match.session_id)}  {dim}{when}  {match.kind}{reset}  {title}\n  {text}"
