"""From a landed commit back to its session, and to what set that to work."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress

from moorage.events.decider.delivery.types import MessageQueued
from moorage.events.decider.goals.types import GoalChanged
from moorage.events.decider.landing.types import LandingEnded
from moorage.events.decider.lifecycle.types import SessionCreated
from moorage.events.decider.queue.types import TaskAdded
from moorage.events.model.landing import SESSION_TRAILER
from moorage.events.model.session import Session
from moorage.ops.errors import MoorageError
from moorage.ops.replay import timeline
from moorage.ops.replay.log_source import Recording
from moorage.ops.replay.selection import Seq

GIT_TIMEOUT_S = 10


def session_of(commit: str, sessions: Iterable[Session]) -> tuple[str, str]:
    """With the commit's whole id. In its repository, any name of the commit will do."""
    whole, trailer = _in_git(commit) or (commit.lower(), "")
    is_id = re.fullmatch(r"[0-9a-f]{7,64}", whole)
    for each in sessions if is_id else ():
        if each.landing and (landed := each.landing.commit) and landed.startswith(whole):
            return each.session_id, landed
    if trailer:
        return trailer, whole
    advice = "Name one that Moorage landed, in its repository, or give a SESSION and a SEQ."
    raise MoorageError(f"No session has landed the commit {commit!r}. {advice}")


def _in_git(commit: str) -> tuple[str, str] | None:
    shape = f"--format=%H %(trailers:key={SESSION_TRAILER},valueonly)"
    command = ("git", "log", "-1", "--no-show-signature", shape, "--end-of-options", commit, "--")
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        said = subprocess.run(command, capture_output=True, timeout=GIT_TIMEOUT_S, check=True)
        whole, *trailers = said.stdout.decode(errors="replace").split()
        return whole, trailers[-1] if trailers else ""
    return None


def why(recording: Recording, commit: str) -> list[timeline.Entry]:
    """How the session was asked for, and then the causes of that landing, or else of its last."""
    firsts: dict[type, Seq] = {}
    landings: dict[str | None, Seq] = {}
    for each in recording.commits():
        for number, event in enumerate(each.events, 1):
            if isinstance(event, SessionCreated | TaskAdded | MessageQueued | GoalChanged):
                firsts.setdefault(type(event), Seq(each.position, number))
            elif isinstance(event, LandingEnded) and event.landing.state in ("landed", "open"):
                landings[None] = Seq(each.position, number)
                landings.setdefault(event.landing.commit, landings[None])
    found = [*firsts.values(), *filter(None, [landings.get(commit) or landings.get(None)])]
    told = (entry for seq in found for entry in timeline.why(recording, seq))
    entries = {(entry.seq or 0, entry.number or 0): entry for entry in told}
    return [entries[place] for place in sorted(entries)]
