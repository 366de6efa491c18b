"""What an editor's prompt asks for, and what the session's rest means for it."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from html import escape
from typing import NamedTuple
from urllib.parse import unquote

from acp import schema

from moorage.actors.codecs.attachments import MAX_IMAGE_BYTES
from moorage.ops.client import MoorageError, Settled, TextBlock
from moorage.ops.errors import UsageError
from moorage.ops.protocol import MAX_BLOCKS_BYTES

# The host's limits, checked here so that nothing is uploaded for a prompt that cannot be sent.
MAX_BLOCKS = 64

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
Part = TextBlock | bytes  # the bytes are an image, still to be uploaded


class Command(NamedTuple):
    name: str
    argument: str


def read(blocks: Sequence[Block]) -> Command | list[Part]:
    if len(blocks) > MAX_BLOCKS:
        raise UsageError(f"A prompt may have at most {MAX_BLOCKS} blocks.")
    parts = [_part(block) for block in blocks]
    parts = [part for part in parts if isinstance(part, bytes) or part.text.strip()]
    texts = [part.text for part in parts if isinstance(part, TextBlock)]
    if not parts:
        raise UsageError("The prompt is empty.")
    if sum(len(text.encode(errors="replace")) for text in texts) > MAX_BLOCKS_BYTES:
        raise UsageError("The prompt's text is over 256 KiB. Name a large file, not its content.")
    name, *rest = " ".join(texts).split(maxsplit=1) or [""]
    if name not in ("/compact", "/goal"):
        return parts
    if len(texts) < len(parts):
        raise UsageError(f"{name} takes no image.")
    if name == "/compact" and rest:
        raise UsageError("/compact takes no text.")
    return Command(name[1:], "".join(rest).strip())


def _part(block: Block) -> Part:
    match block:
        case schema.TextContentBlock():
            return TextBlock(block.text)
        case schema.ImageContentBlock():
            return _image(block.data)
        case schema.ResourceContentBlock():
            return TextBlock(_place(block.uri))
        case schema.AudioContentBlock():
            raise UsageError("A prompt cannot hold audio.")
    resource = block.resource
    if isinstance(resource, schema.TextResourceContents):
        source = escape(_place(resource.uri))
        return TextBlock(f'<attached source="{source}">\n{resource.text}\n</attached>')
    if (resource.mime_type or "").startswith("image/"):
        return _image(resource.blob)
    raise UsageError(f"{resource.uri} is neither text nor an image. Send a link to it instead.")


def _place(uri: str) -> str:
    """An agent's tools take paths."""
    return unquote(uri.removeprefix("file://")) if uri.startswith("file:///") else uri


def _image(encoded: str) -> bytes:
    try:
        data = base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError as error:
        raise UsageError("An image's data is not base64.") from error
    if len(data) > MAX_IMAGE_BYTES:
        raise UsageError("An image may have at most 5 MiB.")
    return data


def stop_reason(settled: Settled) -> schema.StopReason:
    """The protocol has no stop reason for a failure, so that is raised."""
    if lost := settled.undelivered:
        raise MoorageError(f"The message was not delivered: {lost.reason or lost.dispatch_state}")
    turn = settled.turn
    if turn and turn.error:
        raise MoorageError(f"The turn failed: {turn.error.message}")
    if turn is None or turn.state == "completed":
        return "end_turn"
    if turn.outcome == "cancellation":
        return "cancelled"
    raise MoorageError("The turn failed." if turn.outcome else "The turn was lost with its agent.")
