"""Which `codex` to run: the user's own if it is recent enough, else the one we depend on."""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Mapping

from moorage.actors.errors import LaunchError

OLDEST_SUPPORTED = (0, 167, 0)
VERSION_TIMEOUT_S = 10

Version = tuple[int, ...]


def locate(env: Mapping[str, str]) -> str:
    own = shutil.which("codex", path=env.get("PATH", ""))
    if own and (version(own, env) or ()) >= OLDEST_SUPPORTED:
        return os.path.abspath(own)
    return bundled()


def bundled() -> str:
    try:
        from codex_cli_bin import bundled_codex_path

        return str(bundled_codex_path())
    except (ImportError, FileNotFoundError) as error:
        oldest = ".".join(map(str, OLDEST_SUPPORTED))
        advice = f"Put Codex {oldest} or later on PATH, or install Moorage again."
        raise LaunchError(f"Codex was not found. {advice}") from error


def version(program: str, env: Mapping[str, str]) -> Version | None:
    try:
        changed_ns = os.stat(program).st_mtime_ns
        return _ask_version(program, changed_ns, env.get("PATH", ""), env.get("HOME", ""))
    except (OSError, subprocess.TimeoutExpired):
        return None


@functools.lru_cache(maxsize=32)
def _ask_version(program: str, changed_ns: int, path: str, home: str) -> Version | None:
    answer = subprocess.run(
        [program, "--version"],
        env={"PATH": path, "HOME": home},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=VERSION_TIMEOUT_S,
        check=False,
    )
    found = re.search(rb"codex\S* (\d+)\.(\d+)\.(\d+)", answer.stdout)
    return tuple(map(int, found.groups())) if found else None
