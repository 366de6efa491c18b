"""Applying approval rules on the machine whose paths and links they are about."""

from __future__ import annotations

import os
from collections.abc import Sequence

from moorage.actors.machine.site import Site
from moorage.events.decider.approval_rules import matching, proposing
from moorage.events.decider.approval_rules.paths import Files
from moorage.events.model.identity import Identity
from moorage.events.model.rule_reports import RuleOffer
from moorage.events.model.rules import Rule, Ruling, Wanted
from moorage.events.model.session import Session


def files(private_folder: os.PathLike[str]) -> Files:
    home = os.path.realpath(os.path.expanduser("~"))
    return Files(home, os.path.realpath(private_folder), _resolve)


def _resolve(path: str) -> str | None:
    """Strictly first: else a path that is too long to look at would be taken as it is written."""
    try:
        try:
            return os.path.realpath(path, strict=True)
        except (FileNotFoundError, NotADirectoryError):
            return os.path.realpath(path)
    except (OSError, ValueError, RecursionError):
        return None


def ruling(site: Site, rules: Sequence[Rule], wanted: Wanted, identity: Identity) -> Ruling | None:
    judge = matching.Judge(rules, matching.place_of(identity), files(site.private_folder))
    return judge.verdict(wanted).ruling


def offer(site: Site, rules: Sequence[Rule], wanted: Wanted, session: Session) -> RuleOffer:
    return proposing.offer(wanted, rules, matching.place_of(session), files(site.private_folder))


def holds_back(site: Site, rules: Sequence[Rule], identity: Identity) -> bool:
    """Whether any rule for the session denies or asks."""
    judge = matching.Judge(rules, matching.place_of(identity), files(site.private_folder))
    return bool(judge.restricting)
