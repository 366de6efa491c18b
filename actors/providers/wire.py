"""What every codec needs in one step: collecting observations and frames, and surviving junk."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from moorage.actors.providers.codec import CodecInput, Oversized, Step, Surroundings
from moorage.events import observations as seen
from moorage.events.bounds import as_json, bounded, clip, one_line
from moorage.events.effects import AgentEffect
from moorage.events.lenient import decode_leniently
from moorage.events.redaction import Redactor
from moorage.events.shapes import ProviderFrame, Status

Json = dict[str, Any]
T = TypeVar("T")
L = TypeVar("L", bound="LinkState")

MAX_REASON_CHARS = 2000
# What reading a frame of an unexpected shape can raise.
MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, RecursionError)

_Integer = Annotated[int, msgspec.Meta(gt=-(2**48), lt=2**48)]
_OBSERVATIONS = msgspec.json.Decoder(list[seen.Observation])


class LinkState(msgspec.Struct, omit_defaults=True):
    pass


class Wire(Generic[L]):
    """Works on a private copy of the link, which is what keeps a step pure."""

    provider: str

    def __init__(self, link: L, around: Surroundings) -> None:
        self.link = link
        self.around = around
        self.redactor = around.redactor
        self.observations: list[seen.Observation] = []
        self.frames: list[bytes] = []

    def observe(self, observation: seen.Observation) -> None:
        last = self.observations[-1] if self.observations else None
        if (
            isinstance(observation, seen.TextGrew | seen.OutputGrew)
            and isinstance(last, seen.TextGrew | seen.OutputGrew)
            and last.item_id == observation.item_id
        ):
            self.observations[-1] = replace(last, text=last.text + observation.text)
        else:
            self.observations.append(observation)

    def write(self, frame: Json) -> None:
        self.frames.append(msgspec.json.encode(frame))

    def reason(self, text: object) -> str:
        return reason(self.redactor, text)

    def unmodelled(self, kind: str, payload: object) -> Status:
        return unmodelled(self.redactor, self.provider, kind, payload)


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
            else:
                self.on_effect(wire, given)
        step = Step(msgspec.json.encode(wire.link), wire.observations, wire.frames)
        self.wire(step.link, around)
        _OBSERVATIONS.decode(msgspec.json.encode(step.observations))
        return step

    def _on_line(self, wire: W, line: bytes) -> None:
        frame = None
        try:
            frame = required(decode_leniently(line), dict)
            self.on_frame(wire, frame)
        except MALFORMED:
            self._on_malformed(wire, line, frame)

    def _on_malformed(self, wire: W, line: bytes, frame: Json | None) -> None:
        head = line if frame is None else _head_of(frame)
        self.on_unreadable(wire, head, "unreadable frame", line.decode(errors="replace"))


def _head_of(frame: Json) -> bytes:
    names = ("method", "id", "request_id")
    own = {name: frame[name] for name in names if isinstance(frame.get(name), str | int)}
    return msgspec.json.encode(own)


def reason(redactor: Redactor, text: object) -> str:
    return clip(one_line(redactor.text(str(text))), MAX_REASON_CHARS)


def unmodelled(redactor: Redactor, provider: str, kind: str, payload: object) -> Status:
    text = redactor.text(payload) if isinstance(payload, str) else as_json(redactor.value(payload))
    kind = clip(redactor.text(kind), 100)
    frame = ProviderFrame(provider, kind, bounded(text))
    return Status(f"The agent sent: {kind}", "provider-frame", provider_frame=frame)


def joined_id(*parts: str) -> str:
    return ":".join(quote(part, safe="") for part in parts)


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()


def opaque_id(*parts: object) -> str:
    return f"host:item-{digest(*parts)[:20]}"


def required(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}")
    return value


def optional(value: object, kind: type[T]) -> T | None:
    return value if isinstance(value, kind) else None


def integer(value: object) -> int | None:
    """Also as a tool that rewrote a transcript may have left it: 3.0, or "3"."""
    try:
        return int(msgspec.convert(value, _Integer, strict=False))
    except msgspec.ValidationError:
        return None


def count(value: object) -> int:
    """A figure from an agent, or 0 where it gave nothing that could be one."""
    return 0 if value is None else max(0, integer(value) or 0)


def keep_newest(mapping: dict[Any, Any], most: int) -> None:
    while len(mapping) > most:
        del mapping[next(iter(mapping))]
