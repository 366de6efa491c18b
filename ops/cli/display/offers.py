"""What "always in this project" would add, in words."""

from __future__ import annotations

from moorage.events.model.rule_reports import RuleOffer


def in_words(offer: RuleOffer) -> str:
    if not offer.rules:
        return "\n".join([f"No rule is added. {offer.why}", *offer.cautions])
    return "\n".join(["Always in this project adds to rules.toml:\n", offer.toml, *offer.cautions])
