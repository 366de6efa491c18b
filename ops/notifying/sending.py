"""Handing a message to Apprise. It blocks, and is slow to import, so a worker does it."""

from __future__ import annotations

import logging
from typing import Any

import apprise

UNUSABLE = "Apprise does not understand this URL."


def is_usable(url: str) -> bool:
    return bool(apprise.Apprise().add(url))


def send(url: str, title: str, body: str) -> str | None:
    """Why it failed, if it did. That may quote the URL."""
    destination = apprise.Apprise(asset=apprise.AppriseAsset(app_id="Moorage", app_desc="Moorage"))
    capture: Any = apprise.LogCapture
    with capture(level=logging.WARNING, fmt="%(message)s") as warnings:
        if not destination.add(url):
            return UNUSABLE
        if destination.notify(body, title, body_format=apprise.NotifyFormat.TEXT):
            return None
        return str(warnings.getvalue()).strip().partition("\n")[0] or "It was refused."
