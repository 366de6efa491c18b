"""What can go wrong with a store. Each message is one line, fit to show a person."""

from __future__ import annotations


class StoreError(Exception):
    pass


class DamagedError(StoreError):
    """Stored bytes are not what was written."""


class WriteError(StoreError):
    """A commit did not reach the disk, and nothing of it took effect."""


class InUseError(StoreError):
    """Another process holds the data folder."""
