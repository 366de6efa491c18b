"""A file is refused as no transcript, or gives items that can be stored and an agent's copy."""

import json
import shutil
from contextlib import suppress

import msgspec
import pytest

from moorage.actors import codecs
from moorage.actors.codecs.registry import CODECS
from moorage.actors.codecs.transcripts.reader import Header, Place, Reader
from moorage.actors.errors import LaunchError
from moorage.actors.session import importer
from moorage.events.model.conversation import conversation_id
from moorage.events.model.items import PastItem
from moorage.events.model.usage import Usage
from moorage.ops.gateway.conversations import recognise
from tests.actors.codecs.test_transcripts import sample
from tests.fuzz.spoiling import encoded, made_by, spoiled_bytes, spoiled_json, words_in
from tests.support import old_transcripts
from tests.support.rig import AROUND

SAMPLES = {
    "codex": [sample("codex", 2), old_transcripts.codex()],
    "claude": [sample("claude", 2), old_transcripts.slash_commands()],
    "opencode": [sample("opencode", 2)],
}
Stored = tuple[Header, list[PastItem], str | None, Usage | None, list[str]]


@pytest.mark.parametrize("name", [name for name, codec in CODECS.items() if codec.transcripts])
def test_any_file_is_read_or_refused(fuzz, tmp_path, name):
    words, path, counts = words_in(codecs), tmp_path / "transcript", []
    place = Place(tmp_path / "home", "/repo", {}, tuple)

    def make(chance):
        text = chance.choice(SAMPLES[name])
        if chance.random() < 0.3:
            data = text.encode(chance.choice(["utf-8"] * 5 + ["utf-16", "utf-32"]))
            return spoiled_bytes(chance, data)
        if name == "opencode":
            return spoiled_json(chance, json.loads(text), words, indent=chance.choice([None, 1]))
        rows = map(json.loads, text.splitlines())
        lines = (
            spoiled_json(chance, r, words) if chance.random() < 0.3 else encoded(r) for r in rows
        )
        return b"\n".join(lines) + b"\n"

    def check(data):
        path.write_bytes(data)
        try:
            agent, header = recognise(path, {}, None)
        except ValueError as refusal:
            assert str(path) in str(refusal)  # noqa: PT017
            return
        own = CODECS[agent].transcripts
        reader = Reader(agent, conversation_id(header.handle), AROUND.redactor)
        entries = list(importer._entries(own, path, reader, place))
        if agent != "opencode":  # whose own program makes the copy
            with suppress(LaunchError, OSError):
                own.install(path, reader.conversation, place, reader.notes)
            shutil.rmtree(place.home, ignore_errors=True)
        found = (header, entries, reader.title, reader.usage, reader.notes.warnings)
        msgspec.json.decode(msgspec.json.encode(found), type=Stored)
        counts.append(len(entries))

    fuzz(made_by(make), check, 80)
    assert any(counts)
