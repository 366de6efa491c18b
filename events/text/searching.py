"""The words of a query and of a text, and how a match is shown."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Sequence

from moorage.events.text.cutting import one_line

MAX_TERMS = 16
MIN_PREFIX_CHARS = 3
BEFORE_CHARS, EXCERPT_CHARS = 60, 240

# These scripts put no space between words, so each character counts as one.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_TERM = re.compile(r'"([^"]*)"|(\S+)')
_WORD = re.compile(r"[^\W_]+")
_ACCENT = re.compile("[\u0300-\u036f]")
# Unicode does not take these apart, but people type them so.
_TYPED_AS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})


def indexed(text: str) -> str:
    """As the index holds it, and as a query is put to that."""
    return text.lower() if text.isascii() else _UNSPACED.sub(r" \g<0> ", _folded(_composed(text)))


def terms(query: str) -> list[tuple[list[str], bool]]:
    """The words of each, which must stand together, and whether its last may be longer."""
    found = [(_WORD.findall(indexed(a or b)), not a) for a, b in _TERM.findall(query)]
    kept = [(words, bare and len(words[-1]) >= MIN_PREFIX_CHARS) for words, bare in found if words]
    return kept[:MAX_TERMS]


def has_terms(text: str, wanted: list[tuple[list[str], bool]]) -> bool:
    """What the index would say, for a text that is not in it."""
    own = f" {' '.join(_WORD.findall(indexed(text)))} "
    return all(f" {' '.join(words)}{' ' * (not is_start)}" in own for words, is_start in wanted)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else "".join(map(_plain, text))


@functools.lru_cache(maxsize=4096)
def _plain(char: str) -> str:
    bare = _ACCENT.sub("", unicodedata.normalize("NFD", char.casefold()))
    return _composed(bare).translate(_TYPED_AS)


def _places(text: str) -> Sequence[int]:
    """Where in the text each character of its folded form is from, and then its end."""
    if text.isascii():
        return range(len(text) + 1)
    return [*(at for at, char in enumerate(text) for _ in _plain(char)), len(text)]


def excerpt(text: str, query: str) -> tuple[str, ...]:
    """Pieces of the text around its first match. Every second piece is a match."""
    text = _composed(one_line(text))
    each = (r"[\W_]*".join(map(re.escape, words)) for words, _ in terms(query))
    pattern, folded = re.compile("|".join(rf"(?<![a-z0-9]){term}" for term in each)), _folded(text)
    first, places = pattern.search(folded), _places(text)
    start = max(0, first.start() - BEFORE_CHARS) if first else 0
    end, pieces, at = min(start + EXCERPT_CHARS, len(folded)), list[str](), places[start]
    for found in pattern.finditer(folded, start, end):
        pieces += [
            text[at : places[found.start()]],
            text[places[found.start()] : places[found.end()]],
        ]
        at = places[found.end()]
    pieces.append(text[at : places[end]] + "…" * (end < len(folded)))
    return ("…" * (start > 0) + pieces[0], *pieces[1:])
