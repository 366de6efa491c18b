"""Rules and wider sandboxes for what people have allowed again and again."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from moorage.events.decider.approval_rules import paths, programs, proposing
from moorage.events.decider.approval_rules.backtest import most_frequent
from moorage.events.decider.approval_rules.history import Case, Judges
from moorage.events.decider.approval_rules.matching import script_of
from moorage.events.model import hosts
from moorage.events.model.rule_reports import RuleSuggestions, Suggestion
from moorage.events.model.rules import Rule
from moorage.events.text import shell_words
from moorage.events.text.rule_wording import action_of, as_toml, toml_text
from moorage.events.text.wording import printable

MIN_TIMES = 3
MAX_WEIGHED = 100


def suggest(in_force: Sequence[Rule], cases: Sequence[Case]) -> RuleSuggestions:
    judges, asked = Judges(in_force), []
    alike: dict[Suggestion, list[Case]] = defaultdict(list)
    for case in (each for each in cases if each.by == "person" and not judges.verdict(each).ruling):
        asked.append(case)
        for blank in _remedies(case, judges) if case.allowed else ():
            alike[blank].append(case)
    often = [blank for blank, own in alike.items() if len(own) >= MIN_TIMES]
    often = sorted(often, key=lambda blank: -len(alike[blank]))[:MAX_WEIGHED]
    objections = _objections(often, cases, judges)
    found = [_filled(blank, alike[blank]) for blank in often if blank not in objections]
    found.sort(key=lambda each: (each.rule is not None, bool(each.rule and each.rule.command)))
    withheld = Counter({(_subject(b), why): len(alike[b]) for b, why in objections.items()})
    with_these = Judges([*in_force, *(each.rule for each in found if each.rule)])
    saved = sum(with_these.verdict(case).ruling is not None for case in asked)
    return RuleSuggestions(tuple(found), most_frequent(withheld), len(asked), saved, _toml(found))


def _subject(blank: Suggestion) -> str:
    return blank.rule.pattern if blank.rule else blank.allow_host or blank.writable or ""


def _objections(
    blanks: Sequence[Suggestion], cases: Sequence[Case], judges: Judges
) -> dict[Suggestion, str]:
    found = {blank: why for blank in blanks if (why := _objection(blank.rule))}
    for case in (each for each in cases if not each.allowed and each.by in ("person", "guardian")):
        covering = [each for each in blanks if each not in found and _covers(each, case, judges)]
        found |= dict.fromkeys(covering, _was_denied(case))
    return found


def _remedies(case: Case, judges: Judges) -> list[Suggestion]:
    """A host or a folder keeps a command in its sandbox, so it goes before any rule for that."""
    wanted, place, files, judge = case.wanted, case.place, case.files, judges.of(case)
    if wanted.command is not None and place.is_sandboxed:
        wider = [Suggestion(0, "", allow_host=each) for each in proposing.hosts_needed(wanted)]
        folders = proposing.folders_needed(wanted, place, files)
        if wider := wider + [Suggestion(0, "", writable=each) for each in folders]:
            return wider
    rules = [] if judge.obstacle(wanted) else proposing.rules_for(wanted, judge, place, files)
    return [Suggestion(0, "", rule) for rule in rules if not proposing.unfit([rule])]


def _objection(rule: Rule | None) -> str | None:
    if rule and rule.command:
        program = shell_words.split(rule.command)[0][0][0].text
        if programs.runs_code(program):
            return "It can run code that the agent has written."
        if programs.is_harmful(program):
            return "With further arguments it can change or send any file."
    if rule and rule.path and proposing.is_hidden(rule.path):
        return "Hidden files hold settings, hooks and keys."
    return None


def _covers(blank: Suggestion, case: Case, judges: Judges) -> bool:
    """Any part of it, and in any project."""
    wanted, rule = case.wanted, blank.rule
    if host := blank.allow_host or (rule and rule.host):
        is_needed = any(hosts.covers(host, each) for each in proposing.hosts_needed(wanted))
        return is_needed or judges.of(case).touches(Rule("deny", host=host), wanted)
    if rule:
        return judges.of(case).touches(rule, wanted)
    script = script_of(wanted)
    arguments = (each.text for command in script.commands for each in command[1:])
    named = replace(wanted, paths=(*wanted.paths, *script.targets, *arguments))
    return judges.of(case).touches(Rule("deny", path=blank.writable), named)


def _was_denied(case: Case) -> str:
    who = "The Guardian" if case.by == "guardian" else "A person"
    return f"{who} denied: {action_of(case.wanted)}"


def _filled(blank: Suggestion, own: list[Case]) -> Suggestion:
    """A rule is for one project, unless it was needed in several."""
    rule, (project, *others) = blank.rule, {case.place.project for case in own}
    if rule and not others:
        narrowed = replace(rule, project=paths.escaped(project))
        rule = rule if proposing.unfit([narrowed]) else narrowed
    return replace(blank, count=len(own), example=action_of(own[0].wanted), rule=rule)


def _toml(found: Sequence[Suggestion]) -> str:
    blocks = ["".join(_sandbox(found))]
    blocks += [_comment(each) + as_toml([each.rule]) for each in found if each.rule]
    return "\n".join(filter(None, blocks))


def _comment(suggestion: Suggestion) -> str:
    return f"# Allowed {suggestion.count} times, as in: {printable(suggestion.example)}\n"


def _sandbox(found: Sequence[Suggestion]) -> Iterator[str]:
    """As comments, since they belong in another file."""
    if all(each.rule for each in found):
        return
    yield "# With these, commands stay in the sandbox and need not ask. Put them in config.toml,\n"
    yield "# or give one session --allow-host or --writable.\n#\n#   [sandbox]\n"
    for key, field in (("allow_hosts", "allow_host"), ("writable", "writable")):
        if own := [each for each in found if getattr(each, field)]:
            yield f"#   {key} = [\n"
            yield from (f"#     {toml_text(getattr(e, field))},  {_comment(e)}" for e in own)
            yield "#   ]\n"
