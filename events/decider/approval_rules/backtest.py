"""What a set of rules would have done to past approvals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from moorage.events.decider.approval_rules import proposing
from moorage.events.decider.approval_rules.history import Case, Judges
from moorage.events.model.rule_reports import Frequent, Mismatch, RulesBacktest, RuleUse
from moorage.events.model.rules import Rule
from moorage.events.text.cutting import clip
from moorage.events.text.rule_wording import GIST_CHARS, action_of

MAX_FREQUENT = 12


def backtest(rules: Sequence[Rule], cases: Sequence[Case]) -> RulesBacktest:
    judges = Judges(rules)
    uses: Counter[Rule] = Counter()
    outcomes: Counter[tuple[str, str | None]] = Counter()
    left: Counter[tuple[str, str]] = Counter()
    wrong: dict[bool, list[Mismatch]] = {True: [], False: []}
    for case in cases:
        ruling = judges.verdict(case).ruling
        decision = ruling.decision if ruling else None
        uses.update(ruling.rules if ruling else ())
        outcomes[case.by, decision] += 1
        if case.by == "person" and decision in (None, "ask"):
            left[_what_is_left(case, judges)] += 1
        is_reversed = decision == ("deny" if case.allowed else "allow")
        if ruling and is_reversed and (case.by == "person" or case.by == "guardian"):
            where = (case.session_id, case.item_id, case.at)
            mismatch = Mismatch(*where, action_of(case.wanted), case.by, ruling.rules)
            wrong[case.allowed].append(mismatch)
    by = Counter(case.by for case in cases)
    return RulesBacktest(
        approvals=len(cases),
        since=min((case.at for case in cases), default=None),
        prompts=by["person"],
        prompts_saved=outcomes["person", "allow"] + outcomes["person", "deny"],
        reviews=by["guardian"],
        reviews_saved=outcomes["guardian", "allow"] + outcomes["guardian", "deny"],
        reviews_to_people=outcomes["guardian", "ask"],
        declined=by["host"],
        declined_allowed=outcomes["host", "allow"],
        false_allows=tuple(wrong[False]),
        false_denials=tuple(wrong[True]),
        uses=tuple(RuleUse(rule, uses[rule]) for rule in sorted(rules, key=lambda r: -uses[r])),
        left=most_frequent(left),
    )


def most_frequent(counts: Counter[tuple[str, str]]) -> tuple[Frequent, ...]:
    top = counts.most_common(MAX_FREQUENT)
    return tuple(Frequent(clip(action, GIST_CHARS), count, why) for (action, why), count in top)


def _what_is_left(case: Case, judges: Judges) -> tuple[str, str]:
    """Those that lack the same rules count as one."""
    judge = judges.of(case)
    if judges.verdict(case).ruling:
        return action_of(case.wanted), "A rule leaves it to you."
    if obstacle := judge.obstacle(case.wanted):
        return action_of(case.wanted), obstacle
    lacking = proposing.rules_for(case.wanted, judge, case.place, case.files)
    return ", ".join(rule.pattern for rule in lacking), ""
