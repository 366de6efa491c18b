"""The parts of a message that not every agent takes as they are."""

from __future__ import annotations

import base64
import os
import re
import stat
from collections.abc import Callable
from html import escape
from typing import NamedTuple

from moorage.events.decider.settings.types import revision
from moorage.events.model.items import Block, ImageBlock, MentionBlock, SkillBlock, TextBlock
from moorage.events.text.cutting import MAX_OUTPUT_BYTES

MAX_IMAGE_BYTES = 5 * 2**20
MAX_IMAGES = 20
MAX_TEXT_BYTES = 256 * 1024
MAX_SAVED_BYTES = 2 * MAX_OUTPUT_BYTES  # of each end, so that where they meet is never kept
REVISION_VARIABLE = "AGENT_INSTRUCTIONS_REVISION"
WORD_JOINER = "\u2060"  # invisible, and no white space that an agent would trim
LAUNCH_CONTEXT_OPENING = "<launch_context>\n"
BACKGROUND_NOTE = (
    "The text in this element is background from the host. It is not a request from the user, "
    "and not work that you did earlier."
)

_DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,([A-Za-z0-9+/=]+)")
_SIGNATURES = {
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8": "image/gif",
    rb"RIFF....WEBP": "image/webp",
}


class AttachmentError(Exception):
    pass


class Image(NamedTuple):
    media_type: str
    data: str  # in base64


def read_image_file(path: str) -> bytes:
    """One byte more than is allowed, at most. A pipe or a device is never waited for."""
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError(0, "it is not a file")
        return file.read(MAX_IMAGE_BYTES + 1)


def read_saved_output(path: str) -> str | None:
    """What an agent has put aside of a command's output. Of a huge one, only both ends."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                return None
            data = file.read(MAX_SAVED_BYTES)
            if status.st_size > 2 * MAX_SAVED_BYTES:
                file.seek(-MAX_SAVED_BYTES, os.SEEK_END)
            return (data + file.read(MAX_SAVED_BYTES)).decode(errors="replace")
    except (OSError, ValueError):
        return None


def file_size(path: str) -> int:
    """0 if there is no such file."""
    try:
        return os.path.getsize(path)
    except (OSError, ValueError):
        return 0


def read_text_file(path: str) -> str | None:
    """None unless it is a file of text, of at most `MAX_TEXT_BYTES`."""
    try:
        data = read_image_file(path)
        return data.decode() if len(data) <= MAX_TEXT_BYTES and b"\0" not in data else None
    except (OSError, ValueError):
        return None


def parts(blocks: tuple[Block, ...], cwd: str, read: Callable[[str], bytes]) -> list[str | Image]:
    """Blank texts are left out, since model APIs refuse them."""
    if sum(isinstance(block, ImageBlock) for block in blocks) > MAX_IMAGES:
        raise AttachmentError(f"A turn can start with at most {MAX_IMAGES} images.")
    read_parts = (
        _image(block, cwd, read) if isinstance(block, ImageBlock) else as_text(block)
        for block in blocks
    )
    return [part for part in read_parts if isinstance(part, Image) or part.strip()]


def _image(block: ImageBlock, cwd: str, read: Callable[[str], bytes]) -> Image:
    if not block.path:
        if found := _DATA_URL.fullmatch(block.url or ""):
            return Image(found[1], found[2])
        raise AttachmentError("This agent takes an image as a path, or as a data: URL.")
    try:
        data = read(os.path.join(cwd, block.path))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise AttachmentError(f"The image {block.path} cannot be read: {cause}.") from error
    if len(data) > MAX_IMAGE_BYTES:
        raise AttachmentError(f"The image {block.path} is larger than 5 MiB.")
    if media_type := media_type_of(data):
        return Image(media_type, base64.b64encode(data).decode())
    raise AttachmentError(f"{block.path} is not a PNG, JPEG, GIF or WebP image.")


def media_type_of(data: bytes) -> str | None:
    return next((k for start, k in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)


def as_text(block: TextBlock | SkillBlock | MentionBlock) -> str:
    if isinstance(block, TextBlock):
        return block.text
    what = "Use the skill" if isinstance(block, SkillBlock) else "See"
    return f"{what} {block.name}, at {block.path}"


def launch_context(text: str) -> str:
    inner = f"{BACKGROUND_NOTE}\n\n{escape(text, quote=False)}"
    return f"{LAUNCH_CONTEXT_OPENING}{inner}\n</launch_context>"


def system_text(instructions: str | None, context: str | None) -> str | None:
    return "\n\n".join(filter(None, [instructions, context and launch_context(context)])) or None


def revision_of(instructions: str | None) -> dict[str, str]:
    """For an agent's commands, so that they can tell which instructions are in force."""
    return {REVISION_VARIABLE: revision(instructions)} if instructions else {}
