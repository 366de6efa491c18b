"""With which program and environment an agent is started."""

from __future__ import annotations

import fnmatch
import logging
import math
import os
import re
import select
import signal
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from moorage.actors.codecs import attachments, programs
from moorage.actors.codecs.codec import Launch
from moorage.actors.codecs.registry import CODECS
from moorage.actors.codecs.transcripts.reader import Place
from moorage.actors.errors import LaunchError
from moorage.actors.machine.runs import environment_of
from moorage.actors.tuning import Tuning
from moorage.events.model.effects import Open
from moorage.events.model.identity import Identity
from moorage.events.model.places import AccountHome
from moorage.events.text.redaction import secrets_in
from moorage.events.text.wording import short_id

logger = logging.getLogger(__name__)


SHELL_TIMEOUT_S = 5
# After each failure, before it is asked again. One that always hangs must not slow every launch.
SHELL_PAUSES_S = (0, 5, 60, 600)
MAX_SHELL_OUTPUT_BYTES = 4 * 1024 * 1024
LAUNCH_ENVS_KEPT = 10_000
# What describes a terminal or a desktop, and so is no loss to an agent.
OF_THE_TERMINAL = re.compile(
    r"(TERM|COLOR|LS_COLORS|LESS|TMUX|STY|SSH_(CLIENT|CONNECTION|TTY)|WINDOW|DISPLAY|WAYLAND_|DBUS_"
    r"|XDG_(SESSION|SEAT|VTNR|CURRENT|MENU)|GNOME_|KDE_|VTE_|KITTY_|ITERM_|VSCODE_|LC_|LANG|MOTD_"
    r"|COLUMNS|LINES|PS1|HIST|PAGER|MAIL|HOSTNAME).*"
)
# Moorage's own settings, and what tells an agent that it runs inside another.
LEFT_OUT = re.compile(
    "|".join(
        fnmatch.translate(pattern)
        for markers in (
            ("MOORAGE_*", "PWD", "OLDPWD", "SHLVL", "_", attachments.REVISION_VARIABLE),
            *(codec.nesting_markers for codec in CODECS.values()),
        )
        for pattern in markers
    )
)
SHELL_INHERITS = ("HOME", "USER", "LOGNAME", "SHELL", "LANG")


@dataclass(frozen=True)
class Agent:
    provider: str
    command: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    asking_mode: str | None = None
    allow_hosts: tuple[str, ...] = ()
    state_folders: tuple[str, ...] = ()


def merge_environment(
    shell: Mapping[str, str], given: Mapping[str, str], overrides: Mapping[str, str]
) -> dict[str, str]:
    merged = {name: value for name, value in {**shell, **given}.items() if not LEFT_OUT.match(name)}
    folders = (folder for env in (given, shell) for folder in env.get("PATH", "").split(os.pathsep))
    merged["PATH"] = os.pathsep.join(dict.fromkeys(filter(None, folders))) or os.defpath
    return merged | dict(overrides)


