"""A turn on the real Codex with the scripted model, through the host and without it."""

from __future__ import annotations

import json
import statistics
import time

from moorage.actors.codecs.codex import program, settings
from moorage.actors.codecs.codex.wire import Known
from moorage.events.model.identity import Identity
from moorage.ops.bench.agent import chunk
from moorage.ops.bench.driving import Json, Lane, Piped
from moorage.ops.bench.figures import OURS, Bench, Figure, Target, figure
from moorage.ops.bench.hosted import Hosted
from moorage.ops.bench.streaming import timed
from moorage.ops.bench.tally import Tally
from moorage.ops.scripted.model import ScriptedModel
from moorage.ops.scripted.steps import Say

CHUNKS, WARMING_TURNS = 20, 3
ALONE, ALONE_WITH_SETTINGS = "Codex alone", "Codex alone, with the host's sandbox"


class _Alone(Piped):
    async def turn(self, prompt: str, tally: Tally) -> None:
        text = {"type": "text", "text": prompt}
        await self.call("turn/start", {"threadId": self.session_id, "input": [text]})
        while (frame := await self.receive()).get("method") != "turn/completed":
            if frame.get("method") == "item/agentMessage/delta":
                tally.add(frame["params"]["delta"], time.monotonic_ns())


async def _alone(host: Hosted, thread: Json) -> Lane:
    lane = _Alone(await host.spawn([program.bundled(), "app-server"], piped=True))
    hello = {"clientInfo": {"name": "bench", "version": "1"}}
    await lane.call("initialize", hello | {"capabilities": {"experimentalApi": True}})
    lane.send("initialized", {})
    lane.session_id = (await lane.call("thread/start", thread))["thread"]["id"]
    return lane


async def codex(bench: Bench) -> list[Figure]:
    host = Hosted(bench.scratch, f"[agents.codex]\ncommand = {json.dumps([program.bundled()])}")
    with ScriptedModel(lambda _: [Say(map(chunk, range(CHUNKS)))]) as model:
        (host.root / ".codex").mkdir()
        (host.root / ".codex/config.toml").write_text(model.codex_config())
        (host.work / ".git").mkdir()  # as usual; or Codex would search every folder above
        async with host:
            ours = await host.open("codex")
            own = await ours.client.describe(ours.session_id)
            named = (own.session_id, "", own.agent, own.provider, own.cwd)
            identity = Identity(*named, own.location, own.account_home, own.settings)
            same = settings.thread_params(
                identity, {str(host.folder.path): "deny"}, Known({}, None), ()
            )
            lanes = {
                OURS: ours,
                ALONE: await _alone(host, {"cwd": own.cwd, "sandbox": "workspace-write"}),
                ALONE_WITH_SETTINGS: await _alone(host, same),
            }
            times: dict[str, list[float]] = {name: [] for name in lanes}
            for _ in range(WARMING_TURNS + bench.size(40, 1)):
                for name, lane in lanes.items():
                    times[name].append(1000 * await timed(lane.turn("Go", tally := Tally(CHUNKS))))
                    bench.count(OURS if name == OURS else ALONE, tally)
    values = {name: statistics.median(each[WARMING_TURNS:]) for name, each in times.items()}
    return [
        figure(
            "A turn on the real Codex", "ms", values, Target("at most", 1.1, ALONE_WITH_SETTINGS)
        )
    ]
