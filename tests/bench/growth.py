"""Times what must not grow with a store, and what may grow only in line with its input.

    python -m tests.bench.growth DIR

The first run takes some minutes to write its stores into DIR.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from moorage.ops.bench import dry
from moorage.ops.bench.driving import AGENT
from tests.bench import importing
from tests.support.host import Host

STORES = {"base": (1000, 300), "history": (1000, 3000), "sessions": (10_000, 300)}
IMPORTED_TURNS = 1500
LONG = "long-session"


def write(path, sessions, turns):
    dry.fill(path, sessions, 1, 1)
    with dry.Store(path, sync=False) as store:
        own = dry.DrySession(store, LONG, path.parent)
        for _ in range(turns):
            own.turn(20)
        own.close()


def ms(work, times=1):
    def once():
        began = time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - began)

    return statistics.median(once() for _ in range(times))


def measure(host):
    client = host.start().client

    def turn():
        host.ask(LONG, "stream 1 0")

    def reopen():
        client.close(LONG)
        return ms(turn)

    costs = {
        "opening a session, to its first answer": statistics.median(reopen() for _ in range(9)),
        "its tail page": ms(lambda: client.history(LONG), 50),
        "a send, to its answer": ms(turn, 50),
        "moorage ls": ms(lambda: host.cli("ls"), 5),
        "moorage send, by a short id": ms(lambda: host.cli("send", LONG[:8], "stream 1 0"), 5),
    }
    host.stop()
    costs["export"] = ms(lambda: host.cli("export", LONG, "-o", host.work / "bundle"))
    return costs | {"store rebuild": ms(lambda: host.cli("store", "rebuild"))}


def import_ms(root, turns):
    host, file = Host(root, "").start(), root / "rollout.jsonl"
    file.write_text("".join(importing.codex(n, "ask", "out " * 200, "said") for n in range(turns)))
    try:
        return ms(lambda: host.cli("import", file, "--cwd", host.work))
    finally:
        host.close()


def main(folder):
    costs = {}
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for name, sizes in STORES.items():
            if not (folder / name).exists():
                write(folder / name, *sizes)
            host = Host(Path(scratch, name).resolve(), "")
            host.more_config = f"[agents.bench]\ncommand = {list(AGENT)}"
            host.configure()
            shutil.copytree(folder / name, host.data / "log")
            os.sync()
            try:
                costs[name] = measure(host)
            finally:
                host.close()
        for name, turns in (("base", IMPORTED_TURNS), ("history", 10 * IMPORTED_TURNS)):
            costs[name]["import"] = import_ms(Path(scratch, f"import-{name}").resolve(), turns)
    for work, base in costs.pop("base").items():
        ratios = (f"{name} x10: {of[work] / base:.2f}" for name, of in costs.items() if work in of)
        print(f"{work}: {base:.1f} ms;", ", ".join(ratios))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
