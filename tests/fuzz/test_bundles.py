"""`moorage replay` shows a bundle, or says in words what is wrong with it.

Anyone can work out a bundle's checksum, so most of these have a right one.
"""

import dataclasses
import gzip
import hashlib
import json
from pathlib import Path

import pytest

from moorage.events import decider
from moorage.ops.cli.commands.replay import ReplayRequest, replay
from moorage.ops.cli.target import Target
from moorage.ops.errors import MoorageError
from tests.fuzz.spoiling import encoded, made_by, spoiled_bytes, spoiled_json, words_in

SAMPLE = Path(__file__).parents[1] / "ops/replay/bundles/crash-and-cancel.moorage"
FRAME = {
    "at": 1_800_000_000_001,
    "fence": 1,
    "direction": "to_agent",
    "place": 1,
    "frame": {"id": 1},
}
PLAIN = ReplayRequest(None, None, None, [], *[False] * 3, None, False, False, None, False, False)


def signed(header, commits, frames):
    body = b"".join(line + b"\n" for line in (header, *commits, *frames))
    counts = {"commits": len(commits), "frames": len(frames)}
    return body + encoded(counts | {"sha256": hashlib.sha256(body).hexdigest()}) + b"\n"


@pytest.fixture
def show(tmp_path, capsys):
    views = {
        "timeline": {"everything": True, "frames": True},
        "verify": {"verify": True},
        "state": {"state": True},
        "why": {"why": "20"},
        "html": {"html": tmp_path / "page.html"},
    }

    def show(data, view):
        (path := tmp_path / "bundle").write_bytes(data)
        request = dataclasses.replace(PLAIN, **views[view])
        try:
            return replay(Target(tmp_path / "data", None, False), str(path), request)
        finally:
            capsys.readouterr()

    show.views = list(views)
    return show


def test_any_file_is_shown_or_refused(fuzz, show):
    header, *commits, _ = gzip.decompress(SAMPLE.read_bytes()).splitlines()
    valid, words = signed(header, commits, [encoded(FRAME)]), words_in(decider)

    def make(chance):
        lines, roll = [*commits, encoded(FRAME)], chance.random()
        if roll < 0.2:
            data = spoiled_bytes(chance, chance.choice([valid, SAMPLE.read_bytes()]))
        else:
            at = chance.randrange(len(lines))
            lines[at] = spoiled_json(chance, json.loads(lines[at]), words).replace(b"\n", b" ")
            data = signed(header, lines[:-1], lines[-1:])
        return data, chance.choice(show.views)

    def check(given):
        try:
            assert show(*given) in (0, 1)
        except MoorageError as refusal:
            assert str(refusal)  # noqa: PT017

    assert [show(valid, view) for view in show.views] == [0] * len(show.views)
    fuzz(made_by(make), check, 100)
