"""No frame from an agent makes a codec or a session fail, or leaves what cannot be read back."""

import dataclasses
import itertools
import json
import sys

import pytest

from moorage.actors.codecs.registry import CODECS
from moorage.actors.codecs.tracing import Tracer
from moorage.events.model.items import Approval
from moorage.storage.frames import FrameFiles
from tests.fuzz.frames import TURNS
from tests.fuzz.spoiling import encoded, made_by, spoiled_json, words_in
from tests.simulation import world
from tests.simulation.conversation import Conversation
from tests.simulation.histories import History
from tests.support.rig import AROUND

EACH_CODEC = pytest.mark.parametrize("name", CODECS)


def words_of(name):
    return words_in(sys.modules[f"moorage.actors.codecs.{name}"])


def as_line(data):
    return data.replace(b"\n", b" ") or b" "


def recorded_steps(name):
    """Of simulated histories, which have handshakes, replies and look-ups too."""
    steps, codec = [], CODECS[name]

    def step(link, inputs, around):
        steps.append((link, inputs))
        return codec.step(link, inputs, around)

    with pytest.MonkeyPatch.context() as patch, world.playground(patch) as play:
        patch.setitem(CODECS, name, dataclasses.replace(codec, step=step))
        for seed in (0, 3):
            play(History(seed, Conversation, name))
    return steps


@EACH_CODEC
def test_a_codec_takes_any_line_at_any_point(fuzz, name):
    steps, words, codec = recorded_steps(name), words_of(name), CODECS[name]
    with_lines = [at for at, (_, inputs) in enumerate(steps) if isinstance(inputs[0], bytes)]

    def make(chance):
        link, lines = steps[at := chance.choice(with_lines)]
        lines = list(lines)
        place = chance.randrange(len(lines))
        lines[place] = as_line(spoiled_json(chance, json.loads(lines[place]), words))
        return link, [lines, *(inputs for _, inputs in steps[at + 1 : at + 3])]

    def check(given):
        link, batches = given
        for inputs in batches:
            # The later effects were meant for a link that had the real line.
            step = codec.step(link, [each for each in inputs if isinstance(each, bytes)], AROUND)
            assert all(isinstance(json.loads(frame), dict) for frame in step.frames)
            link = step.link

    fuzz(made_by(make), check, 100)


@EACH_CODEC
def test_a_session_outlives_a_turn_of_spoiled_frames(fuzz, tmp_path, name):
    (kind, frames), words, serials = TURNS[name], words_of(name), itertools.count()

    def make(chance):
        lines = []
        for frame in frames:
            spoiled = [spoiled_json(chance, frame, words) for _ in range(chance.choice((0, 1, 1)))]
            lines += spoiled + [encoded(frame)] * (not spoiled or chance.random() < 0.5)
        spooled, middle = [b"o%b\n" % as_line(each) for each in lines], chance.randrange(len(lines))
        return b"".join(spooled[:middle]), b"".join(spooled[middle:])

    def check(halves):
        rig = kind(None, f"session-{next(serials)}", first.store).create()
        rig.send("go") if name == "acp" else rig.run()
        tracer = Tracer(rig.codec, 1, FrameFiles(tmp_path / "frames", 2**20))
        for lines in halves:
            tracer.from_agent(AROUND.redactor, lines, 0, 0)
            rig.spool(lines)
            for prompt in rig.state.approvals.open[:3]:
                sort = "approval" if isinstance(prompt.body, Approval) else "question"
                rig.respond("accept", prompt.item_id, sort)
        rig.exit()
        before = rig.state
        rig.restart_host()
        assert rig.state == before
        assert "running" not in [turn.state for turn in rig.turns()]

    with kind(tmp_path / "log") as first:
        fuzz(made_by(make), check, 10)


@EACH_CODEC
def test_the_samples_are_valid(tmp_path, name):
    kind, frames = TURNS[name]
    with kind(tmp_path / "log") as rig:
        rig.create()
        rig.send("go") if name == "acp" else rig.run()
        rig.feed(*frames)
        assert rig.notes("provider-frame") == []
        assert [turn.state != "running" for turn in rig.turns()] == [True]
