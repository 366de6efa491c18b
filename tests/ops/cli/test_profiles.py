"""Saved options, and the file of an output schema."""

import pytest

from moorage.ops.cli.profiles import options_of
from moorage.ops.cli.target import Target
from moorage.ops.cli.task_options import TaskOptions
from moorage.ops.errors import MoorageError


def options(folder, config, **flags):
    (folder / "config.toml").write_text(config)
    return options_of(Target(folder, None, False), {"profile": "ci", **flags}, "-")


def test_a_flag_outranks_the_profile_and_adds_to_its_variables(tmp_path):
    saved = '[profiles.ci]\nmodel = "a"\nallow-host = "x.example"\nenv = { A = "1" }'
    assert options(tmp_path, saved, model="b", env=["B=2"]) == TaskOptions(
        model="b", allow_host=("x.example",), env=("A=1", "B=2")
    )


@pytest.mark.parametrize(
    ("config", "flags", "said"),
    [
        ("[profiles.night]", {}, r"no \[profiles.ci\] in .*It has: night"),
        ("[profiles.ci]\n\nmodle = 'a'", {}, "line 3: Unknown key `modle`.*`model`"),
        ("[profiles.ci]\nworktree = 'yes'", {}, r"\[profiles.ci\].*line 2.*worktree"),
        ("[profiles]\nci = 3", {}, "profiles.ci"),
        ("[profiles.ci]", {"instructions": "-"}, "but not both"),
    ],
)
def test_a_bad_profile_is_refused_by_its_cause(tmp_path, config, flags, said):
    with pytest.raises(MoorageError, match=said):
        options(tmp_path, config, **flags)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"{,}", "not JSON"),
        (b"NaN", "not JSON"),
        (b'"\\ud800"', "not JSON"),
        (b" " * 70_000, "over 64 KiB"),
    ],
    ids=["broken", "nan", "half a character", "long"],
)
def test_a_schemas_file_must_be_short_json(tmp_path, data, said):
    (tmp_path / "s.json").write_bytes(data)
    with pytest.raises(MoorageError, match=said):
        TaskOptions(output_schema=str(tmp_path / "s.json")).read_schema()
