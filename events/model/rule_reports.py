"""What people are told when they try, backtest or add approval rules."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Shape
from moorage.events.model.rules import Decision, Rule


class RuleTest(Shape, frozen=True, omit_defaults=False):
    """With no `decision`, `why` says what kept the rules from one. `rule` is the first of `rules`.

    `trouble`, here and below, is a mistake in a file whose last good rules were used.
    """

    decision: Decision | None
    rule: Rule | None
    rules: tuple[Rule, ...]
    why: str | None
    cautions: tuple[str, ...]
    trouble: str | None = None


class RuleOffer(Shape, frozen=True):
    """The rules that would allow an approval from now on. If there are none, `why` says so."""

    rules: tuple[Rule, ...]
    toml: str
    cautions: tuple[str, ...]
    why: str | None = None


class RulesAdded(Shape, frozen=True):
    file: str


class Mismatch(Shape, frozen=True):
    """A past approval that `rules` would have answered the other way."""

    session_id: str
    item_id: str
    at: int
    action: str
    by: Literal["person", "guardian"]
    rules: tuple[Rule, ...]


class RuleUse(Shape, frozen=True):
    rule: Rule
    count: int


class Frequent(Shape, frozen=True):
    """Approvals that are alike, and why the rules leave them alone, unless for want of one."""

    action: str
    count: int
    why: str


class RulesBacktest(Shape, frozen=True, omit_defaults=False):
    """`prompts` are those of the `approvals` that people answered, and `reviews` the Guardian's.

    `declined` are those that a headless session had nobody to answer.
    """

    approvals: int
    since: int | None
    prompts: int
    prompts_saved: int
    reviews: int
    reviews_saved: int
    reviews_to_people: int
    declined: int
    declined_allowed: int
    false_allows: tuple[Mismatch, ...]
    false_denials: tuple[Mismatch, ...]
    uses: tuple[RuleUse, ...]
    left: tuple[Frequent, ...]
    trouble: str | None = None


class Suggestion(Shape, frozen=True):
    """Either a `rule`, or a host or folder with which the sandbox would have had no need to ask."""

    count: int
    example: str
    rule: Rule | None = None
    allow_host: str | None = None
    writable: str | None = None


class RuleSuggestions(Shape, frozen=True, omit_defaults=False):
    """`toml` has them all, ready for rules.toml. `prompts_saved` is by the rules among them."""

    suggestions: tuple[Suggestion, ...]
    withheld: tuple[Frequent, ...]
    prompts: int
    prompts_saved: int
    toml: str
    trouble: str | None = None
