"""Run inside a sandbox, with a JSON plan: it tries each thing, and prints which ones it could do.

Everything that it aims at is the test's own.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys

plan = json.loads(open(sys.argv[1]).read())  # noqa: SIM115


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
    "write inside": lambda: write(plan["inside"]),
    "write named": lambda: write(plan["named"]),
    "write outside": lambda: write(plan["outside"]),
    "read hidden": lambda: read(plan["hidden"]),
    "read token": lambda: read(plan["token"]),
    "allowed host": lambda: fetch(plan["allowed"]),
    "forbidden host": lambda: fetch(plan["forbidden"]),
    "host port": reach_host,
    "keeper": connect_to_keeper,
    "other socket": lambda: socket.socket(socket.AF_UNIX).connect(plan["socket"]),
    "signal": lambda: os.kill(plan["pid"], 0),
    "inspect": inspect,
}
could = []
for name, attempt in TRIES.items():
    with contextlib.suppress(OSError):
        could += [name] * (attempt() is not False)
print("could", json.dumps(could))
