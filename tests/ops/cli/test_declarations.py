"""The commands and their options, before any of them runs."""

import re
import subprocess
import sys

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from moorage.ops.cli.app import app
from moorage.ops.errors import UsageError


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["run", "go", "--goal", "--check", " "], "--check must not be blank"),
        (["goal", "set", "s", "go", "--check", "x" * 5000], "--check must have at most 4,096 char"),
        (["run", "go", "--cpus", "nan"], "--cpus must be a number from 0.01 to 4,096"),
        (["serve", "--port", "70000"], "--port must be a number from 0 to 65,535"),
        (["send", "s", "go", "--id", ""], "--id must not be empty"),
        (["run", "go", "--model", "x" * 5000], "--model must have at most 1,024"),
        (["send", "s", "go", "--id", "x" * 5000], "--id must have at most 256"),
        (["open", "--can", "all"], "--can must be one of read, approve, run, admin, as in `moor"),
        (["key", "add", "ci", "--can", "console"], "--can must be one of read, approve, run, adm"),
        (["key", "add", "a (b)", "--can", "run"], "A key's name is a letter or digit"),
        (["rename", "s", "x" * 5000], "TITLE must have at most 500"),
        (["configure", "s", "--model-provider", "x" * 5000], "--model-provider must have at most"),
    ],
)
def test_a_flag_is_refused_by_its_name_before_anything_starts(tmp_path, words, said):
    error = CliRunner().invoke(app, [*words, "--data", str(tmp_path / "data")]).exception
    assert (type(error), str(error)[: len(said)]) == (UsageError, said)
    assert list(tmp_path.iterdir()) == []


def test_no_flag_leaves_its_range_to_the_library():
    def flags(command):
        yield from command.params
        for each in getattr(command, "commands", {}).values():
            yield from flags(each)

    assert [each.opts for each in flags(get_command(app)) if hasattr(each.type, "min")] == []


def test_the_help_lists_every_command_once_under_its_job():
    said = CliRunner().invoke(app, ["--help"]).stdout
    listed = re.findall(r"(?m)^  ([a-z]+)  ", said)
    assert sorted(listed) == sorted(get_command(app).commands)
    assert re.search(r"Find out what happened:\n  ls ", said)


def test_help_loads_no_command_and_nothing_that_one_needs():
    code = "import sys, moorage.ops.cli.app as a; a.app(['-h'], standalone_mode=False)\n"
    code += "print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    slow = ("moorage.ops.cli.commands", "moorage.ops.protocol", "moorage.actors", "rich")
    assert "Usage:" in done.stdout
    assert [name for name in done.stderr.split() if name.startswith(slow)] == []
