"""The error that every part of the actors may raise."""

from __future__ import annotations


class LaunchError(Exception):
    """An agent cannot be started. The message says what to do about it."""
