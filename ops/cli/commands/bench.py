"""`moorage bench`."""

from __future__ import annotations

import asyncio
import os
import platform
import signal
import sys
import tempfile
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import platformdirs
import psutil
from rich.table import Table

from moorage.ops import config
from moorage.ops.bench import (
    backlog,
    checkpoints,
    clustered,
    confinement,
    crowds,
    overload,
    real_codex,
    scaling,
    storing,
    streaming,
)
from moorage.ops.bench.driving import Driver
from moorage.ops.bench.figures import OURS, Bench, Figure, as_row
from moorage.ops.cli.display import render
from moorage.ops.cli.display.plain import show, show_json, tell
from moorage.ops.errors import MoorageError, UsageError

WORK_TIMEOUT_S = 1800
WORKS: dict[str, Callable[[Bench], Awaitable[list[Figure]]]] = {
    "turn": streaming.turn,
    "cpu": streaming.cpu,
    "burst": streaming.burst,
    "crowd": crowds.crowd,
    "delay": streaming.delay,
    "codex": real_codex.codex,
    "launch": storing.launch,
    "confinement": confinement.confinement,
    "checkpoints": checkpoints.checkpoints,
    "backlog": backlog.backlog,
    "commits": storing.commits,
    "fold": storing.folding,
    "stop": scaling.stop,
    "worktrees": scaling.worktrees,
    "replay": scaling.replay,
    "overload": overload.overload,
    "cluster": clustered.cluster,
    "saturation": crowds.saturation,
}


def _peers(scratch: Path, programs: dict[str, Path | None]) -> list[Callable[[], Driver]]:
    given = {name: path for name, path in programs.items() if path}
    for path in given.values():
        if not (path.is_file() and os.access(path, os.X_OK)):
            raise UsageError(f"{path} is not a program.")
    if not given:
        return []
    try:
        from moorage.ops.bench import peers
    except ModuleNotFoundError as error:
        raise MoorageError("To drive a peer, install Moorage with the extra [bench].") from error
    kinds = {"openhands": peers.OpenHands, "sandbox-agent": peers.SandboxAgent}
    return [partial(kinds[name], scratch, path) for name, path in given.items()]


async def _measure(bench: Bench, names: list[str]) -> list[Figure]:
    own = asyncio.current_task()
    assert own is not None
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, own.cancel)
    figures = []
    for name in names:
        tell(f"Measuring {name}…")
        try:
            figures += await asyncio.wait_for(WORKS[name](bench), WORK_TIMEOUT_S)
        except TimeoutError as error:
            raise MoorageError(f"The work {name} did not end in {WORK_TIMEOUT_S} s.") from error
    return figures


def run(
    names: list[str],
    programs: dict[str, Path | None],
    where: Path | None,
    small: bool,
    json: bool,
    opencode: Path | None = None,
) -> int:
    if unknown := next((name for name in names if name not in WORKS), None):
        raise UsageError(f"There is no work {unknown!r}. Choose from: {', '.join(WORKS)}.")
    if "cluster" in names and not config.has_ray():
        raise MoorageError(config.NO_RAY)
    if opencode and not os.access(opencode, os.X_OK):
        raise UsageError(f"{opencode} is not a program.")
    lacking = {"cluster": not config.has_ray(), "confinement": sys.platform != "linux"}
    names = names or [name for name in WORKS if not lacking.get(name)]
    # Not the temporary folder, which is often in memory, where a sync costs nothing.
    where = where or platformdirs.user_cache_path("moorage", ensure_exists=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=where) as folder:
        scratch = Path(folder).resolve()
        bench = Bench(scratch, small, _peers(scratch, programs), opencode)
        try:
            figures = asyncio.run(_measure(bench, names))
        except asyncio.CancelledError:
            return 128 + signal.SIGTERM
    memory_gib = psutil.virtual_memory().total / 2**30
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    machine += f", {memory_gib:.0f} GiB, Python {platform.python_version()}"
    if json:
        checks = {"chunks": bench.chunks, "faults": bench.faults}
        show_json({"machine": machine, "small": small, "figures": figures} | checks)
    else:
        _print(bench, machine, figures)
    return int(bench.faults.get(OURS, 0) > 0)


def _print(bench: Bench, machine: str, figures: list[Figure]) -> None:
    table = Table("WORK", OURS.upper(), "BESIDE", "TARGET", box=None, pad_edge=False)
    for each in figures:
        table.add_row(*map(render.text, as_row(each)))
    render.Canvas(sys.stdout).print([table])
    show(f"\n{machine}.{' The works were too small to time.' * bench.small}")
    for name, count in bench.chunks.items():
        show(f"{name}: {count:,} chunks in order, {bench.faults[name]:,} lost or out of place.")
