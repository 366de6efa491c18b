"""The commands in a shell's text.

What a rule may allow is read narrowly: only literal words, joined by `&&`, `||`, `|`, `;` and
brackets. What a rule may deny is read widely, even in text that does not parse.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from moorage.events.decider.approval_rules import programs
from moorage.events.text import shell_words
from moorage.events.text.shell_words import Command

MAX_CHARS = 16_384
MAX_COMMANDS = 128
MAX_SHELLS = 4  # each started by the one before
MAX_HEREDOCS = 8
MAX_OPERATORS = 1024  # among which the parser can take quadratic time to get over an error
MAX_RUNNERS_WORDS = 16  # of its own, ahead of the command that it runs

_BASH = Language(tree_sitter_bash.language())
_WRAPPER = re.compile(r"(?:(?:/usr|/usr/local|/opt/homebrew)?/bin/)?(?:ba|z|da)?sh (?:-l )?-l?c")
_SCRIPT_FOLLOWS = re.compile(r"-[a-z]*c[a-z]*")
_HARMLESS = re.compile(shell_words.HARMLESS_REDIRECTION)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_NOT_ASCII = re.compile(r"[^\x01-\x7f]")
_HEREDOC = re.compile(r"""<<++(?P<plain>-? ?(?:\\?\w{1,32}|'\w{1,32}'|"\w{1,32}")(?=[ \n]))?""")

_JOINERS = {"program", "list", "pipeline", "subshell", "redirected_statement", "comment"}
_PARTS_OF_WORDS = {
    *("command", "command_name", "word", "number", "concatenation", "raw_string", "string"),
    *("string_content", "file_redirect", "file_descriptor", "brace_expression"),
}
_SUBSTITUTIONS = (
    *("command_substitution", "process_substitution", "simple_expansion", "expansion"),
    *("arithmetic_expansion", "ansi_c_string", "translated_string"),
)
_REDIRECTION, _UNPARSED = "has a redirection to or from a file", "does not parse"
_OBSTACLES = {
    **dict.fromkeys(_SUBSTITUTIONS, "has a substitution"),
    **dict.fromkeys(("heredoc_redirect", "herestring_redirect"), "has a here-document"),
    **dict.fromkeys(("variable_assignment", "variable_assignments"), "has an assignment"),
    "declaration_command": "has an assignment",
}


class Script(NamedTuple):
    """`indirect` is what its `commands` may run in turn, and `targets` what they redirect to.

    With an `obstacle`, which completes "It", no rule may allow it.
    """

    commands: tuple[Command, ...]
    indirect: tuple[Command, ...]
    targets: tuple[str, ...]
    obstacle: str | None


@functools.lru_cache(maxsize=64)
def read(text: str, depth: int = 0) -> Script:
    parsed = _parse(text)
    if depth == MAX_SHELLS:
        return parsed._replace(obstacle=f"starts shells more than {MAX_SHELLS - 1} deep")
    commands: list[Command] = []
    indirect: list[Command] = []
    targets, obstacle = parsed.targets, parsed.obstacle
    for command in dict.fromkeys(parsed.commands):
        if _is_wrapper(command):
            inner = read(command[-1].text, depth + 1)
            commands += inner.commands
            indirect += inner.indirect
            targets, obstacle = targets + inner.targets, obstacle or inner.obstacle
            continue
        run = [command, *_run_by(command)]
        commands.append(command)
        indirect += run[1:]
        obstacle = obstacle or next(filter(None, map(_unreadable, run)), None)
        if (code := next(filter(None, map(_code_in, run)), None)) is not None:
            inner = read(code, depth + 1)
            indirect += (*inner.commands, *inner.indirect)
            obstacle = obstacle or inner.obstacle
    if len(commands) > MAX_COMMANDS:
        obstacle = obstacle or f"has more than {MAX_COMMANDS} commands"
    obstacle = obstacle or (None if commands else "has no command")
    return Script(tuple(commands), tuple(indirect), targets, obstacle)


def _is_wrapper(command: Command) -> bool:
    """Only the machine's own shell. An agent can name another, which it has written itself."""
    start = " ".join(each.source for each in command[:-1])
    return command[-1].is_sure and _WRAPPER.fullmatch(start) is not None