def read_login_shell(host_env: Mapping[str, str], timeout_s: float) -> dict[str, str]:
    """What a login shell exports, or nothing if it hangs or fails.

    It starts nearly bare, so that none of the host's own variables come back through it.
    """
    fence = uuid.uuid4().hex.encode()
    script = f"printf {fence.decode()}; /usr/bin/env -0; printf {fence.decode()}"
    env = {name: host_env[name] for name in SHELL_INHERITS if name in host_env}
    try:
        shell = subprocess.Popen(
            [host_env.get("SHELL") or "/bin/sh", "-l", "-c", script],
            env=env | {"PATH": os.defpath},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        logger.warning("The login shell cannot be run: %s", error)
        return {}
    with shell:
        assert shell.stdout is not None
        parts = _read_fenced(shell.stdout.fileno(), fence, timeout_s)
        if len(parts) < 3:
            logger.warning("The login shell did not list its exports; going on without for now.")
            with suppress(OSError):
                os.killpg(shell.pid, signal.SIGKILL)  # not reaped yet, so the id is still its own
            return {}
        shell.kill()
    pairs = (os.fsdecode(entry).partition("=") for entry in parts[1].split(b"\0"))
    return {name: value for name, equals, value in pairs if name and equals}


def _read_fenced(pipe: int, fence: bytes, timeout_s: float) -> list[bytes]:
    output, deadline = b"", time.monotonic() + timeout_s
    poller = select.poll()
    poller.register(pipe, select.POLLIN)
    while output.count(fence) < 2 and len(output) < MAX_SHELL_OUTPUT_BYTES:
        remaining_ms = (deadline - time.monotonic()) * 1000
        if remaining_ms <= 0 or not poller.poll(remaining_ms) or not (data := os.read(pipe, 65536)):
            break
        output += data
    return output.split(fence)


class LoginShell:
    """Its exports, which are kept once it has given them."""

    def __init__(self, host_env: Mapping[str, str]) -> None:
        self._host_env = host_env
        self._lock = threading.Lock()
        self._exports: dict[str, str] = {}
        self._pauses_s = iter(SHELL_PAUSES_S)
        self._ask_at = -math.inf

    def exports(self) -> Mapping[str, str]:
        with self._lock:
            if not self._exports and time.monotonic() >= self._ask_at:
                self._exports = read_login_shell(self._host_env, SHELL_TIMEOUT_S)
                self._ask_at = time.monotonic() + next(self._pauses_s, SHELL_PAUSES_S[-1])
            return self._exports


class Launcher:
    """Shared by all sessions. `agents` and `settings` are called at every use, to see edits."""

    def __init__(
        self,
        agents: Callable[[], Mapping[str, Agent]],
        host_env: Mapping[str, str],
        settings: Callable[[], Tuning] = Tuning,
    ) -> None:
        self.agents = agents
        self.settings = settings
        self._host_env = host_env
        self._given: dict[str, Mapping[str, str]] = {}
        self._lock = threading.Lock()
        self._shell = LoginShell(host_env)
        self._first_starts: dict[str, threading.Event] = {}

    def remember(self, session_id: str, launch_env: Mapping[str, str] | None) -> None:
        """In memory only. None forgets it."""
        with self._lock:
            self._given.pop(session_id, None)
            if launch_env is not None:
                self._given[session_id] = launch_env
            if len(self._given) > LAUNCH_ENVS_KEPT:
                del self._given[next(iter(self._given))]

    def _remembered(self, identity: Identity) -> Mapping[str, str] | None:
        return self._given.get(identity.session_id, self._given.get(identity.shares_env or ""))

    def only_given(self, agent: str, launch_env: Mapping[str, str]) -> list[str]:
        """The variables that neither the login shell nor config.toml would give that agent."""
        own, exports = self.agent(agent), self._shell.exports()
        given, stored = (merge_environment(exports, each, own.env) for each in (launch_env, {}))
        differing = [name for name, value in given.items() if stored.get(name) != value]
        if set(given["PATH"].split(os.pathsep)) <= set(stored["PATH"].split(os.pathsep)):
            differing = [name for name in differing if name != "PATH"]
        return [name for name in differing if not OF_THE_TERMINAL.fullmatch(name)]

    def launch_env(
        self, identity: Identity, process: tuple[int, float] | None
    ) -> Mapping[str, str] | None:
        """What a session's client gave. A new host can still read it from the running agent."""
        if identity.placement:  # a node is sent no keys
            return None
        if (given := self._remembered(identity)) is not None or process is None:
            return given
        agent, running = self.agents().get(identity.agent), environment_of(process)
        own = agent.env if agent else {}
        return running and {name: value for name, value in running.items() if name not in own}

    def agent(self, name: str) -> Agent:
        agents = self.agents()
        if name not in agents:
            raise LaunchError(f"There is no agent {name!r}. Choose from: {', '.join(agents)}.")
        return agents[name]

    def environment(self, agent: Agent, launch_env: Mapping[str, str] | None) -> dict[str, str]:
        given = self._host_env if launch_env is None else launch_env
        return merge_environment(self._shell.exports(), given, agent.env)

    def account_home(self, agent: Agent, launch_env: Mapping[str, str] | None) -> AccountHome:
        codec, env = CODECS[agent.provider], self.environment(agent, launch_env)
        default = Path(env.get("HOME") or Path.home()) / codec.default_home
        return AccountHome(
            codec.home_variable, os.path.abspath(env.get(codec.home_variable) or default)
        )

    def session_environment(self, identity: Identity) -> dict[str, str]:
        env = self.environment(self.agent(identity.agent), self._remembered(identity))
        home, with_home = identity.account_home, CODECS[identity.provider].with_home
        return with_home(env, home.path) if with_home else env | {home.variable: home.path}

    def place(self, identity: Identity) -> Place:
        agent, env = self.agent(identity.agent), self.session_environment(identity)
        home = Path(identity.account_home.path)
        trusted = env | {"PATH": beyond_reach(env, identity)}
        return Place(home, identity.cwd, env, lambda: program(identity.agent, agent, trusted))

    def plan(self, opening: Open, private_folder: str) -> Launch:
        identity, home = opening.identity, opening.identity.account_home
        place = self.place(identity)
        if name := CODECS[identity.provider].unhonoured(identity.settings):
            raise LaunchError(f"{identity.agent} cannot honour {name}, which config.toml sets.")
        require_directory(identity)
        try:
            os.makedirs(home.path, mode=0o700, exist_ok=True)
        except OSError as error:
            raise LaunchError(
                f"{home.variable} {home.path} cannot be made: {error.strerror}."
            ) from error
        bare = Launch(place.program(), place.env)
        return CODECS[identity.provider].launch(bare, opening, private_folder)

    def likely_secrets(self, identity: Identity) -> list[str]:
        """For output left by a keeper that has ended, and taken its memory of them along."""
        with suppress(LaunchError):
            given = self._remembered(identity)
            return secrets_in(self.environment(self.agent(identity.agent), given))
        return []

    def first_start(self, identity: Identity) -> tuple[threading.Event, bool]:
        """An event that the first agent on a home sets when it speaks, and whether this is it.

        Several that set up a new home at the same time can fail.
        """
        home = f"{identity.node}:{identity.account_home.path}"
        with self._lock:
            is_first = home not in self._first_starts
            return self._first_starts.setdefault(home, threading.Event()), is_first


def require_directory(identity: Identity) -> None:
    if not os.path.isdir(identity.cwd):
        move = f"moorage configure {short_id(identity.session_id)} --cwd DIR"
        advice = f"Create it again, or move the session with `{move}`."
        raise LaunchError(f"The session's directory {identity.cwd} is gone. {advice}")


def beyond_reach(env: Mapping[str, str], identity: Identity) -> str:
    """The PATH to find an agent on, without folders such as `.venv/bin` that its like can write.

    Whoever lets an agent write their home has given it every program there anyway.
    """
    sandbox = identity.held_to or identity.settings.sandbox
    if sandbox.mode == "danger-full-access":
        return env["PATH"]
    checkout = [os.path.dirname(identity.worktree.repository)] if identity.worktree else []
    home = Path(env.get("HOME") or "/")
    roots = (identity.cwd, *checkout, *sandbox.writable_roots)
    written = [root for root in roots if not home.is_relative_to(root)]
    return os.pathsep.join(
        folder
        for folder in env["PATH"].split(os.pathsep)
        if os.path.isabs(folder) and not any(map(Path(folder).resolve().is_relative_to, written))
    )


def program(name: str, agent: Agent, env: Mapping[str, str]) -> tuple[str, ...]:
    if not agent.command:
        return (CODECS[agent.provider].locate(env),)
    named = os.path.expanduser(agent.command[0])
    if found := programs.find(named, env):
        return (found, *agent.command[1:])
    advice = f"Install it, or correct agents.{name}.command in config.toml."
    where = "" if os.sep in named else f" Looked in: {', '.join(programs.folders(env))}"
    raise LaunchError(f"{agent.command[0]} was not found, or cannot be run. {advice}{where}")
