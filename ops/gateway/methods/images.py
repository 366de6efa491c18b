"""Images that a client sends, which are too large for a message."""

from __future__ import annotations

import hashlib
import threading
from pathlib import Path

from moorage.actors.codecs import attachments
from moorage.events.model.items import ImageBlock
from moorage.ops import protocol
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.offloading import in_thread
from moorage.ops.gateway.reads import need_session
from moorage.ops.protocol import Image
from moorage.storage.folder import write_private
from moorage.storage.store import sync_path

MAX_BYTES_PER_SESSION = 256 * 2**20

_storing = threading.Lock()


async def upload(call: Call, params: protocol.UploadParams) -> ImageBlock:
    need_session(call, params.session_id)
    folder = call.runtime.folder.images / params.session_id.lower()
    return await in_thread(_store, folder, params.data)


async def download(call: Call, params: protocol.ImageParams) -> Image:
    root = call.runtime.folder.images
    return await in_thread(_read, root, _moved_to(root, params.path))


def _store(folder: Path, data: bytes) -> ImageBlock:
    """Named by its content, so that a repeat stores nothing more."""
    if len(data) > attachments.MAX_IMAGE_BYTES:
        raise ValueError("An image may have at most 5 MiB.")
    if (media_type := attachments.media_type_of(data)) is None:
        raise ValueError("That is not a PNG, JPEG, GIF or WebP image.")
    path = folder / f"{hashlib.sha256(data).hexdigest()[:32]}.{media_type.partition('/')[2]}"
    with _storing:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            if sum(each.stat().st_size for each in folder.iterdir()) > MAX_BYTES_PER_SESSION:
                raise ValueError("This session has 256 MiB of images already.")
            write_private(path, data)
            for each in (folder, folder.parent):
                sync_path(each)
    return ImageBlock(str(path))


def _read(root: Path, path: str) -> Image:
    """No other file can be read this way."""
    own = Path(path).resolve()
    data = attachments.read_image_file(str(own)) if own.parent.parent == root else b""
    if (media_type := attachments.media_type_of(data)) is None:
        raise ValueError("That is not an image that was uploaded to this host.")
    return Image(media_type, data)


def _moved_to(root: Path, image: str) -> str:
    """A journal that was restored from another data folder names its images by their old place."""
    parts = Path(image).parts
    return str(root.joinpath(*parts[-2:])) if parts[-3:-2] == (root.name,) else image


HANDLERS = (
    Handler(protocol.UPLOAD_IMAGE, "run", upload),
    Handler(protocol.READ_IMAGE, "read", download),
)
