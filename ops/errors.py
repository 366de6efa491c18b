"""The errors that reach a person or a calling program. Each message is one line."""

from __future__ import annotations


class MoorageError(Exception):
    pass


class UsageError(MoorageError):
    """The command was asked for in a way that cannot work."""
