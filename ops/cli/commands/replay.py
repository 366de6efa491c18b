"""`moorage replay` and `moorage export`. Both read the store itself, whether or not a host runs."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from moorage.actors.machine.launcher import Launcher
from moorage.actors.runtime.shared import wall_clock_ms
from moorage.events.text.redaction import Redactor, secrets_in
from moorage.ops import config
from moorage.ops.cli.display import replay_output
from moorage.ops.cli.display.plain import report, show_json, tell
from moorage.ops.cli.lookup import find_session
from moorage.ops.cli.offline import Offline
from moorage.ops.cli.target import Target
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import MoorageError, UsageError
from moorage.ops.replay import bundle, html, landings, selection, timeline, times
from moorage.ops.replay.log_source import Recording, Redacted, Stored
from moorage.ops.replay.playback import Playback, steps
from moorage.ops.replay.selection import Selection
from moorage.ops.replay.verifying import verify
from moorage.storage import streams
from moorage.storage.folder import DataFolder
from moorage.storage.frames import FrameFiles


@dataclass(frozen=True)
class ReplayRequest:
    since: str | None
    until: str | None
    turn: str | None
    kinds: list[str]
    everything: bool
    frames: bool
    state: bool
    why: str | None
    verify: bool
    strict: bool
    html: Path | None
    reviewers: bool
    threads: bool

    def check(self) -> None:
        modes = {"--state": self.state, "--why": self.why is not None, "--verify": self.verify}
        modes["--html"] = self.html is not None
        chosen = [name for name, given in modes.items() if given]
        filters = {"--since": self.since, "--kind": self.kinds, "--frames": self.frames}
        filters |= {} if self.state else {"--until": self.until, "--turn": self.turn}
        unused = [] if self.html else [name for name, given in filters.items() if given]
        unused += ["--reviewers"] * self.reviewers + ["--threads"] * self.threads
        if chosen and (others := chosen[1:] + unused):
            raise UsageError(f"{chosen[0]} does not go with {others[0]}.")
        if self.strict and not self.verify:
            raise UsageError("--strict goes with --verify.")


@contextmanager
def _stored(folder: DataFolder, name: str) -> Iterator[Stored]:
    with Offline(folder) as offline:
        is_host_wide = False
        if offline.store and ":" in name:
            with offline.store.read() as txn:
                is_host_wide = name in streams.host_wide(txn)
        session_id = name if is_host_wide else find_session(offline, name).session_id
        assert offline.store is not None, "a session was found in it"
        yield Stored(offline.store, session_id, FrameFiles(folder.frames / session_id.lower()))


@contextmanager
def _opened(folder: DataFolder, name: str) -> Iterator[Recording]:
    """A file goes before a session of the same name."""
    if os.path.exists(name) and not os.path.isdir(name):
        with tempfile.TemporaryFile() as scratch:
            try:
                yield bundle.Bundle(Path(name), scratch)
            except AssertionError as broken:  # whoever edits one can work out its checksum
                said = f"The events in {name} do not follow from one another. Was it edited?"
                raise MoorageError(said) from broken
    elif name.endswith((".moorage", ".gz")) or name.startswith(("/", "./", "../")):
        raise MoorageError(f"There is no file {name}.")
    else:
        with _stored(folder, name) as stored:
            yield stored


def _redacted(folder: DataFolder, recording: Stored) -> Redacted:
    if recording.address:
        raise UsageError(
            f"Only a session can be written to a file, and {recording.address} is none."
        )
    identity, settings = recording.identity, config.load(folder.config)
    launcher = Launcher(lambda: config.agents(settings), os.environ)
    secrets = [*secrets_in(os.environ), *launcher.likely_secrets(identity)]
    secrets += secrets_in(identity.settings.command_env or {})
    with suppress(FileNotFoundError):
        secrets.append(folder.token.read_text().strip())
    return Redacted(recording, Redactor(secrets))


def _refuse_data_folder(folder: DataFolder, path: Path) -> None:
    if path.resolve().is_relative_to(folder.path):
        raise UsageError(f"{path} is in the data folder. Write it somewhere else.")


def export(target: Target, name: str, path: Path) -> None:
    folder = data_folder(target.data)
    _refuse_data_folder(folder, path)
    with _stored(folder, name) as stored:
        written = bundle.write(_redacted(folder, stored), path)
    size = path.stat().st_size
    result = {
        "path": str(path),
        "bytes": size,
        "commits": written.commits,
        "frames": written.frames,
    }
    text = f"Wrote {written.commits:,} commits and {written.frames:,} frames to {path}."
    report(target, result, f"{text} Secrets are redacted; prompts, code and output are not.")


def _why_landed(target: Target, folder: DataFolder, commit: str) -> None:
    with Offline(folder) as offline:
        sessions = (*offline.sessions(), *offline.sessions(archived=True))
    session_id, whole = landings.session_of(commit, sessions)
    with _stored(folder, session_id) as recording:
        tell(f"{whole[:10]} is the work of the session {session_id}.")
        entries = landings.why(recording, whole)
        replay_output.entries(target, recording, "causes", entries, whole=True)


def _all_sessions(target: Target, folder: DataFolder, request: ReplayRequest, since: str) -> None:
    kinds, now_ms = selection.parse_kinds(request.kinds), wall_clock_ms()
    if request.turn or request.html or request.frames or "frame" in kinds:
        raise UsageError("--turn, --html and frames are for one session. Name it.")
    first_ms = times.past(since, now_ms)
    last_day = times.Span(now_ms - times.DAY_MS, now_ms)
    until = None if request.until is None else times.parse(request.until, now_ms, last_day)
    chosen = Selection(times.Span(first_ms, first_ms), until, None, kinds, request.everything)
    with Offline(folder) as offline:
        found = [
            Stored(
                offline.store, each.session_id, FrameFiles(folder.frames / each.session_id.lower())
            )
            for archived in (False, True)
            for reviewers in {False, request.reviewers}
            for each in offline.sessions(archived=archived, reviewers=reviewers)
            if offline.store
        ]
        recent = [each for each in found if each.commit(each.length).at >= first_ms]
        replay_output.of_all_sessions(
            target, first_ms, timeline.merged(recent, chosen), whole=chosen.everything
        )


def replay(target: Target, name: str | None, request: ReplayRequest) -> int:
    request.check()
    folder = data_folder(target.data)
    if name is None:
        if request.why is not None:
            _why_landed(target, folder, request.why)
        elif request.since is not None:
            _all_sessions(target, folder, request, request.since)
        else:
            raise UsageError(
                "Name a SESSION or a BUNDLE, or give --since TIME, or --why with a landed commit."
            )
        return 0
    with _opened(folder, name) as recording, tempfile.TemporaryFile() as shelf:
        if request.verify:
            verdict = verify(recording.commits(), recording.kind, strict=request.strict)
            report(target, verdict, replay_output.verdict_in_words(verdict))
            return 0 if verdict.ok else 1
        if request.why is not None:
            if (seq := selection.parse_seq(request.why, recording)) is None:
                advice = "For a landed commit, name no session."
                raise UsageError(
                    f"--why takes a SEQ from the timeline, such as 42 or 42.2. {advice}"
                )
            replay_output.entries(
                target, recording, "causes", timeline.why(recording, seq), whole=True
            )
            return 0
        chosen = _selection(recording, request)
        with_frames = request.frames or "frame" in chosen.kinds
        if request.state and recording.address:
            state = recording.kind.fold_all(recording.kind.state(), chosen.commits(recording))
            show_json(state)
        elif request.state:
            playback = Playback(shelf)
            for step in steps(chosen.commits(recording)):
                playback.play(step)
            replay_output.state(target, recording, playback)
        elif request.html:
            _refuse_data_folder(folder, request.html)
            if isinstance(recording, Stored):
                recording = _redacted(folder, recording)
            page = html.page(recording, chosen, Playback(shelf), frames=with_frames)
            with bundle.replacing(request.html) as file:
                file.write(page.encode())
            report(target, {"path": str(request.html)}, f"Wrote {request.html}.")
        else:
            told = timeline.Timeline(recording, chosen)
            entries = told.with_frames(told.entries()) if with_frames else told.entries()
            if request.reviewers or request.threads:
                if not isinstance(recording, Stored):
                    raise UsageError("A bundle holds one session. Export each other by its own id.")
                entries = told.with_others(
                    entries, recording.related(reviewers=request.reviewers, threads=request.threads)
                )
            replay_output.entries(target, recording, "timeline", entries, whole=chosen.everything)
    sys.stdout.flush()
    return 0


def _selection(recording: Recording, request: ReplayRequest) -> Selection:
    moments = []
    for option, typed in (("Since", request.since), ("Until", request.until)):
        moment = (
            None if typed is None else selection.parse_moment(typed, recording, wall_clock_ms())
        )
        if isinstance(moment, times.Span):
            tell(
                f"{option} {times.shown(moment.first_ms if option == 'Since' else moment.last_ms)}"
            )
        moments.append(moment)
    turn = None if request.turn is None else selection.find_turn(recording, request.turn)
    kinds = selection.parse_kinds(request.kinds)
    return Selection(moments[0], moments[1], turn, kinds, request.everything)
