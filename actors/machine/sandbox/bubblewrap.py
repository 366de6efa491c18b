"""Finding a bubblewrap that works, and telling it what a command sees."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from moorage.actors.codecs.codex import program as codex
from moorage.actors.codecs.codex.checkup import SANDBOX_ADVICE
from moorage.actors.errors import LaunchError
from moorage.events.text.cutting import one_line

# Never a session's own PATH, which may name a folder that an agent writes.
SYSTEM_PATH = "/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin:/run/current-system/sw/bin"
ADVICE = SANDBOX_ADVICE
TRIAL_TIMEOUT_S = 20

_ALWAYS = (
    *("--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
_known_to_work: list[str] = []


class Mount(NamedTuple):
    """What is at a path. An `empty` folder has only what is mounted below it."""

    kind: Literal["read", "write", "empty"]
    source: Path | None = None  # if not the path itself


def _candidates() -> Iterator[str]:
    """The system's comes first, since Ubuntu lets only that one make namespaces."""
    if own := shutil.which("bwrap", path=SYSTEM_PATH):
        yield own
    with suppress(LaunchError):
        yield str(Path(codex.bundled()).parents[1] / "codex-resources" / "bwrap")


def _trouble(candidate: str) -> str | None:
    command = [candidate, *_ALWAYS, "/bin/sh", "-c", ":"]
    try:
        tried = subprocess.run(
            command, env={}, input=b"", capture_output=True, timeout=TRIAL_TIMEOUT_S, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"{candidate}: {getattr(error, 'strerror', 'it did not start in time')}"
    said = one_line(tried.stderr.decode(errors="replace"))[-300:].removesuffix(".")
    return (said or f"{candidate} failed") if tried.returncode else None


def program() -> str:
    """Raises LaunchError, with the fix. Only a success is remembered."""
    cause = "there is no bubblewrap" if sys.platform == "linux" else "it needs Linux"
    for candidate in _candidates() if sys.platform == "linux" and not _known_to_work else ():
        if (trouble := _trouble(candidate)) is None:
            _known_to_work.append(candidate)
            break
        cause = trouble
    if not _known_to_work:
        raise LaunchError(f"Moorage's sandbox cannot start here: {cause}. {ADVICE}")
    return _known_to_work[0]


def arguments(
    mounts: Mapping[Path, Mount], cwd: str, env: Mapping[str, str], *, shares_network: bool
) -> list[str]:
    """A deeper mount lies over a shallower one."""
    words, last = [*_ALWAYS, *["--share-net"] * shares_network], []
    # Without this one, root cannot make a sandbox inside, as codex-acp does for each command.
    words += ["--cap-add", "CAP_SETFCAP"] * (os.getuid() == 0)
    for path, (kind, source) in sorted(mounts.items(), key=lambda each: each[0].parts):
        if kind == "empty":
            words += ["--tmpfs", str(path)]
            last += ["--remount-ro", str(path)]
        else:
            how = "--bind-try" if kind == "write" else "--ro-bind-try"
            words += [how, str(source or path), str(path)]
    for name, value in env.items():
        last += ["--setenv", name, value]
    return [*words, *last, "--chdir", cwd, "--"]
