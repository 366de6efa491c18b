"""Which rules answer what an agent asks for: a `deny`, else an `ask`, else an `allow`."""

from __future__ import annotations

import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from moorage.events.decider.approval_rules import paths, programs, shell
from moorage.events.decider.approval_rules.paths import Files
from moorage.events.model import hosts
from moorage.events.model.identity import Identity
from moorage.events.model.rules import Rule, Ruling, Wanted
from moorage.events.model.session import Session
from moorage.events.text import shell_words
from moorage.events.text.cutting import clip, one_line
from moorage.events.text.rule_wording import brief
from moorage.events.text.shell_words import Command

MAX_ARGUMENTS = 512  # each is looked up as a path

_URL = re.compile(r"(https?)://(?:[^/@\s]*@)?([\w.-]+|\[[0-9a-f:.]+])(?::(\d{1,5}))?", re.I | re.A)
_NO_SCRIPT = shell.Script((), (), (), None)


class Place(NamedTuple):
    """Where a session works. `project` is what its worktree or clone was made from, or `cwd`."""

    cwd: str
    project: str
    is_sandboxed: bool = True


class Verdict(NamedTuple):
    """With no `ruling`, `why` is a sentence that says what kept the rules from one."""

    ruling: Ruling | None
    why: str | None = None


def place_of(session: Identity | Session) -> Place:
    settings = session.settings
    project = session.worktree.repository.removesuffix("/.git") if session.worktree else session.cwd
    is_sandboxed = settings.sandbox.mode != "danger-full-access"
    return Place(session.cwd, session.clone.url if session.clone else project, is_sandboxed)


def script_of(wanted: Wanted) -> shell.Script:
    return _NO_SCRIPT if wanted.command is None else shell.read(wanted.command)


def hosts_in(command: Command) -> Iterator[tuple[str, int]]:
    for scheme, host, port in (url for each in command for url in _URL.findall(each.text)):
        yield host.lower(), int(port or (80 if scheme.lower() == "http" else 443))


@functools.lru_cache(maxsize=4096)
def _leading_words(pattern: str) -> tuple[str, ...]:
    return tuple(each.text for command in shell_words.split(pattern)[0] for each in command)


def _begins(command: Command, words: tuple[str, ...]) -> bool:
    start = command[: len(words)]
    return tuple(each.text for each in start if each.is_sure) == words


