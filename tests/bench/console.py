"""Times the console on a session of 20,000 items, and search over a million items.

    python -m tests.bench.console DIR

The first run takes some minutes to write the sessions into DIR, as imported transcripts would.
"""

import itertools
import os
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from moorage.events.decider.imports.types import PastImported
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.lifecycle.types import Close, SetTitle
from moorage.events.decider.schema import Commit
from moorage.events.model.items import Message, PastItem, TextBlock
from moorage.ops.scripted.model import ScriptedModel
from moorage.ops.scripted.steps import Say
from moorage.storage import log
from tests.bench.replay import turn_ms
from tests.support.browser import Visitor, chromium, go
from tests.support.host import Host
from tests.support.rig import Rig

SESSIONS, ITEMS, SHORT_ITEMS = 50, 20_000, 200
# As in a language, a few words are in nearly every item, and most are rare.
WORDS = ["".join(random.Random(rank).choices("abcdefghilmnoprstu", k=7)) for rank in range(50_000)]
WEIGHTS = list(itertools.accumulate(1 / (rank + 1) for rank in range(len(WORDS))))
QUERIES = {
    "the commonest word": WORDS[0],
    "a rare word": WORDS[40_000],
    "a common and a rare word": f"{WORDS[0]} {WORDS[30_000]}",
    "a phrase of common words": f'"{WORDS[0]} {WORDS[1]} {WORDS[2]} {WORDS[3]} {WORDS[4]}"',
    "three letters": WORDS[0][:3],
    "no such word": "zzzzzz",
}
OPEN = """async (route) => {
    location.hash = route;
    const began = performance.now(), frame = () => new Promise(requestAnimationFrame);
    const last = () => [...document.querySelectorAll(".assistant .rich")].slice(-8);
    do await frame(); while (!last().length || !last().every((e) => e.matches(".rendered")));
    return [performance.now() - began, performance.now()];
}"""
SCROLL = """async () => {
    const view = document.querySelector(".conversation .scroll"), gaps = [];
    for (let before = await new Promise(requestAnimationFrame); gaps.length < 1200; ) {
        view.scrollTop -= 100;
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - before);
        before = now;
    }
    return gaps;
}"""


def write_session(rig, count, chance):
    def words(count):
        return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=count))

    rig.create()
    rig.run()
    rig.work()
    rig.end()
    call = next(item.body for item in rig.items() if item.body.__struct_config__.tag == "tool-call")
    rig.do(Close("bench"))
    rig.exit()

    def body(number):
        if number % 10 == 0:
            return Message("user", (TextBlock(words(20)),))
        if number % 2 == 0:
            summary = replace(call.summary, body=(command := words(6)))
            return replace(call, input={"command": f"{command} {words(30)}"}, summary=summary)
        code = f"\n\n```python\ndef f(x):\n    return '{words(4)}'\n```" * (number % 10 == 9)
        return Message("assistant", (TextBlock(f"**{words(3)}** {words(35)}{code}"),))

    for start in range(0, count, 200):
        entries = tuple(PastItem(f"p{n}", None, 0, body(n)) for n in range(start, start + 200))
        loaded, events = rig.steps.loaded, (PastImported(entries, len(entries)),)
        given = SetTitle("bench", "")  # it is never replayed, so any input will do
        commit = Commit(rig.state.position + 1, rig.now, SESSION.rules_version, given, events)
        rig.steps._write(log.Change(loaded, commit, SESSION.fold(rig.state, commit), None))
        rig.commits.clear()


def write_sessions(path):
    chance = random.Random(1)
    with Rig(path, "short-session") as rig:
        write_session(rig, SHORT_ITEMS, chance)
        for number in range(SESSIONS):
            write_session(rig.beside(f"long-session-{number}"), ITEMS, chance)


def timed(work):
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def measure_console(host):
    with chromium() as browser:
        visitor = Visitor(browser, host)
        page = visitor.sign_in()
        for name in ("short-session", "long-session-1"):
            clicks, loads = [], []
            for _ in range(7):
                go(page, "/settings")
                page.get_by_label("Theme").wait_for()
                clicks.append(page.evaluate(OPEN, f"/s/{name}")[0])
                page.reload(wait_until="commit")
                loads.append(page.evaluate(OPEN, f"/s/{name}")[1])
            for how, times in (("a click", clicks), ("a load of the page", loads)):
                took = f"{statistics.median(times):.0f} ms, at most {max(times):.0f}"
                print(f"{name}, from {how} to rendered text: {took}")
        page.evaluate(OPEN, "/s/long-session-2")
        gaps = sorted(page.evaluate(SCROLL))
        print(
            f"scrolling up 100 px a frame: frames of {gaps[600]:.0f} ms (median), "
            f"{gaps[1140]:.0f} (p95), {gaps[1188]:.0f} (p99), {gaps[-1]:.0f} (most); "
            f"{page.locator('.rows > *').count()} rows held",
            *visitor.faults,
        )


def measure_search(host):
    def beside(work):
        with ThreadPoolExecutor() as pool:
            busy = pool.submit(timed, work)
            ms = turn_ms(host, lambda _: not busy.done())
        return f"{busy.result() / 1000:.0f} s, a turn {ms:.0f} ms ({ms / alone_ms:.2f}x)"

    def index():
        while not host.client.search("x").complete:
            pass

    def search_on(count, pause_s):
        for query in itertools.islice(itertools.cycle(QUERIES.values()), count):
            host.client.search(query)
            time.sleep(pause_s)

    alone_ms = turn_ms(host, lambda times: len(times) < 100)
    print(f"a turn alone: {alone_ms:.0f} ms")
    print(f"indexing from nothing, beside turns: {beside(index)}")
    print(f"the index: {(host.data / 'search.db').stat().st_size / 2**20:.0f} MiB")
    for name, query in QUERIES.items():
        times = [timed(lambda query=query: host.client.search(query)) for _ in range(5)]
        print(f"{name}: {statistics.median(times):.0f} ms, at most {max(times):.0f}")
    print(f"a search a second, beside turns: {beside(lambda: search_on(18, 1))}")
    print(f"300 searches in a row, beside turns: {beside(lambda: search_on(300, 0))}")


def main(folder):
    if not (folder / "data.mdb").exists():
        write_sessions(folder)
    with tempfile.TemporaryDirectory() as root, ScriptedModel(lambda _: [Say("ok")]) as model:
        host = Host(Path(root), model.codex_config())
        os.symlink(folder.resolve(), host.data / "log")
        try:
            host.start()
            measure_console(host)
            measure_search(host)
        finally:
            host.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
