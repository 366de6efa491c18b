"""The approval rules in force, tried on a command or on the stored approvals.

Every method blocks. The command line uses it too, when no host runs.
"""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from moorage.actors.machine import rule_checks
from moorage.events.decider.approval_rules import backtest, history, matching, proposing, suggesting
from moorage.events.decider.approval_rules.history import Case
from moorage.events.model import hosts
from moorage.events.model.rule_reports import RulesBacktest, RuleSuggestions, RuleTest
from moorage.events.model.rules import Kind, Rule, Wanted
from moorage.ops import live_rules
from moorage.ops.config import Config
from moorage.ops.live_rules import LiveRules
from moorage.storage import queries
from moorage.storage.errors import DamagedError
from moorage.storage.store import Store

MAX_APPROVALS = 10_000


class Rulebook:
    def __init__(
        self, settings: Callable[[], Config], file: LiveRules, store: Store | None
    ) -> None:
        self.file = file
        self._settings = settings
        self._store = store
        self._files = rule_checks.files(file.path.parent)

    def in_force(self) -> tuple[Rule, ...]:
        return (*self._settings().rules, *self.file.current())

    def test(self, kind: Kind, text: str, cwd: str) -> RuleTest:
        """Raises ValueError for a host that is none."""
        cwd = self._files.real(cwd)
        wanted, place = _wanted(kind, text, cwd), matching.Place(cwd, cwd)
        ruling, why = matching.Judge(self.in_force(), place, self._files).verdict(wanted)
        decision, rules = (ruling.decision, ruling.rules) if ruling else (None, ())
        if decision == "allow":
            cautions = proposing.cautions(wanted, place, self._files)
        else:
            cautions = () if ruling else tuple(proposing.alternatives(wanted, place, self._files))
        return RuleTest(
            decision, next(iter(rules), None), rules, why, cautions, self.file.mistake()
        )

    def backtest(self, toml: str | None, name: str) -> RulesBacktest:
        """With `toml`, of its rules alone."""
        if toml is not None:
            return backtest.backtest(live_rules.parse(Path(name), toml.encode()), self._cases())
        found = backtest.backtest(self.in_force(), self._cases())
        return replace(found, trouble=self.file.mistake())

    def suggest(self) -> RuleSuggestions:
        found = suggesting.suggest(self.in_force(), self._cases())
        return replace(found, trouble=self.file.mistake())

    def _cases(self) -> list[Case]:
        """A fork has copies of its source's approvals, which count once."""
        latest = islice(self._of_latest_sessions(), MAX_APPROVALS)
        once = {(case.at, case.wanted): case for case in latest}
        return sorted(once.values(), key=lambda case: -case.at)

    def _of_latest_sessions(self) -> Iterator[Case]:
        if (store := self._store) is None:
            return
        with store.read() as txn:
            sessions = [each for _, each in queries.newest_first(txn) if each.source != "guardian"]
        # A node may be away, and the links of this machine say nothing of its.
        as_written = self._files._replace(resolve=posixpath.normpath)
        for session in sessions:
            files, place = as_written if session.node else self._files, matching.place_of(session)
            items = queries.bare_items(store, session.session_id)
            with suppress(queries.NoSessionError, DamagedError):
                yield from reversed(list(history.cases(session.session_id, items, place, files)))


def _wanted(kind: Kind, text: str, cwd: str) -> Wanted:
    if kind == "host":
        host, port = hosts.parts(text)
        return Wanted(cwd, host=host, port=port or 443)
    if kind == "path":
        return Wanted(cwd, paths=(text,))
    return Wanted(cwd, command=text) if kind == "command" else Wanted(cwd, tool=text)
