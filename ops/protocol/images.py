"""Images that are too large for a message."""

from __future__ import annotations

from moorage.events.model.base import AbsolutePath, Shape
from moorage.events.model.items import ImageBlock
from moorage.ops.protocol.base import Method, SessionParams, session_method


class UploadParams(SessionParams, frozen=True):
    data: bytes


class ImageParams(Shape, frozen=True):
    path: AbsolutePath


class Image(Shape, frozen=True):
    media_type: str
    data: bytes


UPLOAD_IMAGE = session_method("uploadImage", UploadParams, ImageBlock)
READ_IMAGE = Method("images.read", ImageParams, Image)
