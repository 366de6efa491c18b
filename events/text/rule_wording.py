"""Approval rules in words, and as TOML."""

from __future__ import annotations

import json
from collections.abc import Iterable

from moorage.events.model.rules import Rule, Ruling, Wanted
from moorage.events.text.cutting import clip, one_line
from moorage.events.text.wording import bare_command

GIST_CHARS = 200


def toml_text(text: str) -> str:
    """JSON's escapes are TOML's too, which needs one more."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def brief(rule: Rule) -> str:
    where = f" ({rule.source})" if rule.source else ""
    return f"{rule.kind} = {toml_text(rule.pattern)}{where}"


def named(ruling: Ruling) -> str:
    return f"the rule{'s' * (len(ruling.rules) > 1)} {', '.join(map(brief, ruling.rules))}"


def with_reason(ruling: Ruling) -> str:
    reason = ruling.rules[0].reason
    return f"{named(ruling)}: {reason}" if reason else named(ruling)


def as_toml(rules: Iterable[Rule]) -> str:
    def table(rule: Rule) -> str:
        keys = (key for key in (rule.kind, "decision", "reason", "project") if getattr(rule, key))
        return "[[rules]]\n" + "".join(f"{key} = {toml_text(getattr(rule, key))}\n" for key in keys)

    return "\n".join(map(table, rules))


def action_of(wanted: Wanted) -> str:
    paths = (path.removeprefix(f"{wanted.directory}/") for path in wanted.paths)
    doer = bare_command(wanted.command or wanted.tool or ("edit" if wanted.paths else "connect to"))
    return clip(one_line(" ".join(filter(None, (doer, *paths, wanted.host)))), GIST_CHARS)
