"""Finding an agent's program, and asking it things outside any session."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO

import psutil

from moorage.actors.codecs.codec import Finding
from moorage.actors.errors import LaunchError
from moorage.events.model.settings import Settings

TIMEOUT_S = 30
# Where installers put programs. A service's PATH has none of these, and a login shell's may not:
# many add theirs in a file that only an interactive shell reads.
_HOME_FOLDERS = (".local/bin", "bin", ".bun/bin", ".npm-global/bin", ".volta/bin")


def find(name: str, env: Mapping[str, str], also_in: Sequence[str] = ()) -> str | None:
    found = shutil.which(name, path=os.pathsep.join(folders(env, also_in)))
    return found and os.path.abspath(found)


def folders(env: Mapping[str, str], also_in: Sequence[str] = ()) -> list[str]:
    home = env.get("HOME")
    at_home = [os.path.join(home, each) for each in (*also_in, *_HOME_FOLDERS)] if home else []
    return list(dict.fromkeys(filter(None, [*env.get("PATH", "").split(os.pathsep), *at_home])))


def locate(name: str, env: Mapping[str, str], also_in: Sequence[str] = ()) -> str:
    if found := find(name, env, also_in):
        return found
    advice = f"Install it, or set agents.{name}.command in config.toml."
    raise LaunchError(
        f"{name} was not found. {advice} Looked in: {', '.join(folders(env, also_in))}"
    )


def ask(
    command: Sequence[str],
    env: Mapping[str, str],
    *,
    cwd: str | None = None,
    into: IO[bytes] | None = None,
    timeout_s: float = TIMEOUT_S,
) -> subprocess.CompletedProcess[bytes]:
    with tempfile.TemporaryDirectory() as empty:
        try:
            return subprocess.run(
                command,
                cwd=cwd or empty,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=into or subprocess.PIPE,
                stderr=subprocess.PIPE,
                timeout=timeout_s,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise LaunchError(f"{command[0]} did not answer in {timeout_s:.0f} s.") from error
        except OSError as error:
            raise LaunchError(f"{command[0]} cannot be run: {error.strerror}.") from error


def output_of(command: Sequence[str], env: Mapping[str, str], cwd: str) -> bytes:
    """Through a file, since some programs exit before a pipe has taken all that they wrote."""
    with tempfile.TemporaryFile() as file:
        done = ask(command, env, cwd=cwd, into=file)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()[-300:]
            raise LaunchError(f"{command[0]} exited with status {done.returncode}: {said}")
        file.seek(0)
        return file.read()


def version_finding(
    name: str, command: Sequence[str], env: Mapping[str, str], tested: tuple[int, ...]
) -> Finding:
    found = re.search(rb"(\d+)\.(\d+)\.(\d+)", ask([*command, "--version"], env).stdout)
    detail = f"{found[0].decode() if found else 'an unknown version'} at {command[0]}"
    if found and tuple(map(int, found.groups())) < tested:
        advice = f"Upgrade it to {'.'.join(map(str, tested))} or later, which Moorage is tested on."
        return Finding(name, False, detail, advice)
    return Finding(name, True, detail)


def refuse_if_open(conversation: str, options: Sequence[str]) -> None:
    """For agents that do not lock a conversation. One of `options` names it on a command line."""
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            words = psutil.Process(pid).cmdline()
            if conversation in words[1:] and words[words.index(conversation) - 1] in options:
                advice = "Leave it there first, or what is said there will be missed."
                raise LaunchError(f"This conversation is open in process {pid}. {advice}")


def only_codex_has(settings: Settings) -> str | None:
    """The first setting in use that needs Codex's own configuration."""
    used = {
        "commandEnv": settings.command_env is not None,
        "modelProvider": settings.model_provider is not None,
        "sandbox.excludeSlashTmp": settings.sandbox.exclude_slash_tmp,
        "sandbox.excludeTmpdirEnvVar": settings.sandbox.exclude_tmpdir_env_var,
    }
    return next((name for name, is_used in used.items() if is_used), None)
