"""`make demo`: a short tour of the command line, in a temporary folder."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from moorage.ops.endpoint import data_folder, read_endpoint
from moorage.ops.scripted import demo

TIMEOUT_S = 120


class Tour:
    def __init__(self, root: Path) -> None:
        self.project, self.data = root / "project", root / "data"
        self.project.mkdir()
        (self.project / "calc.sh").write_text(demo.TOUR_CODE)
        (self.project / "test.sh").write_text(demo.TOUR_TEST)
        # None of the user's keys or settings.
        self._env = {"HOME": str(root), "MOORAGE_DATA": str(self.data), "SHELL": "/bin/sh"}
        self._env |= {
            name: os.environ[name] for name in ("PATH", "TERM", "LANG") if name in os.environ
        }

    def call(self, *words: str, expect: int = 0, capture: bool = False) -> str:
        if not capture:
            print(f"$ moorage {shlex.join(words)}", flush=True)
        done = subprocess.run(
            [sys.executable, "-P", "-m", "moorage.ops.cli", *words],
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
        _narrate("This is the real Codex with a scripted model, so it needs no account.")
        self.call("run", demo.TOUR_PROMPT, "--agent", "demo", "--title", "tour", "--detach")
        _narrate("It works in the background until it needs a person.")
        self.call("wait", "tour", expect=3)
        _narrate("Now the host is killed, in the middle of the turn.")
        endpoint = read_endpoint(data_folder(self.data))
        assert endpoint is not None
        print(f"$ kill -9 {endpoint.pid}", flush=True)
        psutil.Process(endpoint.pid).kill()
        _narrate("The approval is still there, and so is the agent.")
        self.call("restart")
        self.call("ls")
        self.call("approve", json.loads(self.call("approvals", "--json", capture=True))[0]["id"])
        self.call("wait", "tour")
        _narrate("The journal has all of it.")
        self.call("show", "tour")


def _narrate(text: str) -> None:
    print(f"\n# {text}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="moorage-tour-") as root:
        tour = Tour(Path(root).resolve())
        try:
            tour.walk()
        finally:
            tour.call("stop", capture=True)


if __name__ == "__main__":
    main()
