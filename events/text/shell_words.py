"""Splitting a shell's text into words, as far as that takes no grammar."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from typing import NamedTuple

# One in which the shell substitutes nothing.
_LITERAL = r"""(?:[^ \t\n'"\\$`;&|<>()]|\\[^\n]|'[^']*+'|"(?:[^"\\$`]|\\[^\n]|\$(?="))*+")++"""
_PIECE = re.compile(r"""\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*+)"|([^\\'"]+)""", re.DOTALL)
_ESCAPED_IN_QUOTES = re.compile(r'\\([$`"\\])')
_WILDCARD = re.compile(r"[*?\[]|\{(?!\})")
# It must follow a blank: in `echo {PATH}>/dev/null`, the shell would assign to PATH.
HARMLESS_REDIRECTION = r"(?<=[ \t])(?:\d?>&[12]|(?:\d?>>?|&>|<)[ \t]*/dev/null)(?![^ \t\n;&|)])"
# Compiled at its first use, since every command of the CLI imports this file.
_TOKEN = (
    rf"(?s)(?P<skipped>[ \t]+|(?<=[ \t])\\\n|#[^\n]*|{HARMLESS_REDIRECTION})"
    rf"|(?P<redirection>\d?[<>]++&?[ \t]*+(?:{_LITERAL})?)"
    rf"|(?P<end>[;&|()\n])|(?P<word>{_LITERAL})|(?P<other>.)"
)


class Word(NamedTuple):
    """Unless it `is_sure`, the shell makes something else of it, such as the names of files."""

    text: str
    source: str
    is_sure: bool

    def could_be(self, text: str) -> bool:
        if self.is_sure:
            return self.text == text
        return bool(set(self.text) & set("{[")) or fnmatchcase(text, self.text)


Command = tuple[Word, ...]


def is_literal(source: str) -> bool:
    return re.fullmatch(_LITERAL, source) is not None


def word(source: str) -> Word:
    pieces = _PIECE.findall(source)
    text = "".join(a or b or _ESCAPED_IN_QUOTES.sub(r"\1", c) or bare for a, b, c, bare in pieces)
    has_wildcard = any(_WILDCARD.search(bare) for *_, bare in pieces)
    # Quoted, it would name a folder `~` of the agent's own making.
    is_odd_home = text.startswith("~") and source.partition("/")[0] != "~"
    return Word(text, source, is_literal(source) and not (has_wildcard or is_odd_home))


def split(text: str) -> tuple[list[Command], bool]:
    """Its commands, and whether it holds no more than those and the operators between them."""
    commands: list[list[Word]] = [[]]
    is_plain = True
    for token in re.finditer(_TOKEN, text):
        if token.lastgroup == "word":
            commands[-1].append(word(token[0]))
        elif token.lastgroup == "end" or token[0] == "`":
            commands.append([])
        is_plain &= token.lastgroup not in ("redirection", "other")
    return [tuple(each) for each in commands if each], is_plain
