"""Giving back to the system the memory that the host no longer uses."""

from __future__ import annotations

import asyncio
import ctypes
import gc
import time

from moorage.storage.store import Store

PAUSE_S, TRIES = 0.5, 20
SWEEP_EVERY_S = 60
M_ARENA_MAX = -8


def use_one_heap() -> None:
    """glibc would spread the threads over 8 heaps for each core, and each heap creeps up apart."""
    if tune := getattr(ctypes.CDLL(None), "mallopt", None):
        tune(M_ARENA_MAX, 1)


async def keep_sweeping() -> None:
    """Python seldom looks for cycles here, so those of ended actors would pile up for hours."""
    while True:
        await asyncio.sleep(SWEEP_EVERY_S)
        await asyncio.to_thread(_sweep)


def give_back(store: Store) -> None:
    """After one very large request. It blocks, and begins with a pause in which that ends."""
    for _ in range(TRIES):
        time.sleep(PAUSE_S)
        if store.release_buffers():
            break
    _sweep()


def _sweep() -> None:
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # which only glibc has and needs
        trim(0)
