"""Whether a rule says something that can be matched."""

from __future__ import annotations

import re

from moorage.events.model import hosts
from moorage.events.model.rules import KINDS, Rule
from moorage.events.text import shell_words

MAX_CHARS = 1024  # of each of a rule's texts

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_REPOSITORY = re.compile(r"\w[\w+]*://\S+|[\w.-]+@[\w.-]+:\S+")


def is_valid(rule: Rule) -> bool:
    return mistake(rule) is None


def mistake(rule: Rule) -> tuple[str, str] | None:
    """The key that is at fault, and what is wrong with it."""
    given = [kind for kind in KINDS if getattr(rule, kind) is not None]
    if len(given) != 1:
        return "".join(
            given[1:2]
        ), "a rule needs exactly one of `command`, `path`, `host` and `tool`"
    if len(rule.reason or "") > MAX_CHARS:
        return "reason", f"`reason` must have at most {MAX_CHARS:,} characters"
    for key in (rule.kind, "project"):
        if (text := getattr(rule, key)) is not None and (why := _wrong_with(key, text)):
            return key, why
    return None


def _wrong_with(key: str, text: str) -> str | None:
    if not text.strip() or len(text) > MAX_CHARS or _CONTROL.search(text):
        return f"`{key}` must be one line of 1 to {MAX_CHARS:,} characters"
    if key == "command":
        return _wrong_with_command(text)
    if key == "host":
        try:
            hosts.checked(text)
        except ValueError as error:
            return str(error)
    if text != text.strip():
        return f"`{key}` must not begin or end with a space"
    if key in ("path", "project") and re.search(r"^~[^/]|^\$|\\|\{.*,.*\}", text):
        return (
            f"`{key}` is a glob with `*`, `**`, `?`, `[…]` and a leading `~/`, and no other signs"
        )
    if key == "project" and not (text.startswith(("/", "~")) or _REPOSITORY.fullmatch(text)):
        return "`project` must be an absolute path, or the URL that its sessions are cloned from"
    if key == "tool" and text.startswith("mcp__"):
        return 'write the tool of an MCP server as "SERVER/TOOL"'
    return None


def _wrong_with_command(text: str) -> str | None:
    commands, _ = shell_words.split(text)
    words = commands[0] if len(commands) == 1 else ()
    left = text
    for each in words:
        left = left.lstrip(" \t").removeprefix(each.source)
    if left.strip(" \t"):
        return "`command` must be the first words of one command, with no operator or substitution"
    if not all(each.is_sure for each in words):
        return "`command` matches by leading words, so it takes no wildcard. Leave that out"
    return None