class Judge:
    """The rules that hold in one place."""

    def __init__(self, rules: Iterable[Rule], place: Place, files: Files) -> None:
        self._files = files = files._replace(resolve=functools.cache(files.resolve))
        self._root, self._project = files.real(place.cwd), place.project
        own = [rule for rule in rules if rule.project is None or self._is_here(rule.project)]
        self._allowing = [rule for rule in own if rule.decision == "allow"]
        self.restricting = [r for each in ("deny", "ask") for r in own if r.decision == each]
        self._to_allow = functools.cache(lambda each: paths.to_allow(each, self._root, files))
        self._to_restrict = functools.cache(lambda each: paths.to_restrict(each, self._root, files))
        self._by_program: dict[str, list[Rule]] = defaultdict(list)
        for rule in (each for each in self._allowing if each.command):
            self._by_program[_leading_words(rule.pattern)[0]].append(rule)
        self._forms = functools.cache(self._all_forms)

    def _is_here(self, project: str) -> bool:
        if not project.startswith(("/", "~")):
            return fnmatchcase(self._project.removesuffix(".git"), project.removesuffix(".git"))
        glob = paths.with_all_inside(project, "/", self._files)
        return glob.matches(self._root) or glob.matches(self._project)

    def verdict(self, wanted: Wanted) -> Verdict:
        for rule in self.restricting:
            if self.touches(rule, wanted):
                return Verdict(Ruling(rule.decision, (rule,)))
        if obstacle := self.obstacle(wanted):
            return Verdict(None, obstacle)
        found = dict(self._allowers(wanted))
        if missing := next((part for part, rule in found.items() if rule is None), None):
            return Verdict(None, f"No rule allows {clip(one_line(missing), 120)}.")
        return Verdict(Ruling("allow", tuple(dict.fromkeys(filter(None, found.values())))))

    def touches(self, rule: Rule, wanted: Wanted) -> bool:
        """Whether it matches any part, as a rule that denies need only do."""
        if rule.command is not None:
            script, (program, *words) = script_of(wanted), _leading_words(rule.command)
            return any(
                program in (command[0].text, programs.name_of(command[0].text))
                and _begins(command[1:], tuple(words))
                for command in (*script.commands, *script.indirect)
            )
        if rule.path is not None:
            return any(self._is_covered(rule.path, path, wanted) for path in wanted.paths)
        return self._names(rule, wanted)

    def _all_forms(self, path: str, directory: str) -> set[str]:
        as_written = posixpath.normpath(posixpath.join(directory, path))
        return {as_written, *filter(None, self._files.meanings(path, directory))}

    def _is_covered(self, pattern: str, path: str, wanted: Wanted) -> bool:
        return any(map(self._to_restrict(pattern).matches, self._forms(path, wanted.directory)))

    def _names(self, rule: Rule, wanted: Wanted) -> bool:
        if rule.host is not None and wanted.host is not None:
            return hosts.matches(rule.host, wanted.host, wanted.port)
        return bool(rule.tool and wanted.tool and fnmatchcase(wanted.tool, rule.tool))

    def obstacle(self, wanted: Wanted) -> str | None:
        """Why no rule may allow it, although none denies it."""
        script = script_of(wanted)
        if script.obstacle:
            return f"It {script.obstacle}, which no rule allows."
        if wanted.partial or not (script.commands or wanted.paths or wanted.host or wanted.tool):
            return "The agent does not say all that it asks for, so no rule allows it."
        commands = (*script.commands, *script.indirect)
        arguments = {each.text for command in commands for each in command[1:]}
        named = {*arguments, *(each.partition("=")[2] for each in arguments), *wanted.paths} - {""}
        if len(arguments) > MAX_ARGUMENTS:
            return f"It has more than {MAX_ARGUMENTS} arguments, which no rule allows."
        forms = (form for path in named for form in self._forms(path, wanted.directory))
        if any(paths.is_within(form, self._files.private_folder) for form in forms):
            return "It names Moorage's data folder, which no rule allows."
        for rule in self.restricting:
            if self._is_near(rule, commands, named, wanted):
                return f"It may do what the rule {brief(rule)} holds back, so no rule allows it."
        return None

    def _is_near(
        self, rule: Rule, commands: tuple[Command, ...], named: set[str], wanted: Wanted
    ) -> bool:
        """As `git -C . push` and `git pu{s,}h` are to `git push`, and `cat .env` is to `.env`."""
        if rule.path is not None:
            return any(self._is_covered(rule.path, path, wanted) for path in named)
        if rule.host is not None:
            return any(hosts.matches(rule.host, *url) for c in commands for url in hosts_in(c))
        program, *words = _leading_words(rule.command or "") or ("",)
        return rule.command is not None and any(
            (programs.name_of(program) == programs.name_of(first.text) or not first.is_sure)
            and all(any(each.could_be(word) for each in (first, *rest)) for word in words)
            for first, *rest in commands
        )

    def allower(self, command: Command) -> Rule | None:
        allowing = self._by_program.get(command[0].text, ())
        return next((r for r in allowing if _begins(command, _leading_words(r.pattern))), None)

    def _allowers(self, wanted: Wanted) -> Iterator[tuple[str, Rule | None]]:
        """Each part that needs a rule, with the first that allows it."""
        for command in script_of(wanted).commands:
            yield f"`{' '.join(each.source for each in command)}`", self.allower(command)
        named = self._allowing if wanted.host or wanted.tool else ()
        naming = [rule for rule in named if self._names(rule, wanted)]
        by_tool = next((rule for rule in naming if rule.tool), None)
        if wanted.tool and (by_tool or not (wanted.paths or wanted.host)):
            yield f"the tool {wanted.tool}", by_tool
            return
        if wanted.host:
            yield f"the host {wanted.host}", next(iter(naming), None)
        for path in wanted.paths:
            for each in sorted(self._files.meanings(path, wanted.directory), key=str):
                yield each or path, self._allower_of_path(each) if each else None

    def _allower_of_path(self, path: str) -> Rule | None:
        allowing = (rule for rule in self._allowing if rule.path)
        return next((r for r in allowing if self._to_allow(r.pattern).matches(path)), None)
