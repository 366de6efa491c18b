"""Trying approval rules, and adding the one that an approval offers."""

from __future__ import annotations

from typing import Annotated

import msgspec

from moorage.events.model.base import AbsolutePath, FilePath, Nothing, Prose, Shape
from moorage.events.model.rule_reports import (
    RuleOffer,
    RulesAdded,
    RulesBacktest,
    RuleSuggestions,
    RuleTest,
)
from moorage.events.model.rules import Kind, Rule
from moorage.ops.protocol.base import Method, Reference, SessionParams


class RuleTestParams(Shape, frozen=True):
    """`text` is a command, or what `kind` says, as if a session in `cwd` asked for it."""

    text: Prose
    cwd: AbsolutePath
    kind: Kind = "command"


class RulesBacktestParams(Shape, frozen=True):
    """With `toml`, its rules stand in for those in force. `name` is what to call that text."""

    toml: Annotated[str, msgspec.Meta(max_length=2**20)] | None = None
    name: FilePath = "rules.toml"


class RuleOfferParams(SessionParams, frozen=True):
    item_id: Reference


class AddRulesParams(RuleOfferParams, frozen=True):
    """`rules` must be those of the approval's offer, so that none is added unseen."""

    rules: Annotated[tuple[Rule, ...], msgspec.Meta(min_length=1, max_length=64)]


RULES_TEST = Method("rules.test", RuleTestParams, RuleTest)
RULES_BACKTEST = Method("rules.backtest", RulesBacktestParams, RulesBacktest)
RULES_SUGGEST = Method("rules.suggest", Nothing, RuleSuggestions)
RULES_OFFER = Method("rules.offer", RuleOfferParams, RuleOffer)
RULES_ADD = Method("rules.add", AddRulesParams, RulesAdded)
