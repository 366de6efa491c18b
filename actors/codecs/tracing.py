"""From raw frames to the redacted ones that are kept for `replay --frames`."""

from __future__ import annotations

from collections.abc import Iterable

from moorage.actors.codecs.codec import Codec
from moorage.actors.codecs.link import Frame
from moorage.events.text.cutting import as_json, clip
from moorage.events.text.lenient import decode_leniently
from moorage.events.text.redaction import Redactor
from moorage.storage.frames import FrameFiles, KeptFrame

MAX_KEPT_CHARS = 64 * 1024
MAX_READ_BYTES = 4 * 1024 * 1024


class Tracer:
    """A secret can be split over deltas, so those are only counted. The log has their text.

    A run of them is written when it ends.
    """

    def __init__(self, codec: Codec, fence: int, files: FrameFiles) -> None:
        self._codec = codec
        self._fence = fence
        self._files = files
        self._run: tuple[str, int, int, int] | None = None  # name, since when, up to where, count

    def from_agent(self, redactor: Redactor, lines: bytes, offset: int, at: int) -> None:
        """`lines` start at `offset` in the spool."""
        kept: list[KeptFrame] = []
        name_of = self._codec.delta_name
        for line in lines.split(b"\n")[:-1]:
            offset += len(line) + 1
            name = name_of(line[1:]) if line[:1] == b"o" else None
            if (run := self._run) and run[0] == name:
                self._run = (run[0], run[1], offset, run[3] + 1)
                continue
            kept += self._end_run()
            if name:
                self._run = (name, at, offset, 1)
            elif line[:1] == b"o":
                frame = _redacted(redactor, line[1:])
                kept.append(KeptFrame(at, self._fence, "from_agent", offset, frame))
        self._files.add(kept)

    def to_agent(self, redactor: Redactor, frames: Iterable[Frame], at: int) -> None:
        told = ((each.write_id, _redacted(redactor, bytes(each.data))) for each in frames)
        kept = (KeptFrame(at, self._fence, "to_agent", *each) for each in told)
        self._files.add([*self._end_run(), *kept])

    def flush(self) -> None:
        self._files.add(self._end_run())

    def _end_run(self) -> list[KeptFrame]:
        if self._run is None:
            return []
        (name, at, offset, count), self._run = self._run, None
        return [KeptFrame(at, self._fence, "from_agent", offset, {"method": name}, count)]


def _redacted(redactor: Redactor, line: bytes) -> object:
    if len(line) > MAX_READ_BYTES:
        return f"[a frame of {len(line)} bytes]"
    try:
        frame = redactor.value(decode_leniently(line), hide=redactor.text)
    except (ValueError, RecursionError):
        return clip(redactor.text(line.decode(errors="replace")), MAX_KEPT_CHARS)
    return frame if len(line) <= MAX_KEPT_CHARS else clip(as_json(frame), MAX_KEPT_CHARS)
