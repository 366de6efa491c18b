"""Running git, ssh and gh with the user's credentials, and so outside any sandbox."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from moorage.actors.machine.launcher import Agent, beyond_reach
from moorage.actors.machine.site import Site
from moorage.events.model.identity import Identity
from moorage.events.model.pull_requests import Trouble
from moorage.events.text.cutting import clip, one_line
from moorage.events.text.redaction import Redactor, secrets_in

MAX_OUTPUT_BYTES = 32 * 2**20
SHOWN_CHARS = 300

# What would point git at another repository, or change what gh prints.
_LEFT_OUT = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"),
    *("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG", "GH_REPO"),
)
_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "NO_COLOR": "1",
    "LC_ALL": "C",
}


class ForgeError(Exception):
    def __init__(self, reason: str, passes: bool = False, wait_s: float = 0) -> None:
        super().__init__(reason, passes, wait_s)
        self.trouble = Trouble(reason, passes, wait_s)

    def __str__(self) -> str:
        return self.trouble.reason


@dataclass(frozen=True)
class Ended:
    status: int
    output: bytes
    errors: str


@dataclass(frozen=True)
class Programs:
    """They start in `/`, from a PATH without the folders that the agent can write."""

    env: Mapping[str, str]

    def find(self, name: str) -> str | None:
        return shutil.which(name, path=self.env["PATH"])

    def redacted(self, text: str) -> str:
        return Redactor(secrets_in(self.env)).text(text)

    def shown(self, text: str) -> str:
        return clip(one_line(self.redacted(text)), SHOWN_CHARS).removesuffix(".")

    def run(self, command: Sequence[str], timeout_s: float, given: bytes = b"") -> Ended:
        name = os.path.basename(command[0])
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            try:
                # With no terminal, ssh fails at once where it would ask for a passphrase.
                process = subprocess.Popen(
                    command,
                    env=self.env,
                    cwd="/",
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=errors,
                    start_new_session=True,
                )
            except OSError as error:
                raise ForgeError(f"{name} cannot be run: {error.strerror}.") from error
            with process:
                try:
                    process.communicate(given, timeout_s)
                except subprocess.TimeoutExpired as error:
                    with suppress(OSError):
                        os.killpg(process.pid, signal.SIGKILL)  # not reaped, so still its own id
                    raise ForgeError(f"{name} took over {timeout_s:g} s.", passes=True) from error
            output.seek(0)
            errors.seek(max(0, errors.tell() - 4096))
            said = errors.read().decode(errors="replace")
            return Ended(process.returncode, output.read(MAX_OUTPUT_BYTES), said)


def of_user(site: Site, identity: Identity) -> Programs:
    given = site.launcher.environment(Agent(""), site.launcher.launch_env(identity, None))
    env = {name: value for name, value in given.items() if name not in _LEFT_OUT}
    return Programs(env | _UNATTENDED | {"PATH": beyond_reach(env, identity)})
