"""Giving back to the system what one very large request has left behind."""

from __future__ import annotations

import ctypes
import gc
import time

from moorage.storage.store import Store

PAUSE_S, TRIES = 0.5, 20


def give_back(store: Store) -> None:
    """It blocks, and begins with a pause in which the request ends."""
    for _ in range(TRIES):
        time.sleep(PAUSE_S)
        if store.release_buffers():
            break
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # which only glibc has and needs
        trim(0)
