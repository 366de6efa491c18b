"""The pure half of a provider: from effects and spooled lines to a checkpoint and observations.

A checkpoint commits together with the events that its observations cause, and only then are its
frames written. After a crash, the stored checkpoint says where to read on and what to write again.
"""

from __future__ import annotations

import re
import signal
from collections.abc import Iterator, Sequence
from typing import get_args

import msgspec
from msgspec.structs import replace

from moorage.actors.codecs import blocked
from moorage.actors.codecs.codec import Codec, CodecInput, Oversized
from moorage.actors.codecs.surroundings import Surroundings
from moorage.events.model.effects import AgentEffect
from moorage.events.model.observations import (
    Echoed,
    Gone,
    ItemBegan,
    Observation,
    OutputGrew,
    Saved,
    TextGrew,
    ToolSeen,
)
from moorage.events.text.cutting import one_line

STDERR_SHOWN_CHARS = 600
STREAMED = (TextGrew, OutputGrew)  # the observations that only add to a text
_OF_AN_ECHO = (ItemBegan, Echoed, Saved)

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Frame(msgspec.Struct, frozen=True):
    write_id: int
    data: msgspec.Raw


class Checkpoint(msgspec.Struct, frozen=True, omit_defaults=True):
    offset: int = 0
    link: msgspec.Raw = msgspec.Raw(b"null")
    begun: tuple[str, ...] = ()
    unsent: tuple[Frame, ...] = ()
    frames_made: int = 0
    ending: Gone | None = None
    held: tuple[Saved, ...] = ()


class Progress(msgspec.Struct, frozen=True):
    checkpoint: Checkpoint
    observations: tuple[Observation, ...] = ()
    frames: tuple[Frame, ...] = ()


class _Exit(msgspec.Struct):
    status: int
    stderr: str


_CHECKPOINT = msgspec.json.Decoder(Checkpoint)


def restore(live: bytes | None) -> Checkpoint:
    return _CHECKPOINT.decode(live) if live else Checkpoint()


def begin(
    codec: Codec, around: Surroundings, checkpoint: Checkpoint, owed: Sequence[AgentEffect]
) -> Progress:
    """Starts those of the owed effects that are not under way yet."""
    fresh = [effect for effect in owed if effect.id not in checkpoint.begun]
    fresh.sort(key=lambda effect: get_args(AgentEffect).index(type(effect)))
    return _step(codec, around, replace(checkpoint, begun=tuple(e.id for e in owed)), fresh)


def take_in(codec: Codec, around: Surroundings, checkpoint: Checkpoint, lines: bytes) -> Progress:
    inputs: list[CodecInput] = []
    receipts, ending = set(), checkpoint.ending
    for line in lines.split(b"\n")[:-1]:
        mark, rest = line[:1], line[1:]
        if mark == b"o":
            inputs.append(rest)
        elif mark == b"r":
            receipts.add(int(rest))
        elif mark == b"d":
            size, _, head = rest.partition(b" ")
            inputs.append(Oversized(int(size), head))
        elif mark == b"x":
            ending = Gone(_describe(msgspec.json.decode(rest, type=_Exit), around))
    unsent = tuple(frame for frame in checkpoint.unsent if frame.write_id not in receipts)
    moved = replace(checkpoint, offset=checkpoint.offset + len(lines), unsent=unsent, ending=ending)
    return _hold_saved(_step(codec, around, moved, inputs))


def _hold_saved(progress: Progress) -> Progress:
    """`Saved` goes with the next news, or with the agent's end, so that it costs no commit."""
    checkpoint, own = progress.checkpoint, progress.observations
    if checkpoint.ending or not all(isinstance(each, _OF_AN_ECHO) for each in own):
        if not checkpoint.held:
            return progress
        return Progress(replace(checkpoint, held=()), (*checkpoint.held, *own), progress.frames)
    saved = (each for each in own if isinstance(each, Saved))
    held = tuple(dict.fromkeys((*checkpoint.held, *saved)))
    rest = tuple(each for each in own if not isinstance(each, Saved))
    return Progress(replace(checkpoint, held=held), rest, progress.frames)


def _step(
    codec: Codec, around: Surroundings, checkpoint: Checkpoint, inputs: Sequence[CodecInput]
) -> Progress:
    if not inputs:
        return Progress(checkpoint)
    link = bytes(checkpoint.link)
    step = codec.step(None if link == b"null" else link, inputs, around)
    numbered = enumerate(step.frames, checkpoint.frames_made + 1)
    frames = tuple(Frame(write_id, msgspec.Raw(data)) for write_id, data in numbered)
    checkpoint = replace(
        checkpoint,
        link=msgspec.Raw(step.link),
        unsent=checkpoint.unsent + frames,
        frames_made=checkpoint.frames_made + len(frames),
    )
    return Progress(checkpoint, tuple(_with_blocks(step.observations, around)), frames)


def _with_blocks(observations: list[Observation], around: Surroundings) -> Iterator[Observation]:
    for each in observations:
        yield each
        if around.confined_to and isinstance(each, ToolSeen):
            yield from blocked.in_call(each, *around.confined_to)


def _describe(ended: _Exit, around: Surroundings) -> str:
    if ended.status >= 0:
        how = f"The agent exited with status {ended.status}."
    else:
        how = f"The agent was killed by signal {-ended.status} ({signal.strsignal(-ended.status)})."
    said = one_line(around.redactor.text(_COLOUR.sub("", ended.stderr)))
    return f"{how} Its last output: {said[-STDERR_SHOWN_CHARS:]}" if said else how
