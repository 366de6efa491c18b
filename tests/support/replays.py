"""What must hold of every session that a test leaves behind."""

import tempfile
from pathlib import Path

from moorage.events.text.redaction import Redactor
from moorage.ops.replay import bundle, timeline
from moorage.ops.replay.log_source import Redacted, Stored
from moorage.ops.replay.playback import Playback, steps
from moorage.ops.replay.selection import Selection
from moorage.ops.replay.verifying import verify
from moorage.storage import queries, streams
from moorage.storage.frames import FrameFiles
from moorage.storage.store import DATA_FILE, Store


def check_every_session(path):
    if not (path / DATA_FILE).exists():
        return
    with Store(path, readonly=True) as store:
        with store.read() as txn:
            session_ids = [session.session_id for _, session in queries.newest_first(txn)]
        for session_id in session_ids:
            with store.read() as txn:
                journal = queries.pages(txn, session_id).journal
                items = list(map(journal.whole, journal.rows_from(0)))
            frames = FrameFiles(path.parent / "frames" / session_id.lower())
            check_replay(Stored(store, session_id, frames), items)
        with store.read() as txn:
            addresses = streams.host_wide(txn)
        for own in (Stored(store, each, FrameFiles(path.parent / "none")) for each in addresses):
            assert verify(own.commits(), own.kind, strict=True).difference is None


def check_replay(recording, items):
    """It verifies, also as a bundle, and its log alone gives the journal that clients saw."""
    assert verify(recording.commits(), strict=True).difference is None
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/scratch", "w+b") as scratch:
        bundle.write(Redacted(recording, Redactor()), Path(folder, "bundle"))
        exported = bundle.Bundle(Path(folder, "bundle"), scratch)
        assert verify(exported.commits(), strict=True).difference is None
        assert next(timeline.Timeline(exported, Selection()).entries()).seq == 1
        told = list(timeline.Timeline(exported, Selection(everything=True)).entries())
        assert told[-1].seq == recording.length
    with tempfile.TemporaryFile() as shelf:
        playback = Playback(shelf)
        for step in steps(recording.commits()):
            playback.play(step)
        assert list(playback.items()) == items
