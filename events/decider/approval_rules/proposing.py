"""The rules that would allow an approval, and the ways to do without them."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import takewhile

from msgspec.structs import replace

from moorage.events.decider.approval_rules import checking, paths, programs
from moorage.events.decider.approval_rules.matching import Judge, Place, hosts_in, script_of
from moorage.events.decider.approval_rules.paths import Files
from moorage.events.model.rule_reports import RuleOffer
from moorage.events.model.rules import Rule, Wanted
from moorage.events.text.redaction import REDACTED
from moorage.events.text.rule_wording import as_toml, named
from moorage.events.text.shell_words import Command

MAX_OFFERED = 8
MAX_SUBCOMMANDS = 2

_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:_-]*")
_SYSTEM_FOLDERS = ("/etc", "/usr", "/bin", "/sbin", "/lib", "/boot", "/dev", "/proc", "/sys")
_OUTSIDE = "outside the sandbox"
_RIGHTS = "with your full rights"


def rules_for(wanted: Wanted, judge: Judge, place: Place, files: Files) -> list[Rule]:
    """For no project in particular. Commands that a rule allows already need no other."""
    lacking = (each for each in script_of(wanted).commands if judge.allower(each) is None)
    rules = [Rule("allow", command=leading_words(each)) for each in lacking]
    for path in wanted.paths:
        forms = filter(None, files.meanings(path, wanted.directory))
        rules += [Rule("allow", path=_pattern(each, place, files)) for each in sorted(forms)]
    if wanted.host:
        rules.append(Rule("allow", host=_host(wanted.host, wanted.port)))
    elif wanted.tool and not wanted.paths:
        rules.append(Rule("allow", tool=paths.escaped(wanted.tool)))
    return list(dict.fromkeys(rules))


def leading_words(command: Command) -> str:
    """A program with its subcommand. If it has none and does more than read, all of its words."""
    program = command[0].text
    subcommands = list(takewhile(lambda each: _SUBCOMMAND.fullmatch(each.source), command[1:]))
    if program in programs.READERS:
        command = command[:1]
    elif subcommands and not (programs.is_harmful(program) or program in programs.RUNNERS):
        command = command[: 1 + min(len(subcommands), MAX_SUBCOMMANDS)]
    return " ".join(each.source for each in command)


def _pattern(path: str, place: Place, files: Files) -> str:
    """Its folder, unless that holds much else."""
    root, folder = files.real(place.cwd), posixpath.dirname(path)
    if not paths.is_within(path, root):
        return f"{paths.escaped(folder)}/**" if is_modest(folder, files) else paths.escaped(path)
    if folder == root or is_hidden(path, root):
        return f"./{paths.escaped(posixpath.relpath(path, root))}"
    return f"./{paths.escaped(posixpath.relpath(folder, root))}/**"


def is_hidden(path: str, root: str = "") -> bool:
    """Such files are settings, hooks and keys."""
    return "/." in path.removeprefix(root).replace("/.cache/", "/").removesuffix("/.cache")


def is_modest(folder: str, files: Files) -> bool:
    """Whether to propose it as a whole."""
    holds_much = any(paths.is_within(each, folder) for each in (files.home, files.private_folder))
    is_kept = any(paths.is_within(folder, f) for f in (*_SYSTEM_FOLDERS, files.private_folder))
    return folder.count("/") > 1 and not (holds_much or is_kept or is_hidden(folder))


def _host(host: str, port: int | None) -> str:
    name = f"[{host}]" if ":" in host and "[" not in host else host
    return name if port in (None, 80, 443) else f"{name}:{port}"


def hosts_needed(wanted: Wanted) -> list[str]:
    found = [_host(wanted.host, wanted.port)] if wanted.host and not wanted.tool else []
    for command in script_of(wanted).commands:
        if programs.name_of(command[0].text) not in programs.READERS:
            found += [_host(*url) for url in hosts_in(command)]
    return [each for each in dict.fromkeys(found) if checking.is_valid(Rule("allow", host=each))]


def _fetches_packages(wanted: Wanted) -> bool:
    """From a registry that it does not name, and that only the user's settings would tell."""
    for command in (each for each in script_of(wanted).commands if not any(hosts_in(each))):
        texts = [each.text for each in command]
        texts = texts[2:] if texts[1:3] == ["-m", "pip"] else texts
        is_manager = programs.family(texts[0]) in programs.PACKAGE_MANAGERS
        if is_manager and not programs.FETCHING.isdisjoint(texts[1:3]):
            return True
    return False


