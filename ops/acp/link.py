"""The two ends that every part of the shell talks to."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

import acp

from moorage.ops.client import Client


@dataclass(frozen=True)
class Host:
    client: Client
    env: Mapping[str, str] | None  # for the agents that it starts
    ensure_running: Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class Editor:
    connection: acp.Client
    shows_forms: bool = False
