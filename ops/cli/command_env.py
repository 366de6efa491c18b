"""What `--env` makes of the environment of a session's commands."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from moorage.ops.errors import UsageError

# A command environment replaces the whole of one, and few commands work without these.
SEEDED = ("PATH", "HOME")


def with_variables(
    before: Mapping[str, str] | None, typed: Sequence[str], *, is_here: bool
) -> dict[str, str]:
    given = {}
    for name, has_value, value in (each.partition("=") for each in typed):
        if not name or not (has_value or name in os.environ):
            advice = "--env takes NAME=VALUE, or the NAME of a variable that is set here."
            raise UsageError(f"{name[:100]!r} is not set. {advice}")
        if "\0" in name + value:  # which a file can hold, though no command line can
            raise UsageError(f"The variable {name[:100]!r} holds a NUL. Take that out.")
        given[name] = value if has_value else os.environ[name]
    if before is None and not is_here and not given.keys() >= set(SEEDED):
        needed = " and ".join(SEEDED)
        raise UsageError(f"On a node, the first --env must also give that node's {needed}.")
    if before is None:
        before = {name: os.environ[name] for name in SEEDED if name in os.environ}
    return {**before, **given}
