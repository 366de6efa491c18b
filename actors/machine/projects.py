"""A session's project on its machine: the main checkout, its commands, and its package cache."""

from __future__ import annotations

import difflib
import hashlib
import os
import re
import stat
import tomllib
from pathlib import Path

from pathspec import GitIgnoreSpec

from moorage.actors.errors import LaunchError
from moorage.events.model.identity import Identity
from moorage.events.model.projects import FILE, MAX_COMMAND_CHARS, Commands

MAX_FILE_BYTES = 64 * 1024
PROTECTED = "protected"
# Each package manager's variable, and its folder in the cache. Most others go by the first.
_CACHES = {
    "XDG_CACHE_HOME": "",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "npm_config_cache": "npm",
    "pnpm_config_store_dir": "pnpm-store",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-berry",
    "BUN_INSTALL_CACHE_DIR": "bun",
}


def is_repository(folder: Path) -> bool:
    """A sandbox may put an empty `.git` wherever it lets commands write."""
    return os.path.isfile(folder / ".git") or os.path.isfile(folder / ".git/HEAD")


def checkout_of(directory: str) -> Path | None:
    folder = Path(directory)
    return next(filter(is_repository, (folder, *folder.parents)), None)


def top_of(directory: str) -> str:
    """The checkout that holds it, or else itself."""
    return str(checkout_of(directory) or Path(directory))


def source_of(identity: Identity) -> str:
    """The main checkout, which is never a worktree that the host made."""
    if tree := identity.worktree:
        return tree.source or tree.repository.removesuffix("/.git")
    return top_of(identity.cwd)


def name_of(identity: Identity) -> str:
    return identity.clone.url if identity.clone else source_of(identity)


def commands_in(source: str) -> Commands:
    """Whether or not they are trusted. Raises LaunchError, which names what is wrong."""
    return _project(source)[0]


def protected_in(source: str) -> tuple[str, ...]:
    """The patterns of the paths whose changes land only at a person's word."""
    return _project(source)[1]


def _project(source: str) -> tuple[Commands, tuple[str, ...]]:
    path = Path(source, FILE)
    if not os.path.lexists(path):
        return Commands(), ()
    try:
        table = tomllib.loads(_read(path).decode("utf-8-sig"))
        protected = _patterns(table.pop(PROTECTED, []))
        return Commands(**{key: _command(key, value) for key, value in table.items()}), protected
    except OSError as error:
        raise LaunchError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise LaunchError(f"{path} is not UTF-8. Save it in that encoding.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        example = 'A line reads like this: setup = "npm ci"'
        raise LaunchError(f"{path} is not valid TOML: {error}. {example}") from error
    except ValueError as error:
        raise LaunchError(f"{path}: {error}") from error


def _read(path: Path) -> bytes:
    """An agent may have put a pipe there, or a link to a file that is hidden from it."""
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(os.path.realpath(path.parent)):
        raise ValueError("it is a link that leads out of the repository. Put the file there.")
    if not stat.S_ISREG(real.stat().st_mode):
        raise ValueError("it is no plain file.")
    with open(os.open(real, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"it is over {MAX_FILE_BYTES // 1024} KiB. Put long commands in a script.")
    return data


def _patterns(value: object) -> tuple[str, ...]:
    advice = f'`{PROTECTED}` must be a list of patterns as in .gitignore, such as ["deploy/"].'
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        raise ValueError(advice)
    patterns = tuple(
        each.strip().removeprefix(".") if each.startswith("./") else each.strip() for each in value
    )
    try:
        GitIgnoreSpec.from_lines(patterns)
    except (ValueError, re.error) as error:
        raise ValueError(f"{error}. {advice}") from error
    return patterns


def _command(key: str, value: object) -> str | None:
    known = (*Commands.__struct_fields__, PROTECTED)
    if key not in known:
        (nearest,) = difflib.get_close_matches(key[:100].lower(), known, n=1, cutoff=0)
        raise ValueError(f"unknown key `{key[:100]}`; the nearest valid one is `{nearest}`.")
    if not isinstance(value, str) or "\0" in value:
        raise ValueError(f'`{key}` must be one shell command in quotes, such as "make && make x".')
    if len(value) > MAX_COMMAND_CHARS:
        raise ValueError(f"`{key}` is over {MAX_COMMAND_CHARS:,} characters. Put it in a script.")
    return value.strip() or None


def package_cache(worktree_root: Path, identity: Identity) -> tuple[str, dict[str, str]]:
    """Its folder, which is made, and the variables that lead package managers there.

    A set-up can put anything into a cache, so it gets neither the user's nor another project's.
    Threads have one apart, since theirs may run what an agent has committed.
    """
    name = name_of(identity)
    digest = hashlib.sha256(os.fsencode(name)).hexdigest()[:12]
    label = re.sub(r"[^\w.-]", "_", Path(name).name)[:64] + "-threads" * bool(identity.depth)
    folder = worktree_root.resolve() / ".caches" / f"{label}-{digest}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise LaunchError(f"{folder} cannot be made: {error.strerror}.") from error
    return str(folder), {variable: str(folder / own) for variable, own in _CACHES.items()}
