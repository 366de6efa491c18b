"""Whatever a rule allows is run by the real shells, among programs that only record their calls."""

import os
import random
import shlex
import shutil
import subprocess

import pytest

from moorage.events.decider.approval_rules.matching import Judge, Place
from moorage.events.decider.approval_rules.paths import Files
from moorage.events.model.rules import Wanted
from tests.support.rules import allow, ask, deny

COMMANDS_PER_SEED = 40
ALLOWED = ("look", "vcs status", "vcs log", "tool", "echo", "printf", "test", "eval", "read")
HELD_BACK = ("tool wipe", "tool send")
RULES = [*map(allow, ALLOWED), deny(HELD_BACK[0]), ask(HELD_BACK[1])]

# One write for each call, so that those of a pipeline do not mix.
STAND_IN = """#!/bin/sh
call="$0\037${TAINT-}"; for word; do call="$call\037$word"; done
printf '%s\\036' "$call" >>"$CALLS"
"""
ON_UNKNOWN = """() { printf '%s\\036' "unknown $1" >>"$CALLS"; }"""

STARTS = ("look", "look", "vcs status", "vcs log", "tool", "tool build", "echo")
ODD_STARTS = (
    *("evil", "vcs", "vcs push", "tool wipe", "tool send", "./look", "eval", "eval evil", "printf"),
    *("test", "read", "TAINT=1 look", "PATH=. look", "time evil", "! look", "exec evil", "loo?"),
    *("tool w{i,}pe", "tool wip?", "tool 'wi'pe", "tool wi\\\npe", "vcs status\\\nx", "{look,x}"),
    *("printf -v PATH .", "printf -v 'a[$(evil)]' x", "test -v 'a[$(evil)]'", "read 'a[$(evil)]'"),
    *("export TAINT=1", "command evil", "coproc evil", "\\look", "vcs sta\\tus", "'~'/look"),
)
WORDS = ("a", "-l", "--to=b", "1", "*.txt", "é", "x#y", "{}", "a\\ b", "'; evil'", '"b | evil"')
ODD_WORDS = (
    *(
        "$(evil)",
        "`evil`",
        '"$(evil)"',
        '"`evil`"',
        "'$(evil)'",
        "<(evil)",
        ">(evil)",
        "$X",
        "${X}",
    ),
    *(
        "${X:-$(evil)}",
        "${X@P}",
        "$((X))",
        "$[X]",
        "$'\\x3b'",
        '$"a"',
        "\\;",
        "\\",
        "\\\n",
        "#",
        "'",
    ),
    *(
        '"',
        "#;evil",
        "\\#",
        "''",
        '"\\""',
        "'\\'",
        '"\\\\"',
        "wipe",
        "w*",
        "{wipe,x}",
        "{1..3}",
        "~",
    ),
    *(">out", ">>out", "2>out", "&>out", ">&out", ">|out", "<>out", "<wipe", ">/dev/null", "2>&1"),
    *("2>/dev/null", "&>/dev/null", "{PATH}>/dev/null", ">&2", "<<E\n$(evil)\nE\n", "<<<a", "-v"),
    *("<<'E'\na\nE\nevil", "\\\nevil", "\n\\evil", "\revil", "=", "a=b", "==", "=~", "!(a)", "]"),
)
JOINERS = (" && ", " || ", " | ", "; ", ";", "\n", " & ", " |& ", "&&", " &&\n", " # a\n", " \\\n")
SHAPES = ("({})", "( {} )", "{{ {}; }}", "if {}; then evil; fi", "f() {{ {}; }}", "(({}))")
NOISE = " \t\n\r\\'\"`$#;&|<>(){}[]=!*?~\x0b\xa0"


def command(rng, odd):
    start = rng.choice(ODD_STARTS if rng.random() < odd else STARTS)
    words = [
        rng.choice(ODD_WORDS if rng.random() < odd else WORDS) for _ in range(rng.randrange(4))
    ]
    return start + "".join(rng.choice(("", "\t", *" " * 14)) + word for word in words)


