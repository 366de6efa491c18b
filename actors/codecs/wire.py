"""What every codec needs in one step: collecting observations and frames, and reading values."""

from __future__ import annotations

import hashlib
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from moorage.actors.codecs.surroundings import Surroundings
from moorage.events.model import observations as seen
from moorage.events.model.items import ProviderFrame, Status
from moorage.events.text import api_errors
from moorage.events.text.cutting import as_json, bounded, clip, one_line
from moorage.events.text.redaction import Redactor

Json = dict[str, Any]
T = TypeVar("T")
L = TypeVar("L", bound="AgentLink")

MAX_REASON_CHARS = 2000
# What reading a frame of an unexpected shape can raise.
MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, RecursionError)

_Integer = Annotated[int, msgspec.Meta(gt=-(2**48), lt=2**48)]


class LinkState(msgspec.Struct, omit_defaults=True):
    pass


class AgentLink(LinkState):
    """What the link to every agent has."""

    serving: seen.Serving | None = None
    on_subscription: bool = False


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


def reason(redactor: Redactor, text: object) -> str:
    return clip(one_line(redactor.text(api_errors.in_words(str(text)))), MAX_REASON_CHARS)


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
