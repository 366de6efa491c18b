"""What of an item can be searched for, and how a match is shown."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator

from moorage.events.model.items import Approval, Body, Message, Question, Status, ToolCall
from moorage.events.text.cutting import both_ends, one_line

MAX_TERMS = 16
MIN_PREFIX_CHARS = 3
BEFORE_CHARS, EXCERPT_CHARS = 60, 240

# These scripts put no space between words, so each character counts as one.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_TERM = re.compile(r'"([^"]*)"|(\S+)')
_WORD = re.compile(r"[^\W_]+")


def said_in(body: Body) -> tuple[str, str] | None:
    """Who or what said it, and the text. The host's own prompts would drown out the rest."""
    match body:
        case Message(origin=None | "task"):
            return body.role, body.text
        case ToolCall():
            given = body.input
            if body.category == "command" and isinstance(given, dict):
                given = given.get("command", given)
            return "tool", "\n".join([*_values(given), both_ends(body.output)])
        case Approval():
            verdict = body.review and body.review.assessment
            parts = (body.detail, body.reason, verdict and verdict.rationale)
            return "approval", "\n".join(part for part in parts if isinstance(part, str))
        case Question():
            return "question", f"{body.question}\n{body.resolution.selected_option_id or ''}"
        case Status(turn_lifecycle=turn) if turn:
            return ("status", turn.error.message) if turn.error else None
        case Status(provider_frame=None):
            return "status", body.text
    return None


def _values(given: object) -> Iterator[str]:
    if isinstance(given, dict | list | tuple):
        for each in given.values() if isinstance(given, dict) else given:
            yield from _values(each)
    elif given is not None:
        yield str(given)


def spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)


def terms(query: str) -> list[tuple[list[str], bool]]:
    """The words of each, which must stand together, and whether its last may be longer."""
    found = [(_WORD.findall(spaced(_folded(a or b))), not a) for a, b in _TERM.findall(query)]
    kept = [(words, bare and len(words[-1]) >= MIN_PREFIX_CHARS) for words, bare in found if words]
    return kept[:MAX_TERMS]


def _folded(text: str) -> str:
    """Of the same length, so that a place in it is a place in the text."""
    if text.isascii():
        return text.lower()
    return "".join(_plain(char).lower()[0] for char in text)


def _plain(char: str) -> str:
    base = unicodedata.normalize("NFD", char)[0]
    return base if base.isascii() else char


def excerpt(text: str, query: str) -> tuple[str, ...]:
    """Pieces of the text around its first match. Every second piece is a match."""
    text = one_line(text)
    each = (r"[\W_]*".join(map(re.escape, words)) for words, _ in terms(query))
    pattern, folded = re.compile("|".join(rf"(?<![a-z0-9]){term}" for term in each)), _folded(text)
    first = pattern.search(folded)
    start = max(0, first.start() - BEFORE_CHARS) if first else 0
    end, pieces, at = start + EXCERPT_CHARS, list[str](), start
    for found in pattern.finditer(folded, start, end):
        pieces += [text[at : found.start()], text[found.start() : found.end()]]
        at = found.end()
    pieces.append(text[at:end] + "…" * (end < len(text)))
    return ("…" * (start > 0) + pieces[0], *pieces[1:])