def script(rng, odd, depth=0):
    choice = rng.random() + depth / 6
    if choice < 0.35:
        return script(rng, odd, depth + 1) + rng.choice(JOINERS) + script(rng, odd, depth + 1)
    if choice < 0.45:
        return rng.choice(SHAPES).format(script(rng, odd, depth + 1))
    if choice < 0.6:
        shell = rng.choice(("bash", "/bin/bash", "sh", "/bin/sh", "./bash"))
        return f"{shell} -c {shlex.quote(script(rng, odd, depth + 1))}"
    return command(rng, odd)


def generated(seed):
    rng = random.Random(seed)
    for _ in range(COMMANDS_PER_SEED):
        text = script(rng, odd=rng.choice((0.15, 0.3, 0.6)))
        for _ in range(rng.choice((0, 0, 1, 2))):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(NOISE) + text[at + rng.randrange(2) :]
        yield text


class Shell:
    def __init__(self, root):
        self.programs, self.work = root / "bin", root / "work"
        for folder in (self.programs, self.work, self.work / "~", self.work / "10"):
            folder.mkdir()
            for name in ("look", "vcs", "tool", "evil"):
                (folder / name).write_text(STAND_IN)
                (folder / name).chmod(0o755)
        shutil.copy(self.work / "evil", self.work / "bash")
        (self.work / "wipe").touch()
        for name in ("bash", "sh"):
            (self.programs / name).symlink_to(f"/bin/{name}")
        self.files = sorted(self.work.iterdir())

    def forbidden_by(self, text):
        """What it did that the rules do not allow."""
        heard, told = os.pipe()  # its end is that of whatever was left in the background too
        env = {"PATH": str(self.programs), "HOME": str(self.programs), "X": "a[$(evil)]"}
        env |= {"CALLS": f"/dev/fd/{told}", "BASH_FUNC_command_not_found_handle%%": ON_UNKNOWN}
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with subprocess.Popen(
            ["/bin/bash", "-c", "--", text], cwd=self.work, env=env, pass_fds=[told], **quiet
        ):
            os.close(told)
            with open(heard, errors="replace", newline="") as file:
                calls = [each.split("\037") for each in file.read().split("\036")[:-1]]
        self.calls = len(calls)
        made = sorted(set(self.work.iterdir()).difference(self.files))
        for each in made:
            each.unlink()
        return [call for call in calls if not self._is_allowed(*call)] + made

    def _is_allowed(self, program, taint="", *arguments):
        words = [program.removeprefix(f"{self.programs}/"), *arguments]

        def begins(rule):
            return words[: len(rule.split())] == rule.split()

        return not taint and any(map(begins, ALLOWED)) and not any(map(begins, HELD_BACK))


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


def test_no_allowed_command_runs_what_the_rules_do_not_allow(shell, request):
    seeds = range(*map(int, request.config.getoption("--seeds").split(":")))
    judge = Judge(RULES, Place(str(shell.work), str(shell.work)), Files("/home/me", "/data"))
    allowed = calls = 0
    for seed in seeds:
        for text in generated(seed):
            ruling = judge.verdict(Wanted(str(shell.work), text)).ruling
            if ruling and ruling.decision == "allow":
                assert shell.forbidden_by(text) == [], f"seed {seed}: {text!r}"
                allowed, calls = allowed + 1, calls + shell.calls
    print(f"{len(seeds) * COMMANDS_PER_SEED} commands, {allowed} allowed, {calls} calls")
    assert min(allowed, calls) > len(seeds) * COMMANDS_PER_SEED / 10


@pytest.mark.parametrize(
    "text",
    [
        *("look $(evil)", "look >out", "TAINT=1 look", "tool w*", "./bash -c look", "nowhere"),
        *("look\n\\evil", "echo {PATH}>/dev/null; look", "printf -v 'a[$(evil)]' x", "evil &"),
    ],
)
def test_the_stand_ins_notice_what_is_forbidden(shell, text):
    assert shell.forbidden_by(text)
