"""Markdown, code and diffs as HTML in which others' text stays text. It runs in a worker."""

from __future__ import annotations

import functools
import re
import signal
from collections.abc import Iterator, Sequence
from contextlib import suppress
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from pygments import lexers, token
from pygments.lexer import Lexer
from pygments.util import ClassNotFound

from moorage.events.text.wording import spelt_out

# Some patterns of Pygments take exponential time. A text that is slower than this comes back plain.
SECONDS_PER_TEXT, SECONDS_PER_CALL = 2, 6
MAX_HIGHLIGHTED_CHARS = 64 * 1024

_SAFE_LINK = re.compile(r"(https?://|mailto:)", re.IGNORECASE)
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})")
_CLASSES = {
    token.Comment: "comment",
    token.Keyword: "keyword",
    token.Operator.Word: "keyword",
    token.String: "string",
    token.Number: "number",
    token.Name.Function: "name",
    token.Name.Class: "name",
    token.Name.Tag: "name",
    token.Name.Decorator: "name",
    token.Name.Builtin: "number",
    token.Name.Variable: "number",
}


class _TooSlowError(BaseException):
    pass


def _interrupt(*_: object) -> None:
    raise _TooSlowError


def render(texts: Sequence[dict[str, str]]) -> list[str | None]:
    signal.signal(signal.SIGALRM, _interrupt)
    rendered: list[str | None] = []
    left_s: float = SECONDS_PER_CALL
    for each in texts:
        html, allowed_s = None, min(SECONDS_PER_TEXT, left_s)
        with suppress(_TooSlowError, RecursionError):
            if allowed_s > 0:
                signal.setitimer(signal.ITIMER_REAL, allowed_s)
                try:
                    html = _KINDS[each["kind"]](each["text"], each.get("name") or "")
                finally:
                    left_s -= allowed_s - signal.setitimer(signal.ITIMER_REAL, 0)[0]
        rendered.append(html)
    return rendered


@functools.lru_cache(maxsize=256)
def _lexer(name: str) -> Lexer | None:
    """By a language's name or a file's."""
    for find in (lexers.get_lexer_by_name, lexers.get_lexer_for_filename) if name else ():
        with suppress(ClassNotFound):
            return find(name, stripnl=False, ensurenl=True)
    return None


@functools.cache
def _class_of(kind: Any) -> str | None:
    return next((name for parent, name in _CLASSES.items() if kind in parent), None)


def _lines(text: str, name: str) -> list[str]:
    """Each line's HTML, which is whole by itself."""
    plain = text.split("\n")
    lexer = _lexer(name.rpartition("/")[2]) if len(text) <= MAX_HIGHLIGHTED_CHARS else None
    tokens = list(lexer.get_tokens(f"{text}\n")) if lexer else []
    # What is approved must be what is shown, and a few lexers drop or change characters.
    if "".join(value for _, value in tokens) != f"{text}\n":
        return list(map(escape, plain))
    lines = [""]
    for kind, value in tokens:
        own = _class_of(kind)
        pieces = [
            f'<span class="{own}">{escape(p)}</span>' if own and p else escape(p)
            for p in value.split("\n")
        ]
        lines[-1:] = [lines[-1] + pieces[0], *pieces[1:]]
    return lines[: len(plain)]


def code(text: str, name: str) -> str:
    lines = "\n".join(_lines(spelt_out(text).removesuffix("\n"), name))
    return f'<pre class="code"><code>{lines}</code></pre>'


def diff(text: str, name: str) -> str:
    """The hunks of one file, highlighted in its language."""
    rows = spelt_out(text).removesuffix("\n").split("\n")
    source = "\n".join(row[1:] if row[:1] in "+- " else "" for row in rows)
    return f'<div class="diff">{"".join(_diff_rows(rows, _lines(source, name)))}</div>'


def _diff_rows(rows: list[str], highlighted: list[str]) -> Iterator[str]:
    old = new = None
    for row, html in zip(rows, highlighted, strict=True):
        sign = row[:1] or " "
        if sign not in "+- ":
            if row.startswith("@@"):
                found = _HUNK.match(row)
                old, new = map(int, found.groups()) if found else (None, None)
            yield f'<div class="hunk">{escape(row)}</div>'
            continue
        own = {"+": "added", "-": "removed", " ": "kept"}[sign]
        line = (old if sign == "-" else new) or ""
        yield f'<div class="{own}" data-line="{line}">{sign} {html}</div>'
        if old is not None and new is not None:
            old, new = old + (sign != "+"), new + (sign != "-")


def _fence(_: RendererHTML, tokens: Sequence[Token], at: int, *__: object) -> str:
    name = (tokens[at].info.split() or [""])[0][:40]
    return (diff if name in ("diff", "patch") else code)(
        tokens[at].content, name * (name != "diff")
    )


def _link_open(_: RendererHTML, tokens: Sequence[Token], at: int, *__: object) -> str:
    """Any other address, such as a file's, is only shown."""
    target = str(tokens[at].attrs["href"])
    if not _SAFE_LINK.match(target):
        return f'<a title="{escape(target)}">'
    return f'<a href="{escape(target)}" title="{escape(target)}" target="_blank" rel="noreferrer">'


def _image(own: RendererHTML, tokens: Sequence[Token], at: int, *_: object) -> str:
    """Never loaded, since its address could carry a secret away."""
    image = tokens[at]
    link = Token("link_open", "a", 1, attrs={"href": image.attrs["src"]})
    return f"{_link_open(own, [link], 0)}[image: {escape(image.content or 'untitled')}]</a>"


def _cell(_: RendererHTML, tokens: Sequence[Token], at: int, *__: object) -> str:
    """A strict policy allows no inline style."""
    side = str(tokens[at].attrs.get("style", "")).removeprefix("text-align:")
    return f'<{tokens[at].tag} class="{side or "left"}">'


def _heading(_: RendererHTML, tokens: Sequence[Token], at: int, *__: object) -> str:
    """It must not pass for a heading of the page."""
    return f'<p class="heading {tokens[at].tag}">' if tokens[at].nesting > 0 else "</p>"


_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
for _name, _rule in {
    **dict.fromkeys(("fence", "code_block"), _fence),
    **dict.fromkeys(("th_open", "td_open"), _cell),
    **dict.fromkeys(("heading_open", "heading_close"), _heading),
    "link_open": _link_open,
    "image": _image,
}.items():
    _MARKDOWN.add_render_rule(_name, _rule)


def markdown(text: str, name: str) -> str:
    return str(_MARKDOWN.render(text))


_KINDS = {"markdown": markdown, "code": code, "diff": diff}
