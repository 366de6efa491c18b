"""From raw frames to the redacted ones that are kept for `replay --frames`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from moorage.actors.providers.codec import Codec
from moorage.actors.providers.link import Frame
from moorage.events.bounds import as_json, clip
from moorage.events.lenient import decode_leniently
from moorage.events.redaction import Redactor
from moorage.storage.frames import KeptFrame

MAX_KEPT_CHARS = 64 * 1024
MAX_READ_BYTES = 4 * 1024 * 1024


def from_agent(
    codec: Codec, redactor: Redactor, lines: bytes, offset: int, fence: int, at: int
) -> Iterator[KeptFrame]:
    """`lines` start at `offset` in the spool.

    A secret can be split over deltas, so those are only counted. The log has their text.
    """
    run: KeptFrame | None = None
    for record in lines.split(b"\n")[:-1]:
        offset += len(record) + 1
        if record[:1] != b"o":
            continue
        name = codec.delta_name(record[1:])
        if run and run.frame != {"method": name}:
            yield run
            run = None
        if name:
            count = run.count + 1 if run else 1
            run = KeptFrame(at, fence, "from_agent", offset, {"method": name}, count)
        else:
            yield KeptFrame(at, fence, "from_agent", offset, _redacted(redactor, record[1:]))
    if run:
        yield run


def to_agent(
    redactor: Redactor, frames: Iterable[Frame], fence: int, at: int
) -> Iterator[KeptFrame]:
    for frame in frames:
        yield KeptFrame(
            at, fence, "to_agent", frame.write_id, _redacted(redactor, bytes(frame.data))
        )


def _redacted(redactor: Redactor, line: bytes) -> object:
    if len(line) > MAX_READ_BYTES:
        return f"[a frame of {len(line)} bytes]"
    try:
        frame = redactor.value(decode_leniently(line), hide=redactor.text)
    except (ValueError, RecursionError):
        return clip(redactor.text(line.decode(errors="replace")), MAX_KEPT_CHARS)
    return frame if len(line) <= MAX_KEPT_CHARS else clip(as_json(frame), MAX_KEPT_CHARS)
