"""`make demo`: a small backlog goes through a kill of the host to its report."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from moorage.ops.client import BlockingClient, Session
from moorage.ops.endpoint import data_folder, read_endpoint
from moorage.ops.scripted import tour_tasks

TIMEOUT_S, POLL_S = 240, 0.2


class Tour:
    def __init__(self, root: Path) -> None:
        self.project, self.data = root / "project", root / "data"
        self.project.mkdir()
        for name, text in tour_tasks.FILES.items():
            (self.project / name).write_text(text)
        (self.project / "backlog.md").write_text("".join(f"- {e}\n" for e in tour_tasks.TASKS))
        (root / ".gitconfig").write_text("[user]\nname = The tour\nemail = tour@example.invalid\n")
        # None of the user's keys or settings.
        self._env = {"HOME": str(root), "MOORAGE_DATA": str(self.data), "SHELL": "/bin/sh"}
        self._env |= {name: os.environ[name] for name in ("TERM", "LANG") if name in os.environ}
        self._env |= {"PATH": os.environ.get("PATH", os.defpath), "GIT_PAGER": "cat"}
        # So that a restart of the host loses none of them.
        exports = (f"export {name}={shlex.quote(value)}\n" for name, value in self._env.items())
        (root / ".profile").write_text("".join(exports))

    def call(self, *words: str, expect: int = 0, capture: bool = False) -> str:
        if not capture:
            print(f"$ {shlex.join(words)}", flush=True)
        own = (sys.executable, "-P", "-m", "moorage.ops.cli")
        done = subprocess.run(
            [*own, *words[1:]] if words[0] == "moorage" else words,
            cwd=self.project,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if capture else None,
            text=True,
            timeout=TIMEOUT_S,
            check=False,
        )
        if done.returncode != expect:
            sys.exit(f"The tour stops here: that exited {done.returncode}. Try `moorage doctor`.")
        return done.stdout

    def walk(self) -> None:
        for step in (("init", "-qb", "main"), ("add", "."), ("commit", "-qm", "Start")):
            self.call("git", *step, capture=True)
        _narrate("This is the real Codex with a scripted model, so it needs no account.")
        self.call("cat", "backlog.md")
        options = ("--agent", "demo", "--parallel", "2", "--check", tour_tasks.CHECK)
        self.call("moorage", "batch", "backlog.md", *options, "--land", "merge")
        self.call("moorage", "queue")
        self._until(lambda own: any(each.provider_handle for each in own))
        _narrate("The host is killed while the first two are at work. Their agents go on.")
        endpoint = read_endpoint(data_folder(self.data))
        assert endpoint is not None
        print(f"$ kill -9 {endpoint.pid}", flush=True)
        psutil.Process(endpoint.pid).kill()
        self.call("moorage", "restart")
        _narrate("The night goes by. Two tasks conflict, so one goes back to its agent.")
        self._until(lambda own: all(each.status.type != "active" for each in own))
        _narrate("In the morning, main has each task that passed the check, once.")
        self.call("git", "log", "--first-parent", "--oneline", "main")
        self.call("cat", "calc.sh")
        self.call("moorage", "report")

    def _until(self, holds: Callable[[list[Session]], bool]) -> None:
        deadline = time.monotonic() + TIMEOUT_S
        with BlockingClient(self.data) as client:
            while not holds(client.sessions()):
                if time.monotonic() > deadline:
                    sys.exit("The tour stops here: its tasks take too long. Try `moorage doctor`.")
                time.sleep(POLL_S)


def _narrate(text: str) -> None:
    print(f"\n# {text}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="moorage-tour-") as root:
        tour = Tour(Path(root).resolve())
        try:
            tour.walk()
        finally:
            tour.call("moorage", "stop", capture=True)


if __name__ == "__main__":
    main()