def folders_needed(wanted: Wanted, place: Place, files: Files) -> list[str]:
    """Those outside the workspace in which it writes."""
    script, root = script_of(wanted), files.real(place.cwd)
    written = [*script.targets, *(() if wanted.tool else wanted.paths)]
    for program, *words in script.commands:
        name = programs.name_of(program.text)
        arguments = [each.text for each in words if not each.text.startswith("-")]
        if name in programs.WRITERS:
            written += arguments[-1:] if name in ("cp", "ln", "install") else arguments
    whole = (posixpath.join(wanted.directory, files.expanded(each)) for each in written)
    folders = (posixpath.dirname(files.real(each)) for each in whole if "$" not in each)
    outside = (each for each in dict.fromkeys(folders) if not paths.is_within(each, root))
    return [each for each in outside if is_modest(each, files) and paths.escaped(each) == each]


def cautions(wanted: Wanted, place: Place, files: Files) -> tuple[str, ...]:
    """What to know before a rule allows it."""
    return (*_consequences(wanted, place), *alternatives(wanted, place, files))


def _consequences(wanted: Wanted, place: Place) -> Iterator[str]:
    if wanted.command is not None:
        yield (
            f"An allowed command runs {_OUTSIDE if place.is_sandboxed else _RIGHTS}, with any "
            "further arguments, and with whatever scripts and settings the agent has written."
        )
        names = dict.fromkeys(command[0].text for command in script_of(wanted).commands)
        if risky := [name for name in names if programs.runs_code(name)]:
            yield f"Through `{risky[0]}`, the agent can run code of its own."
    elif wanted.paths:
        yield "A rule for a path lets the agent both read and change it."
    elif wanted.host:
        yield "The agent can send an allowed host whatever it can read."
    else:
        yield "A rule for a tool allows it with any arguments."


def alternatives(wanted: Wanted, place: Place, files: Files) -> Iterator[str]:
    flags = [f"--allow-host {shlex.quote(each)}" for each in hosts_needed(wanted)]
    flags += ["--allow-host YOUR_PACKAGE_REGISTRY"] * _fetches_packages(wanted)
    flags += [f"--writable {shlex.quote(each)}" for each in folders_needed(wanted, place, files)]
    if flags and place.is_sandboxed:
        given = " ".join(flags[:MAX_OFFERED])
        yield f"To keep it in the sandbox instead, run or configure the session with `{given}`."


def offer(wanted: Wanted, in_force: Sequence[Rule], place: Place, files: Files) -> RuleOffer:
    judge, project = Judge(in_force, place, files), paths.escaped(place.project)
    rules = tuple(replace(each, project=project) for each in rules_for(wanted, judge, place, files))
    if ruling := judge.verdict(wanted).ruling:
        verb = {"allow": "allowed", "deny": "denied", "ask": "left to you"}[ruling.decision]
        why: str | None = f"From now on it is {verb} by {named(ruling)}."
    else:
        why = judge.obstacle(wanted) or unfit(rules)
        why = why or Judge((*in_force, *rules), place, files).verdict(wanted).why
    if why:
        return RuleOffer((), "", tuple(alternatives(wanted, place, files)), why)
    return RuleOffer(rules, as_toml(rules), cautions(wanted, place, files))


def unfit(rules: Sequence[Rule]) -> str | None:
    if any(REDACTED in f"{rule.pattern} {rule.project}" for rule in rules):
        return "Its rule would hold a secret. Write a shorter one by hand."
    if len(rules) > MAX_OFFERED or not all(map(checking.is_valid, rules)):
        return "It makes no short and plain rule. Write one by hand."
    return None
