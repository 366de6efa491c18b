"""Keeping git from adding the files that a sandbox puts in the place of those it protects."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs

from moorage.actors.errors import LaunchError
from moorage.actors.machine import git as gits
from moorage.actors.machine.git import Access
from moorage.actors.machine.projects import checkout_of
from moorage.storage.folder import write_private

# In the sandbox, since a repository's settings can name any file.
_OWN_IGNORES = """
file=$(git config --path core.excludesFile) || file=${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore
[ ! -f "$file" ] || cat "$file"
"""


def ignored(names: Sequence[str], cwd: str, access: Access) -> Mapping[str, str]:
    """The variables that make git ignore them, beside what the user has it ignore."""
    top = checkout_of(cwd)
    with suppress(LaunchError, OSError, ValueError):
        if top and names:
            with gits.opened(cwd, access) as git:
                text = os.fsencode(
                    "\n".join([*_patterns(names, Path(cwd), top), git(_OWN_IGNORES)])
                )
            folder = platformdirs.user_cache_path("moorage", ensure_exists=True)
            file = folder / f"ignored-{hashlib.sha256(text).hexdigest()[:16]}"
            if not file.exists():
                write_private(file, text)
            count = int(access.env.get("GIT_CONFIG_COUNT") or 0)
            return {
                f"GIT_CONFIG_KEY_{count}": "core.excludesFile",
                f"GIT_CONFIG_VALUE_{count}": str(file),
                "GIT_CONFIG_COUNT": str(count + 1),
            }
    return {}


def _patterns(names: Sequence[str], cwd: Path, top: Path) -> Iterator[str]:
    """A placeholder is never a folder, nor a file that has content already."""

    def pattern(path: Path) -> str:
        return re.sub(r"[][*?\\]", r"\\\g<0>", "/".join(("", *path.relative_to(top).parts)))

    for name in names:
        yield from (f"{pattern(cwd)}/{name}", f"!{pattern(cwd)}/{name}/")
        yield from (f"!{pattern(real)}" for real in cwd.glob(name) if real.lstat().st_size)
