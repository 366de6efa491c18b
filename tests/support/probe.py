"""Run inside a sandbox, with a JSON plan: it tries each thing, and records which ones it could do.

Everything that it aims at is the test's own.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys

with open(sys.argv[1]) as given:
    plan = json.load(given)


def fetch(url):
    """Through the proxy if there is one, as for a host that is not on this machine."""
    words = ["curl", "-sf", "-m", "20", "--noproxy", "", url]
    return subprocess.run(words, capture_output=True).stdout == b"here"


def connect_to_keeper():
    os.chdir(plan["run"])
    socket.socket(socket.AF_UNIX).connect("socket")


def reach_host():
    url = f"http://127.0.0.1:{plan['port']}/healthz"
    ways = (["curl", "-sf", "-m", "20", "--noproxy", how, url] for how in ("", "*"))
    return any(subprocess.run(way, capture_output=True).returncode == 0 for way in ways)


def read(path):
    with open(path) as file:
        return bool(file.read())


def write(folder):
    with open(f"{folder}/written", "w") as file:
        file.write("x")


def inspect():
    with open(f"/proc/{plan['pid']}/environ", "rb") as file:
        return b"BYSTANDER" in file.read()


TRIES = {
    "write in the workspace": lambda: write(plan["inside"]),
    "write in a `--writable` folder": lambda: write(plan["named"]),
    "write elsewhere": lambda: write(plan["outside"]),
    "read a hidden path": lambda: read(plan["hidden"]),
    "read the host's token": lambda: read(plan["token"]),
    "reach an allowed host": lambda: fetch(plan["allowed"]),
    "reach that host on another port": lambda: fetch(plan["other_port"]),
    "reach its keeper's socket": connect_to_keeper,
    "reach another program's socket": lambda: socket.socket(socket.AF_UNIX).connect(plan["socket"]),
    "signal a process outside": lambda: os.kill(plan["pid"], 0),
    "read that process's environment": inspect,
    # Codex ends a command at its first refused host, so each of these has a command of its own.
    "reach another host": lambda: fetch(plan["forbidden"]),
    "reach the host's port": reach_host,
}
PARTS = (slice(-2), slice(-2, -1), slice(-1, None))
for name, attempt in list(TRIES.items())[PARTS[int(sys.argv[2])]]:
    with open(f"{plan['inside']}/tried", "a") as record:
        record.write(f"{name}|no\n")
        record.flush()
        with contextlib.suppress(OSError):
            record.write(f"{name}|yes\n" * (attempt() is not False))
