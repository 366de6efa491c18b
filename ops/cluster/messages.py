"""What passes between the host and its driver.

Each call has a socket pair of its own. A call that fails on the way ends with no reply.
"""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

LENGTH = struct.Struct("!I")

NodeState = Literal["up", "starting", "lost", "unusable"]


class Member(NamedTuple):
    """One run of Ray on a machine. When Ray starts again there, the `id` is new."""

    id: str
    name: str
    address: str
    labels: Mapping[str, str]
    cpus: float
    memory_mib: int
    state: NodeState = "starting"
    trouble: str | None = None


class Want(NamedTuple):
    """Room on one of `nodes`. With None they are not known yet, and what is held stays."""

    cpus: float
    memory_mib: int
    nodes: frozenset[str] | None


class Survey(NamedTuple):
    """`answers` has the node that holds each want, or None if Ray has found no room for it."""

    members: Mapping[str, Member]
    answers: Mapping[str, str | None]


class Introduction(NamedTuple):
    host_id: str
    host_folder: str
    id_file: str


def framed(data: bytes) -> bytes:
    return LENGTH.pack(len(data)) + data


def release() -> str:
    """A digest of the installed code. Functions travel by name, so both ends need the same."""
    digest, ops = hashlib.sha256(), Path(__file__).resolve().parents[1]
    for folder in (ops.with_name("actors"), ops.with_name("events"), ops / "cluster"):
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
