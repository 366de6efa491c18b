"""A night's backlog on three real agents, through kills of the host. `--thorough` runs it whole."""

import json
import random
import re
import subprocess
import time
from contextlib import suppress
from itertools import accumulate

import psutil
import pytest

from moorage.events.decider.queue.types import SlotFreed, SlotTaken
from moorage.events.decider.turns.types import TurnEnded, TurnStarted
from moorage.ops.scripted.steps import HostTool, Say, Shell
from moorage.storage import log, queries
from moorage.storage.store import Store
from tests.support import agents
from tests.support.model import Script
from tests.support.waits import PATIENCE_S, until

AGENTS, PARALLEL = ("codex", "claude", "opencode"), 4
CHECK = "test ! -e broken && { test ! -e left.flag || test ! -e right.flag; }\n"
# The first four start together, so that each pair begins from one base.
TROUBLE = {
    "red": "grep -q red notes.txt || echo red >> notes.txt",
    "blue": "grep -q blue notes.txt || echo blue >> notes.txt",
    "left": "touch left.flag",
    "right": "touch right.flag",
    "hopeless": "touch broken",
    "stranded": "touch stranded.txt",
}
FIRST = list(TROUBLE)[:PARALLEL]


class Night(Script):
    """Each turn runs one command that can be repeated, and calls its goal complete."""

    def __init__(self):
        super().__init__()
        self.commands, self.begun, self.all_begun = dict(TROUBLE), set(), self.gate()

    def __call__(self, request):
        said = "\n".join(request.user_texts)
        if not (name := re.search(r"Do the task (\w+)\.", said)) or "# The action to" in said:
            return super().__call__(request)
        self.requests.append(request)
        self.begun.add(name[1])
        if self.begun >= set(FIRST):
            self.all_begun.set()
        self.all_begun.wait(4 * PATIENCE_S)
        command = self.commands[name[1]]
        if (
            merges := re.findall(r"`(git merge [0-9a-f]+)`", said)
            if name[1] in ("red", "blue")
            else ()
        ):
            command = (
                f"{merges[-1]}; printf 'one\\nblue\\nred\\n' > notes.txt; git commit -qam Both"
            )
        steps = [Shell(command), HostTool("update_goal", {"status": "complete"}), Say("Done.")]
        return [steps[min(len(request.tool_outputs), 2)]]


@pytest.fixture
def script():
    yield (night := Night())
    night.open_all_gates()


def plan(script, count, chance):
    """Each task's prerequisites. A plain task copies theirs, so it fails without their work."""
    after = {name: [] for name in TROUBLE} | {"stranded": ["hopeless"]}
    for number in range(count - len(TROUBLE)):
        earlier = [name for name in after if name.startswith("plain")]
        name, own = f"plain{number}", chance.sample(earlier, min(len(earlier), number % 3))
        copied = "".join(f" && cat {each}.txt >> {name}.txt" for each in own)
        after[name], script.commands[name] = own, f"echo {name} > {name}.txt{copied}"
    return after


def set_up(host, after):
    configs = []
    for name in AGENTS:
        agents.set_up(host, name)
        configs.append(host.more_config)
    host.more_config = "".join(configs)
    (host.work / "check.sh").write_text(CHECK)
    host.make_repository()
    host.git("config", "user.name", "Ada")
    host.git("config", "user.email", "ada@example.invalid")
    # The slow starters get few of a small night's tasks.
    agent_of = {"blue": "claude", "plain0": "opencode"}
    agent_of |= {name: AGENTS[at % 3] for at, name in enumerate(after) if len(after) > 10}
    tables = (
        f'[[task]]\nname = "{name}"\nprompt = "Do the task {name}."\n'
        f'agent = "{agent_of.get(name, "codex")}"\nafter = {json.dumps(before)}\n'
        for name, before in after.items()
    )
    (host.root / "night.toml").write_text("".join(tables))
    host.start("land_attempts = 2")


def most_at_once(host, ids, begins, ends):
    with Store(host.data / "log", readonly=True) as store, store.read() as txn:
        logs = [log.commits(txn, queries.need(txn, each).stream) for each in ids]
        events = [(commit.at, type(e)) for own in logs for commit in own for e in commit.events]
    changes = sorted(
        (at, 1 if kind is begins else -1) for at, kind in events if kind in (begins, ends)
    )
    return max(accumulate(change for _, change in changes))


@pytest.mark.timeout(3600)
def test_a_backlog_lands_once_and_only_what_passed_through_kills(cold_host, script, request):
    host, chance = cold_host, random.Random(19)
    count, kills = (30, 20) if request.config.getoption("--thorough") else (8, 3)
    after = plan(script, count, chance)
    set_up(host, after)
    options = ("--parallel", PARALLEL, "--check", "sh check.sh", "--land", "merge")
    ids = {
        e["name"]: e["sessionId"]
        for e in host.cli_json("batch", host.root / "night.toml", *options)
    }

    def is_over():
        own = [each.task.standing for each in host.client.sessions()]
        return all(e.outcome not in ("running", "waiting") or e.is_held_up for e in own)

    def follow(enough):
        """The night is long, so the patience is for each sign of life."""
        while not (enough() or is_over()):
            seen = {each.session_id: each for each in host.client.sessions()}
            until(
                lambda s=seen: is_over() or s != {e.session_id: e for e in host.client.sessions()}
            )

    moments = sorted(chance.sample(range(1, 3 * count), kills + 1))
    with_agents = moments[len(moments) // 2]
    for moment in moments:
        follow(lambda m=moment: len(script.requests) >= m)
        assert not is_over()
        time.sleep(chance.uniform(0, 0.4))  # not a wait: it moves the kill off the model's reply
        host.kill()
        for process in host.processes() if moment == with_agents else ():
            with suppress(psutil.Error):
                process.kill()
        host.start()
    follow(lambda: False)

    rows = {row["title"]: row for row in host.cli_json("report")}
    (loser,) = [each for each in ("left", "right") if not (host.work / f"{each}.flag").exists()]
    expected = dict.fromkeys(after, "landed")
    expected |= {loser: "needsPerson", "hopeless": "failed", "stranded": "waiting"}
    assert {name: row["outcome"] for name, row in rows.items()} == expected, rows
    assert "check" in rows[loser]["reason"]
    assert rows["stranded"]["reason"] == "Waiting for task “hopeless”, which failed."

    landed = [name for name, outcome in expected.items() if outcome == "landed"]
    trailer = "%(trailers:key=Moorage-Session,valueonly,separator=%x20)"
    line = host.git("log", "--first-parent", f"--format=%H {trailer}")
    commits = [each.split() for each in line.splitlines()[:-1]]
    assert sorted(own for _, own in commits) == sorted(ids[name] for name in landed)
    assert {own: commit for commit, own in commits} == {
        ids[n]: rows[n]["landing"]["commit"] for n in landed
    }
    assert (host.work / "notes.txt").read_text() == "one\nblue\nred\n"
    for name in (each for each in landed if each.startswith("plain")):
        assert {name, *after[name]} <= set((host.work / f"{name}.txt").read_text().split())
    assert host.git("status", "--porcelain") == ""
    pointed_at = host.git("reflog", "--format=%H", "main").split()
    assert len(pointed_at) == 1 + len(landed)
    for commit in pointed_at:
        host.git("checkout", "-q", commit)
        subprocess.run(["sh", "check.sh"], cwd=host.work, check=True)
    assert most_at_once(host, ids.values(), SlotTaken, SlotFreed) == PARALLEL
    assert most_at_once(host, ids.values(), TurnStarted, TurnEnded) <= PARALLEL
    print(host.cli("report").stdout)
