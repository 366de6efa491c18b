"""The host's own git.

An agent may have written any setting, attribute or nested repository that git reads, and many of
those name programs. So git runs in a sandbox, in one of two ways. A command that reads the files of
a tree may start a filter, and cannot write the repository. One that writes the repository reads no
such files.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from moorage.actors.errors import LaunchError
from moorage.actors.machine import projects
from moorage.actors.machine.sandbox import for_git, paths
from moorage.actors.machine.sandbox.bubblewrap import ADVICE, SYSTEM_PATH
from moorage.actors.machine.sandbox.for_git import Grants, Sandbox
from moorage.actors.machine.site import Site
from moorage.events.model.settings import Settings

QUICK_S, CHECKOUT_S = 10, 55
MAX_OUTPUT_BYTES = 4 * 1024 * 1024

_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
    "core.splitIndex": "false",
    "submodule.recurse": "false",
}
_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LFS_SKIP_DOWNLOAD_ERRORS": "1",  # a file that is not in its store stays a pointer
    "LC_ALL": "C",
}
_INHERITED = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")

changing = threading.Lock()  # git's own locks make the second of two changes fail, not wait


class GitError(LaunchError):
    pass


@dataclass(frozen=True)
class Access:
    """For whom git runs. Where no sandbox works, it runs only for a session that has none."""

    private_folder: Path
    env: Mapping[str, str]
    settings: Settings
    hidden: tuple[Path, ...] = ()


def access_for(site: Site, env: Mapping[str, str], settings: Settings) -> Access:
    """A filter that the agent wrote must not read for it what its own commands cannot."""
    named, sandbox = site.launcher.settings().sandbox.hide, settings.sandbox
    usual = paths.usual_keys(env, None) if named is None and sandbox.hide_keys else ()
    hidden = () if sandbox.is_open else paths.existing(named or usual, env)
    return Access(site.private_folder, env, settings, tuple(hidden))


class Git:
    def __init__(self, cwd: str, access: Access, box: Sandbox) -> None:
        self._cwd, self._access, self._box = cwd, access, box
        self._refusal = ""  # why the last look-up failed
        # Strict settings would keep git out of a repository's own folder, which the user let it in.
        is_its_folder = os.path.isfile(os.path.join(cwd, "HEAD")) and os.path.isdir(f"{cwd}/refs")
        own = {"safe.bareRepository": "all", "safe.directory": cwd}
        self._settings = _SETTINGS | (own if is_its_folder else {})

    def _look_up(self, *words: str) -> str | None:
        """Only for what reads settings and starts no program, and so needs no sandbox."""
        try:
            if trusted := shutil.which("git", path=SYSTEM_PATH):
                return self._run([trusted, "-C", self._cwd, *words], self._environment())
            return self('git "$@"', *words)
        except GitError as error:
            self._refusal = str(error)
            return None

    def top(self) -> str | None:
        """None outside a repository. Raises GitError in one that git will not work in."""
        found = self._look_up("rev-parse", "--show-toplevel")
        if found is None and "safe.directory" in self._refusal:
            top = projects.top_of(self._cwd)
            raise GitError(
                f"git refuses {top} for its dubious ownership: it belongs to another user. If you "
                f"trust that user, run: git config --global --add safe.directory {shlex.quote(top)}"
            )
        if found is None and re.search("bad config|bad [a-z]+ config|unknown repo", self._refusal):
            raise GitError(self._refusal)
        return found

    def repository(self) -> str | None:
        """The folder that holds its objects and refs."""
        found = self._look_up("rev-parse", "--git-common-dir")
        return found and os.path.realpath(os.path.join(self._cwd, found))

    def __call__(
        self,
        script: str,
        *arguments: str,
        grants: Grants | None = None,
        timeout_s: float = QUICK_S,
        given: str = "",
    ) -> str:
        """Runs shell commands, in one sandbox since it takes longer to start than most of them.

        `$TMPDIR` is theirs, and lasts from one call to the next.
        """
        command = ["/bin/sh", "-ec", f'cd -- "$0"\n{script}', self._cwd, *arguments]
        return self._run(*self.confined(command, grants or {}), timeout_s, given)

    def confined(self, command: Sequence[str], grants: Grants) -> tuple[list[str], dict[str, str]]:
        """The command line and the environment that run it."""
        if (trouble := self._box.trouble()) is None:
            return self._box.wrap(command, self._environment(), grants)
        if self._access.settings.sandbox.mode != "danger-full-access":
            cause = f"git must run in a sandbox, and none starts here: {trouble}"
            raise GitError(f"{cause.removesuffix('.')}. {ADVICE}")
        return list(command), self._environment()

    def _environment(self) -> dict[str, str]:
        env = {name: self._access.env[name] for name in _INHERITED if name in self._access.env}
        env |= _VARIABLES | {"TMPDIR": str(self._box.scratch)}
        env["PATH"] = f"{SYSTEM_PATH}:{self._access.env.get('PATH', os.defpath)}"
        env["GIT_CONFIG_COUNT"] = str(len(self._settings))
        for at, (name, value) in enumerate(self._settings.items()):
            env |= {f"GIT_CONFIG_KEY_{at}": name, f"GIT_CONFIG_VALUE_{at}": value}
        return env

    def _run(
        self, command: list[str], env: dict[str, str], timeout_s: float = QUICK_S, given: str = ""
    ) -> str:
        """Its output, up to a little over `MAX_OUTPUT_BYTES`."""
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            try:
                done = subprocess.run(
                    command,
                    env=env,
                    cwd=self._box.folder,
                    input=os.fsencode(given),
                    stdout=output,
                    stderr=errors,
                    timeout=timeout_s,
                    check=False,
                )
            except subprocess.TimeoutExpired as error:
                raise GitError(f"git took over {timeout_s:g} s in {self._cwd}.") from error
            except OSError as error:
                raise GitError(f"git cannot be run: {error.strerror}.") from error
            if done.returncode:
                errors.seek(max(0, errors.tell() - 4096))
                raise GitError(f"git failed: {for_git.said(errors.read())}")
            output.seek(0)
            return os.fsdecode(output.read(MAX_OUTPUT_BYTES + 1)).removesuffix("\n")


@contextmanager
def opened(cwd: str, access: Access) -> Iterator[Git]:
    with for_git.opened(access.private_folder, access.hidden) as box:
        yield Git(cwd, access, box)


def writing(repository: str) -> Grants:
    """For a command that changes a repository's refs or objects."""
    kept = (os.path.join(repository, name) for name in ("config", "hooks"))
    return {repository: "write", **dict.fromkeys(filter(os.path.exists, kept), "read")}
