"""Times `replay --until` on a session of a million events, and a host beside it.

    python -m tests.bench.replay DIR

The first run takes some minutes to write the session into DIR, through the real codec and deciders.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from moorage.events.decider.lifecycle.types import Close
from moorage.ops.scripted.model import ScriptedModel
from moorage.ops.scripted.steps import Say
from moorage.storage import schema
from moorage.storage.store import Store
from moorage.storage.tables import number
from tests.support.host import MOORAGE, Host
from tests.support.rig import Rig, command_item

EVENTS = 1_000_000
SESSION = "a-long-session"
WORDS = ("the", "test", "fails", "because", "a", "value", "is", "read", "before", "its", "write")


def play_turn(rig, turn_id, chance):
    def words(count):
        return " ".join(chance.choices(WORDS, k=count)) + " "

    def stream(method, own_id, pieces, ending=""):
        texts = [words(5) + ending for _ in range(pieces)]
        for text in texts:
            rig.notify(method, itemId=own_id, delta=text, turnId=turn_id)
        return "".join(texts)

    rig.run(words(30), turn_id)
    for step in range(6):
        own_id = f"{turn_id}-{step}"
        stream("item/reasoning/summaryTextDelta", f"r{own_id}", 8)
        rig.notify("item/completed", item={"type": "reasoning", "id": f"r{own_id}"})
        if step == 3:
            rig.ask_approval(turn_id, own_id)
            rig.respond("accept")
        else:
            rig.notify("item/started", item=command_item(own_id))
        said = stream("item/commandExecution/outputDelta", own_id, 3, words(50) + "\n")
        rig.notify("item/completed", item=command_item(own_id, exitCode=0, aggregatedOutput=said))
        total = {"inputTokens": rig.now % 10**9}
        rig.notify("thread/tokenUsage/updated", tokenUsage={"total": total})
    rig.say(f"m{turn_id}", stream("item/agentMessage/delta", f"m{turn_id}", 60))
    rig.end(turn_id)
    rig.spool(b"".join(b"r%d\n" % frame.write_id for frame in rig.checkpoint.unsent))


def write_session(path):
    with Rig(path, SESSION) as rig:
        rig.create()
        rig.written = deque(rig.written, 20)
        chance, events = random.Random(1), 0
        while events < EVENTS:
            play_turn(rig, f"{chance.getrandbits(128):036x}", chance)
            events += sum(len(change.commit.events) for change in rig.commits if change.commit)
            rig.commits.clear()
        rig.do(Close("bench"))
        rig.exit()


def read_bare(path):
    """The baseline: reading and decoding every record, and nothing else."""
    began = time.perf_counter()
    with Store(path, readonly=True) as store, store.read() as txn:
        counts = [len(commit.events) for _, commit in txn.scan(schema.LOG, number(1))]
    return time.perf_counter() - began, len(counts), sum(counts)


def replay(host, *words):
    """Seconds and peak MiB. A fresh process starts it, so that it inherits no peak."""
    measure = (
        "import resource, subprocess, sys; "
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    began = time.perf_counter()
    command = [sys.executable, "-S", "-c", measure, MOORAGE, "replay", SESSION, *words]
    peak_mib = float(subprocess.check_output(command, env=host.env))
    return time.perf_counter() - began, peak_mib


def turn_ms(host, goes_on):
    session, times = host.create(), []
    while goes_on(times):
        began = time.perf_counter()
        host.ask(session, "go")
        times.append(1000 * (time.perf_counter() - began))
        if len(times) % 10 == 0:
            host.client.clear(session)
    host.client.delete(session)
    return statistics.median(times)


def main(folder):
    if not (folder / "data.mdb").exists():
        write_session(folder)
    bare_s, commits, events = read_bare(folder)
    print(f"{events:,} events in {commits:,} commits; reading them bare takes {bare_s:.1f} s")
    with tempfile.TemporaryDirectory() as root, ScriptedModel(lambda _: [Say("ok")]) as model:
        host = Host(Path(root), model.codex_config())
        os.symlink(folder.resolve(), host.data / "log")
        try:
            host.start()
            alone_ms = turn_ms(host, lambda times: len(times) < 100)
            for options in ([], ["--json"], ["--state"], ["--state", "--json"]):
                words = ["--until", str(commits - 1), *options]
                seconds, peak_mib = replay(host, *words)
                with ThreadPoolExecutor() as pool:
                    busy = pool.submit(replay, host, *words)
                    beside_ms = turn_ms(host, lambda _, busy=busy: not busy.done())
                print(
                    f"{' '.join(words):32} {seconds:4.1f} s ({seconds / bare_s:.1f}x), "
                    f"{peak_mib:3.0f} MiB; beside turns {busy.result()[0]:4.1f} s, "
                    f"a turn {beside_ms:.0f} ms ({beside_ms / alone_ms:.2f}x)"
                )
        finally:
            host.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
