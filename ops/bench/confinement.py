"""What the host's sandbox adds to an agent's start."""

from __future__ import annotations

import json
import statistics
import time

from moorage.events.model.settings import Sandbox, Settings
from moorage.ops.bench.figures import OURS, Bench, Figure, Target, figure
from moorage.ops.bench.hosted import Hosted
from moorage.ops.client import Client

OPEN = "with no sandbox"
SANDBOXES = {OURS: Sandbox("workspace-write"), OPEN: Sandbox("danger-full-access")}
# OpenCode would otherwise fetch these at its start, which is not what is measured.
_OFFLINE = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")


async def confinement(bench: Bench) -> list[Figure]:
    config = ""
    if bench.opencode:
        env = ", ".join(f'OPENCODE_DISABLE_{each} = "1"' for each in _OFFLINE)
        command = json.dumps([str(bench.opencode.absolute())])
        config = f"[agents.opencode]\ncommand = {command}\nenv = {{ {env} }}"
    async with (host := Hosted(bench.scratch, config)):
        client = await host.connect()
        scripted = await _starts_ms(host, client, "bench", bench.size(20, 1))
        figures = [figure("Starting the scripted agent, confined", "ms", scripted)]
        if bench.opencode:
            real = await _starts_ms(host, client, "opencode", bench.size(10, 1))
            figures.append(
                figure("Starting OpenCode, confined", "ms", real, Target("at most", 1.1, OPEN))
            )
    return figures


async def _starts_ms(host: Hosted, client: Client, agent: str, rounds: int) -> dict[str, float]:
    """By turns, after one round in which the agent sets up its home."""
    times: dict[str, list[float]] = {name: [] for name in SANDBOXES}
    for _ in range(1 + rounds):
        for name, sandbox in SANDBOXES.items():
            began = time.perf_counter()
            made = await client.create(host.work, agent=agent, settings=Settings(sandbox=sandbox))
            times[name].append(1000 * (time.perf_counter() - began))
            assert made.provider_handle is not None, "its agent is ready"
            await client.close(made.session_id)
    return {name: statistics.median(each[1:]) for name, each in times.items()}
