"""Items that a client records in a journal, and that are never run."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

from moorage.events.model.base import Name, Nothing, Shape
from moorage.ops.protocol.base import MutationParams, MutationResult, Reference, session_method

MAX_RECORDED_BYTES = 1024 * 1024


class InputText(Shape, frozen=True):
    type: Literal["input_text"]
    text: str


class _Recorded(msgspec.Struct, frozen=True, tag_field="type"):
    """These have the names of OpenAI's Responses API."""


class RecordedMessage(_Recorded, frozen=True, tag="message"):
    role: Literal["user"]
    content: Annotated[tuple[InputText, ...], msgspec.Meta(min_length=1, max_length=64)]


class RecordedCall(_Recorded, frozen=True, tag="function_call"):
    name: Name
    call_id: Reference
    arguments: str


class RecordedOutput(_Recorded, frozen=True, tag="function_call_output"):
    call_id: Reference
    output: str


RecordedItem = RecordedMessage | RecordedCall | RecordedOutput
RecordedItems = Annotated[tuple[RecordedItem, ...], msgspec.Meta(min_length=1, max_length=64)]


def check_size(items: tuple[RecordedItem, ...]) -> None:
    if len(msgspec.json.encode(items)) > MAX_RECORDED_BYTES:
        raise ValueError("recorded items may be at most 1 MiB as JSON")


class InjectParams(MutationParams, frozen=True):
    items: RecordedItems

    def __post_init__(self) -> None:
        check_size(self.items)


INJECT = session_method("injectItems", InjectParams, MutationResult[Nothing])
