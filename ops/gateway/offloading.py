"""Work that must not hold up the event loop, with its faults as refusals."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from moorage.actors.errors import LaunchError
from moorage.actors.machine.site import HeldUpError
from moorage.events.model import refusals
from moorage.events.model.refusals import Refusal
from moorage.ops.gateway.framing import from_refusal, named
from moorage.ops.workers import Worker, WorkerError

T = TypeVar("T")

WORK_TIMEOUT_S = 30


async def in_thread(work: Callable[..., T], *arguments: object) -> T:
    """For work on files and settings, whose faults are the caller's to mend."""
    try:
        return await asyncio.to_thread(work, *arguments)
    except HeldUpError as held:
        raise from_refusal(held.refusal) from held
    except (LaunchError, OSError, ValueError) as error:
        raise from_refusal(Refusal(refusals.INVALID, str(error))) from error


async def in_worker(worker: Worker, function: str, *arguments: object) -> Any:
    try:
        return await worker.call(function, *arguments, timeout_s=WORK_TIMEOUT_S)
    except WorkerError as error:
        raise named(refusals.UNAVAILABLE, str(error)) from error
