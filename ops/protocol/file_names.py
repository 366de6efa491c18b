"""Completing the name of one of a session's files."""

from __future__ import annotations

from typing import Annotated

import msgspec

from moorage.events.model.base import Shape
from moorage.ops.protocol.base import SessionParams, session_method


class FindFilesParams(SessionParams, frozen=True):
    query: Annotated[str, msgspec.Meta(max_length=1024)] = ""


class FileNames(Shape, frozen=True):
    """The best 20, by their paths from the session's directory."""

    paths: tuple[str, ...]


FIND_FILES = session_method("findFiles", FindFilesParams, FileNames)
