"""The `[[rules]]` of a TOML file, each with its line."""

from __future__ import annotations

import re
from collections.abc import Iterator

import msgspec

from moorage.events.decider.approval_rules import checking
from moorage.events.model.rules import KINDS, Decision, Rule
from moorage.events.text.rule_wording import as_toml
from moorage.ops import strict

MAX_RULES = 1000  # in one file

_EXAMPLES = {
    "command": Rule("allow", command="git status"),
    "path": Rule("deny", path="~/.ssh/**"),
    "host": Rule("allow", host="*.example.com"),
    "tool": Rule("ask", tool="github/*"),
    "project": Rule("allow", command="make test", project="~/src/shop"),
}
_HEADER = re.compile(r"""\s*\[\[\s*["']?rules["']?\s*]]""")


class _Written(msgspec.Struct):
    decision: Decision
    command: str | None = None
    path: str | None = None
    host: str | None = None
    tool: str | None = None
    reason: str | None = None
    project: str | None = None


def example(kind: str = "command") -> str:
    return f"A rule looks like this:\n\n{as_toml([_EXAMPLES.get(kind, _EXAMPLES['command'])])}"


class RuleError(ValueError):
    def __init__(self, line: int, mistake: str, kind: str = "command") -> None:
        super().__init__(f"line {line}: {mistake}. {example(kind)}")


def whole_file(raw: dict[str, object], text: str, name: str) -> tuple[Rule, ...]:
    """Of a file that holds nothing else."""
    if other := next((key for key in raw if key != "rules"), None):
        line = _line_of(other, text.split("\n"), 1)
        raise RuleError(
            line, f"`{other[:100]}` is not under `[[rules]]`, and nothing else goes here"
        )
    return rules_in(raw, text, name)


def rules_in(raw: dict[str, object], text: str, name: str) -> tuple[Rule, ...]:
    """`raw` is `text` as parsed, which tells no lines. Raises RuleError."""
    entries, lines = raw.get("rules", []), text.split("\n")
    first = _line_of("rules", lines, 1)
    if not (isinstance(entries, list) and all(isinstance(each, dict) for each in entries)):
        raise RuleError(first, "each rule must begin with `[[rules]]`, in two pairs of brackets")
    starts = list(_starts(lines, first, len(entries)))
    if len(entries) > MAX_RULES:
        raise RuleError(starts[MAX_RULES], f"a file may have at most {MAX_RULES:,} rules")
    return tuple(_rule(*each, lines, name) for each in zip(entries, starts, strict=True))


def _starts(lines: list[str], first: int, count: int) -> Iterator[int]:
    """Of tables, or else of the entries of a list."""
    numbered = list(enumerate(lines, 1))
    tables = [at for at, line in numbered if _HEADER.match(line)]
    inline = [at for at, line in numbered[first - 1 :] if re.match(r"[^#]*\{", line)]
    yield from (tables or inline)[:count]
    yield from [first] * (count - len(tables or inline))


def _line_of(key: str, lines: list[str], start: int) -> int:
    named = re.compile(rf"""[\s\[]*["']?{re.escape(key)}["']?\s*[]=.]""")
    for at, line in enumerate(lines[start - 1 :], start):
        if named.match(line):
            return at
        if at > start and _HEADER.match(line):
            break
    return start


def _rule(entry: dict[str, object], start: int, lines: list[str], name: str) -> Rule:
    kind = next((each for each in KINDS if each in entry), "command")
    try:
        # A misspelt `decision` is named as that, and not as one that is missing.
        written = strict.convert({"decision": "ask"} | entry, _Written)
    except ValueError as error:
        key = "".join(re.findall(r"`([^`]*)`", str(error))[:1])
        raise RuleError(_line_of(key, lines, start), str(error), kind) from error
    if "decision" not in entry:
        raise RuleError(start, 'the rule needs a `decision`: "allow", "deny" or "ask"', kind)
    rule = Rule(**msgspec.structs.asdict(written), source=f"{name}:{start}")
    if mistake := checking.mistake(rule):
        key, why = mistake
        raise RuleError(_line_of(key, lines, start) if key else start, why, key)
    return rule
