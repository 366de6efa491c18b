"""How a client finds its host: the data folder, and the `endpoint.json` in it."""

from __future__ import annotations

import os
from pathlib import Path

import msgspec
import platformdirs

from moorage.storage.folder import DataFolder

DATA_VARIABLE = "MOORAGE_DATA"


class Endpoint(msgspec.Struct, frozen=True):
    url: str
    token: str
    pid: int
    listen: str = "127.0.0.1"


def data_folder(given: str | os.PathLike[str] | None = None) -> DataFolder:
    chosen = given or os.environ.get(DATA_VARIABLE) or platformdirs.user_data_path("moorage")
    return DataFolder(Path(chosen))


def last_endpoint(folder: DataFolder) -> Endpoint | None:
    """As it is written, whether or not that host still runs."""
    try:
        return msgspec.json.decode(folder.endpoint.read_bytes(), type=Endpoint)
    except (OSError, msgspec.DecodeError):
        return None


def read_endpoint(folder: DataFolder) -> Endpoint | None:
    """None unless a host is ready. A killed host's file names a port that may be another's now."""
    endpoint = last_endpoint(folder)
    return endpoint if endpoint and folder.holder() == endpoint.pid else None
