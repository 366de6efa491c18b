"""`moorage rules test`, `backtest` and `suggest`."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from moorage.events.model.rule_reports import (
    Frequent,
    Mismatch,
    RulesBacktest,
    RuleSuggestions,
    RuleTest,
)
from moorage.events.model.rules import Kind, Rule
from moorage.events.text.rule_wording import brief
from moorage.events.text.wording import short_id
from moorage.ops import config, live_rules
from moorage.ops.cli.display.plain import report, show, show_json, tell
from moorage.ops.cli.lookup import connect, read_text
from moorage.ops.cli.target import Target
from moorage.ops.client import BlockingClient
from moorage.ops.endpoint import data_folder, read_endpoint
from moorage.ops.errors import MoorageError, UsageError

if TYPE_CHECKING:
    from moorage.ops.rulebook import Rulebook

T = TypeVar("T", RuleTest, RulesBacktest, RuleSuggestions)

MAX_RULES_LISTED = 20


def _ask(target: Target, host: Callable[[BlockingClient], T], own: Callable[[Rulebook], T]) -> T:
    """The host if there is one, else the data folder itself."""
    folder = data_folder(target.data)
    if target.url or read_endpoint(folder):
        with connect(target) as client:
            found = host(client)
    else:
        from moorage.ops.rulebook import Rulebook
        from moorage.storage.store import DATA_FILE, Store

        settings, file = config.load(folder.config), live_rules.LiveRules(folder)
        store = Store(folder.log, readonly=True) if (folder.log / DATA_FILE).exists() else None
        try:
            found = own(Rulebook(lambda: settings, file, store))
        finally:
            if store:
                store.close()
    if found.trouble:
        tell(f"moorage: {found.trouble}")
    return found


def test(target: Target, kind: Kind, given: str, cwd: Path) -> None:
    text, where = read_text(given), os.path.abspath(cwd.expanduser())
    if kind == "host":
        from moorage.events.model import hosts

        try:
            hosts.checked(text)
        except ValueError as error:
            raise UsageError(f"{error}.") from error
    found = _ask(
        target,
        lambda client: client.test_rules(text, where, kind=kind),
        lambda rulebook: rulebook.test(kind, text, where),
    )
    if found.decision is None:
        lines = ["no rule decides, so it goes to the Guardian or a person", f"  {found.why}"]
    else:
        lines = [found.decision, *(f"  {_in_full(rule)}" for rule in found.rules)]
    report(target, found, "\n".join([*lines, *found.cautions]))


def _in_full(rule: Rule) -> str:
    return f"{brief(rule)}: {rule.reason}" if rule.reason else brief(rule)


def backtest(target: Target, file: Path | None) -> None:
    toml, name = _read(file) if file else None, file.name if file else "rules.toml"
    found = _ask(
        target,
        lambda client: client.backtest_rules(toml, name=name),
        lambda rulebook: rulebook.backtest(toml, name),
    )
    if target.json:
        show_json(found)
    elif found.approvals:
        show("\n".join(_backtest_lines(found)))
    else:
        tell("No approval has been answered yet, so there is nothing to try the rules on.")


def _read(file: Path) -> str:
    """It may be a pipe, so it is read once."""
    if (data := config.read(file)) is None:
        raise MoorageError(f"There is no file {file}.")
    live_rules.parse(file, data)
    return data.decode("utf-8-sig")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _backtest_lines(found: RulesBacktest) -> Iterator[str]:
    since = time.strftime("%Y-%m-%d", time.localtime((found.since or 0) / 1000))
    rules, approvals = _counted(len(found.uses), "rule"), _counted(found.approvals, "approval")
    yield f"{rules}, on {approvals} since {since}."
    yield ""
    yield f"Prompts saved:  {found.prompts_saved:,} of the {found.prompts:,} that people answered"
    if found.reviews:
        asked = f"; {found.reviews_to_people:,} would go to a person" * bool(
            found.reviews_to_people
        )
        yield f"Reviews saved:  {found.reviews_saved:,} of the Guardian's {found.reviews:,}{asked}"
    if found.declined:
        declined = f"the {found.declined:,} that were declined with nobody there"
        yield f"Now allowed:    {found.declined_allowed:,} of {declined}"
    yield f"False allows:   {len(found.false_allows):,}"
    yield f"False denials:  {len(found.false_denials):,}"
    yield from _section("Denied then, and these rules would allow:", _cases(found.false_allows))
    yield from _section("Allowed then, and these rules would deny:", _cases(found.false_denials))
    used = [f"{each.count:>7,}  {brief(each.rule)}" for each in found.uses[:MAX_RULES_LISTED]]
    if more := found.uses[MAX_RULES_LISTED:]:
        used.append(f"{sum(each.count for each in more):>7,}  {len(more):,} more; --json has them")
    yield from _section("Approvals that each rule would decide:", used)
    yield from _section("Still asked of people, most often:", _frequent(found.left))
    if found.left:
        yield "\n`moorage rules suggest` writes rules for what was allowed again and again."


def _section(title: str, lines: Iterable[str]) -> list[str]:
    listed = list(lines)
    return ["", title, *listed] if listed else []


def _cases(cases: Sequence[Mismatch]) -> Iterator[str]:
    """The newest of those that are alike stands for them."""
    alike: dict[object, list[Mismatch]] = {}
    for case in cases:
        alike.setdefault((case.action, case.by, case.rules), []).append(case)
    for case, *earlier in alike.values():
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(case.at / 1000))
        who = "a person" if case.by == "person" else "the Guardian"
        last = "last " * bool(earlier)
        yield f"{1 + len(earlier):>7,}  {case.action}"
        yield f"{'':11}{', '.join(map(brief, case.rules))}"
        yield f"{'':11}{last}answered by {who} at {when}, in {short_id(case.session_id)}"


def _frequent(alike: Sequence[Frequent]) -> Iterator[str]:
    for each in alike:
        yield f"{each.count:>7,}  {each.action}"
        yield from [f"{'':11}{each.why}"] if each.why else ()


def suggest(target: Target) -> None:
    """Stdout has the TOML alone, so that it can go straight into a file."""
    found = _ask(target, BlockingClient.suggest_rules, lambda rulebook: rulebook.suggest())
    if target.json:
        show_json(found)
        return
    if found.suggestions:
        show(found.toml)
    of_all = f"of the {_counted(found.prompts, 'prompt')} that your rules leave to people"
    if any(each.rule for each in found.suggestions):
        tell(f"These rules would have saved {found.prompts_saved:,} {of_all}.")
        where = "the host's rules.toml" if target.url else data_folder(target.data).rules
        tell(f"Read them, and add those that you want to {where}.")
        tell("An allowed command runs outside the sandbox, with any further arguments.")
    elif not found.suggestions:
        tell(f"Nothing to suggest for any {of_all}.")
        tell("It takes three alike that people allowed.")
    for line in _section("Allowed often, but left to you:", _frequent(found.withheld)):
        tell(line)
