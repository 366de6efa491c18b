"""What a checkpoint costs in a large repository: time beside `git status`, and disk."""

from __future__ import annotations

import asyncio
import os
import random
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from moorage.actors.machine.checkpoints import capturing, planning, store
from moorage.actors.machine.launcher import Launcher
from moorage.actors.machine.sandbox.bubblewrap import SYSTEM_PATH
from moorage.actors.machine.site import Site
from moorage.events.model.checkpoints import Shelf
from moorage.events.model.identity import Identity
from moorage.events.model.places import LOCAL, AccountHome, Location
from moorage.events.model.settings import Settings
from moorage.ops.bench.figures import OURS, Bench, Figure, Target, figure

STATUS = "git status"
FILES_PER_FOLDER, FILES_PER_TURN, LINES_PER_FILE = 25, 3, 40
_ENV = {"PATH": SYSTEM_PATH, "GIT_CONFIG_NOSYSTEM": "1"}


async def checkpoints(bench: Bench) -> list[Figure]:
    folder = bench.scratch / "checkpoints"
    return await asyncio.to_thread(_measure, folder, bench.size(50_000, 100), bench.size(100, 2))


def _git(top: Path, *words: str) -> None:
    who = ("-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0")
    subprocess.run(["git", *who, *words], cwd=top, env=_ENV, check=True, capture_output=True)


def _repository(top: Path, count: int, chance: random.Random) -> list[Path]:
    """Its files all differ, and compress about as well as source code."""
    words, files = [f"{chance.getrandbits(28):x}" for _ in range(300)], []
    for at in range(count):
        folder = at // FILES_PER_FOLDER
        files.append(path := top / f"part{folder // 40}/module{folder}/file{at}.py")
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = (" ".join(chance.choices(words, k=5)) for _ in range(LINES_PER_FILE))
        path.write_text("\n".join(lines))
        os.utime(path, (0, 0))  # or git would doubt the newest files, and read them each time
    for step in (("init", "-q"), ("add", "."), ("commit", "-qm", "Start"), ("gc", "-q")):
        _git(top, *step)
    return files


def _ms(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def _mib(folder: Path) -> float:
    return sum(each.lstat().st_blocks for each in folder.rglob("*")) * 512 / 2**20


def _measure(folder: Path, count: int, turns: int) -> list[Figure]:
    top, chance = folder / "work", random.Random(0)
    files, checkout = _repository(top, count, chance), planning.at(str(top))
    site = Site(Launcher(dict, _ENV), folder / "data", folder / "runs", folder / "trees")
    place, home = Location(LOCAL, None, str(top), "folder"), AccountHome("HOME", str(folder))
    own = Identity("bench", "0", "", "", str(top), place, home, Settings(), checkout=checkout)
    shelf, times = Shelf(checkout.store, "bench"), {OURS: list[float](), STATUS: list[float]()}

    def capture(turn: int) -> float:
        took = _ms(lambda: capturing.capture(site, own, shelf, str(turn), str(turn - 1)))
        store.tidy(site, shelf)
        return took

    first_s, first_mib = capture(0) / 1000, _mib(site.private_folder)
    for turn in range(1, turns + 1):
        for path in chance.sample(files, FILES_PER_TURN):
            path.write_text(f"{path.read_text()}\nturn {turn}")
        times[STATUS].append(_ms(lambda: _git(top, "status")))
        times[OURS].append(capture(turn))
    medians = {name: statistics.median(each) for name, each in times.items()}
    disk = {
        OURS: _mib(site.private_folder),
        "the first alone": first_mib,
        ".git": _mib(top / ".git"),
    }
    return [
        figure(f"A checkpoint of {count:,} files", "ms", medians, Target("at most", 2, STATUS)),
        figure("The first checkpoint of that repository", "s", {OURS: first_s}),
        figure(f"Disk for that one and {turns} more", "MiB", disk),
    ]
