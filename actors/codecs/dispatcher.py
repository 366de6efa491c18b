"""Routing a step's effects and frames, and surviving junk."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import msgspec

from moorage.actors.codecs import host_tools
from moorage.actors.codecs.codec import CodecInput, Oversized, Step
from moorage.actors.codecs.surroundings import Surroundings
from moorage.actors.codecs.wire import MALFORMED, Json, L, Wire, required
from moorage.events.model import observations as seen
from moorage.events.model.effects import AgentEffect, Reply
from moorage.events.text.lenient import decode_leniently

_OBSERVATIONS = msgspec.json.Decoder(list[seen.Observation])

W = TypeVar("W", bound=Wire[Any])


class Dispatcher(ABC, Generic[W]):
    """Routes one kind of agent's effects and frames."""

    def __init__(self, wire_type: Callable[[L, Surroundings], W], link_type: type[L]) -> None:
        self._wire_type: Callable[[Any, Surroundings], W] = wire_type
        self._links = msgspec.json.Decoder(link_type)

    def wire(self, link: bytes | None, around: Surroundings) -> W:
        return self._wire_type(self._links.decode(link or b"{}"), around)

    @abstractmethod
    def on_effect(self, wire: W, effect: AgentEffect) -> None: ...

    @abstractmethod
    def on_frame(self, wire: W, frame: Json) -> None: ...

    def on_bridged(self, wire: W, frame: Json) -> None:
        host_tools.on_bridged(wire, frame)

    @abstractmethod
    def on_unreadable(self, wire: W, head: bytes, kind: str, shown: str) -> None:
        """Records a frame that starts with `head`, and leaves neither side waiting for it."""

    def step(self, link: bytes | None, inputs: Sequence[CodecInput], around: Surroundings) -> Step:
        """A value of the wrong type, once in the link or the log, would fail every later step."""
        try:
            return self._checked_step(link, inputs, around)
        except msgspec.ValidationError:
            pass
        done = Step(link or b"{}", [], [])
        for given in inputs:
            try:
                step = self._checked_step(done.link, [given], around)
            except msgspec.ValidationError:
                if not isinstance(given, bytes):
                    raise
                wire = self.wire(done.link, around)
                self._on_malformed(wire, given, required(decode_leniently(given), dict))
                step = Step(msgspec.json.encode(wire.link), wire.observations, wire.frames)
            done = Step(step.link, done.observations + step.observations, done.frames + step.frames)
        return done

    def _checked_step(
        self, link: bytes | None, inputs: Sequence[CodecInput], around: Surroundings
    ) -> Step:
        wire = self.wire(link, around)
        for given in inputs:
            if isinstance(given, bytes):
                self._on_line(wire, given)
            elif isinstance(given, Oversized):
                marker = f"A frame of {given.size} bytes was dropped."
                self.on_unreadable(wire, given.head, "oversized frame", marker)
            elif not (isinstance(given, Reply) and host_tools.reply_if_bridged(wire, given)):
                self.on_effect(wire, given)
        step = Step(msgspec.json.encode(wire.link), wire.observations, wire.frames)
        self.wire(step.link, around)
        _OBSERVATIONS.decode(msgspec.json.encode(step.observations))
        return step

    def _on_line(self, wire: W, line: bytes) -> None:
        frame = None
        try:
            frame = required(decode_leniently(line), dict)
            (self.on_bridged if "bridge" in frame else self.on_frame)(wire, frame)
        except MALFORMED:
            self._on_malformed(wire, line, frame)

    def _on_malformed(self, wire: W, line: bytes, frame: Json | None) -> None:
        head = line if frame is None else _head_of(frame)
        self.on_unreadable(wire, head, "unreadable frame", line.decode(errors="replace"))


def _head_of(frame: Json) -> bytes:
    names = ("method", "id", "request_id")
    own = {name: frame[name] for name in names if isinstance(frame.get(name), str | int)}
    return msgspec.json.encode(own)
