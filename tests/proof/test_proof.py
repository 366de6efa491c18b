"""A short round of kills, and that the checks of the long proofs can fail."""

import subprocess
from dataclasses import replace

import msgspec
import pytest

from moorage.ops.client import Approval, Message, TextBlock
from tests.proof import checks, site, soak
from tests.proof.kills import Round
from tests.proof.model import Model
from tests.proof.workload import Conversations, Tasks

LANES = (
    Conversations("codex", ("talk", "steered")),
    Conversations("codex", ("goal",), is_guarded=True),
    Conversations("codex", ("thread",)),
    Tasks(("codex",), rest_s=60),
)


@pytest.mark.timeout(600)
def test_kills_amid_a_backlog_lose_and_double_nothing(tmp_path):
    model, records = Model(), []
    with site.prepared(tmp_path, model, ["codex"]) as host:
        played = Round(host, model, 1, LANES)
        played.workload.on_record = records.append

        assert played.play(kills=5, agent_kill_every=5) == []

        assert played.counts["kills of the host"] == 5
        spoil_a_record(next(e for e in records if not e.kills and e.bodies(Approval) and e.sent))
        spoil_the_branch(played.workload.tasks, *played.workload.landed())
        spoil_the_host(host)


def spoil_a_record(record):
    def with_answer(change):
        item = next(e for e in record.items if getattr(e.body, "role", "") == "assistant")
        body = Message("assistant", (TextBlock(change(item.body.text)),))
        changed = msgspec.structs.replace(item, body=body)
        return {"items": [changed if each is item else each for each in record.items]}

    message = record.sent[0]
    unasked = [each for each in record.items if not isinstance(each.body, Approval)]
    for words, changes in (
        ("were acknowledged", {"sent": record.sent * 2}),
        ("reached the model 0 times", {"heard": record.heard | {message: 0}}),
        ("reached the model 2 times", {"heard": record.heard | {message: 2}}),
        ("is unknown", {"states": record.states | {message: "unknown"}}),
        ("but the model said", with_answer(lambda text: text.replace(" wörd1 ", " ") + "!")),
        ("never said", with_answer(lambda text: text[1:])),
        ("a subscriber", {"followed": record.items[1:]}),
        ("ran 0 times", {"marks": []}),
        ("ran 2 times", {"marks": record.marks * 2}),
        ("had the approvals", {"items": unasked}),
        ("2 agent processes", {"fence": 2}),
        ("threads", {"threads": record.threads + 1}),
        ("set-up ran 2 times", {"setups": 2}),
        ("0 checkpoints", {"checkpoints": 0}),
    ):
        assert words in "\n".join(checks.of_session(replace(record, **changes)))


def spoil_the_branch(tasks, landed, marks):
    for spoiled in ((landed[1:], marks), (landed * 2, marks), (landed, [])):
        assert list(checks.landings(tasks, *spoiled))


def spoil_the_host(host):
    (host.data / "run/left").mkdir()
    (host.work / "notes.txt").write_text("changed\n")
    with subprocess.Popen(["cat"], cwd=host.work, stdin=subprocess.PIPE):
        faults = site.faults_left(host)
        for words in ("processes are left", "folders of runs", "checkout has changes"):
            assert words in next(faults)


@pytest.mark.parametrize("name", soak.MAY_GROW)
def test_the_soak_tells_a_leak_from_warming_up_and_from_a_burst(name):
    def faults(value_at):
        flat = dict.fromkeys(soak.MAY_GROW, 10)
        return list(soak.growth([flat | {name: value_at(at)} for at in range(soak.SAMPLES)]))

    assert faults(lambda at: min(at, 60)) == faults(lambda at: 100 * (at % 50 == 0)) == []
    (fault,) = faults(lambda at: at / 30)
    assert fault.startswith(f"{name} grew")
