"""Rules and wider sandboxes for what people have allowed again and again."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from moorage.events.decider.approval_rules import paths, programs, proposing
from moorage.events.decider.approval_rules.backtest import backtest, most_frequent
from moorage.events.decider.approval_rules.history import Case, Judges
from moorage.events.decider.approval_rules.matching import script_of
from moorage.events.model import hosts
from moorage.events.model.rule_reports import RuleSuggestions, Suggestion
from moorage.events.model.rules import Rule
from moorage.events.text import shell_words
from moorage.events.text.rule_wording import action_of, as_toml, toml_text
from moorage.events.text.wording import printable

MIN_TIMES = 3
MAX_SUGGESTIONS = 50


def suggest(in_force: Sequence[Rule], cases: Sequence[Case]) -> RuleSuggestions:
    judges = Judges(in_force)
    asked = [case for case in cases if case.by == "person" and not judges.verdict(case).ruling]
    denied = {
        (case.wanted, case.place): case
        for case in cases
        if not case.allowed and case.by in ("person", "guardian")
    }
    alike: dict[Suggestion, list[Case]] = defaultdict(list)
    for case in (each for each in asked if each.allowed):
        for blank in _remedies(case, judges):
            alike[blank].append(case)
    found: list[Suggestion] = []
    withheld: Counter[tuple[str, str]] = Counter()
    for blank, own in sorted(alike.items(), key=lambda pair: -len(pair[1])):
        if len(own) < MIN_TIMES or len(found) == MAX_SUGGESTIONS:
            break
        covered = (case for case in denied.values() if _covers(blank, case, judges))
        if why := _objection(blank.rule) or next(map(_was_denied, covered), None):
            subject = blank.rule.pattern if blank.rule else blank.allow_host or blank.writable
            withheld[subject or "", why] = len(own)
        else:
            found.append(_filled(blank, own))
    found.sort(key=lambda each: (each.rule is not None, bool(each.rule and each.rule.command)))
    saved = backtest([*in_force, *(each.rule for each in found if each.rule)], asked).prompts_saved
    return RuleSuggestions(tuple(found), most_frequent(withheld), len(asked), saved, _toml(found))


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