def _run_by(command: Command) -> Iterator[Command]:
    """A runner's options differ from one to the next, so any word may begin the command."""
    name = programs.name_of(command[0].text)
    if name in programs.RUNNERS or "=" in command[0].text:
        starts = list(range(1, len(command)))
    else:
        runs = ("-exec", "-execdir", "-ok", "-okdir") if name == "find" else ()
        starts = [at for at, each in enumerate(command[:-1], 1) if each.text in runs]
    return (command[at:] for at in starts[:MAX_RUNNERS_WORDS])


def _code_in(command: Command) -> str | None:
    name, texts = programs.name_of(command[0].text), [each.text for each in command[1:]]
    if name == "eval":
        return " ".join(texts)
    pairs = pairwise(texts) if name in programs.SHELLS else ()
    return next((code for flag, code in pairs if _SCRIPT_FOLLOWS.fullmatch(flag)), None)


def _unreadable(command: Command) -> str | None:
    name = command[0].text
    options = programs.UNREADABLE_WITH.get(name, ())
    if name in programs.UNREADABLE:
        return f"uses `{name}`"
    if options and any(not each.is_sure or each.text.startswith(options) for each in command):
        return f"may use `{name} {options[0]}`"
    return None


def _parse(text: str) -> Script:
    split, is_plain = shell_words.split(text)
    if len(text) > MAX_CHARS:
        return Script(tuple(split), (), (), f"is longer than {MAX_CHARS:,} characters")
    if sum(map(text.count, "|&;()<>")) > MAX_OPERATORS:
        return Script(tuple(split), (), (), f"has more than {MAX_OPERATORS:,} operators")
    root = Parser(_BASH).parse(_defused(text)).root_node
    commands, targets, is_misread = [], [], root.has_error
    obstacle = _UNPARSED if is_misread else None
    for node in _nodes(root):
        if node.type == "command" and (command := _words(text, node)):
            commands.append(command)
        elif node.type == "file_redirect" and not _HARMLESS.match(text, node.start_byte):
            obstacle = obstacle or _REDIRECTION
            where = node.children_by_field_name("destination")
            targets += [shell_words.word(_source(text, each)).text for each in where[:1]]
            is_misread |= len(where) > 1  # as `git >log push` is
        elif node.type not in _JOINERS and node.type not in _PARTS_OF_WORDS:
            obstacle = obstacle or _OBSTACLES.get(node.type, "is more than a list of commands")
    # The grammar and bash differ in corners, such as a backslash at the start of a line. So a
    # second reading must find the very same words.
    if not obstacle and (not is_plain or split != commands or _CONTROL.search(text)):
        obstacle, is_misread = _UNPARSED, True
    if is_misread:
        commands += shell_words.split(text.replace("\\\n", ""))[0]
    return Script(tuple(commands), (), tuple(targets), obstacle)


def _defused(text: str) -> bytes:
    """Of the same length, without what can crash the grammar's C code, and the host with it.

    That is a character beyond ASCII, and here-documents whose names fill its buffer.
    """
    text = _NOT_ASCII.sub("x", text)
    keeps_plain = text.count("<<") <= MAX_HEREDOCS

    def defuse(found: re.Match[str]) -> str:
        return found[0] if keeps_plain and found["plain"] else "<".ljust(len(found[0]))

    return _HEREDOC.sub(defuse, text).encode()


def _nodes(root: Node) -> Iterator[Node]:
    left = [root]
    while left:
        yield (node := left.pop())
        left += reversed(node.named_children)


def _source(text: str, node: Node) -> str:
    return text[node.start_byte : node.end_byte]


def _words(text: str, node: Node) -> Command:
    parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
    return tuple(shell_words.word(_source(text, each)) for each in parts)
