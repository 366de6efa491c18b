"""The options of a task, from its flags and the `[profiles.NAME]` that they name."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from moorage.events.text.cutting import clip
from moorage.ops import config
from moorage.ops.cli.backlogs import toml
from moorage.ops.cli.backlogs.entries import BacklogError
from moorage.ops.cli.lookup import read_text
from moorage.ops.cli.target import Target
from moorage.ops.cli.task_options import TaskOptions, from_flags
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import UsageError


def options_of(target: Target, given: Mapping[str, Any], argument: str) -> TaskOptions:
    """A flag replaces the profile's value, but `--env` adds to it. `argument` is TEXT or FILE."""
    flags = dict(given)
    saved = _profile(target, flags.pop("profile")) if "profile" in flags else {}
    if flags.get("instructions") == "-" == argument:
        raise UsageError("Stdin can give the task or --instructions, but not both.")
    if flags.get("instructions", "").strip():
        flags["instructions"] = read_text(flags["instructions"])
    env = (*saved.get("env", ()), *flags.get("env", ()))
    return from_flags({**saved, **flags, "env": env})


def _profile(target: Target, name: str) -> dict[str, Any]:
    path = data_folder(target.data).config
    data = config.read(path)
    profiles = config.parse(path, data).profiles
    if data is None or name not in profiles:
        known = f"It has: {clip(', '.join(profiles), 500)}." if profiles else "Add it there."
        raise UsageError(f"There is no [profiles.{name[:100]}] in {path}. {known}")
    text = data.decode("utf-8-sig")
    header = re.search(rf"""(?m)^\s*\[\s*profiles\.["']?{re.escape(name)}["']?\s*\]""", text)
    try:
        return toml.options_in(
            text, header.start() if header else 0, profiles[name], TaskOptions, ""
        )
    except BacklogError as error:
        where = f"[profiles.{name}] in {path}, line {error.line}"
        raise UsageError(f"Correct {where}: {error}") from error
