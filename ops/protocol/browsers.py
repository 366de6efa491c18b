"""Signing browsers in and out."""

from __future__ import annotations

from moorage.events.keys.levels import KeyLevel
from moorage.events.model.base import Name, Nothing, Shape
from moorage.ops.protocol.base import Method


class InviteParams(Shape, frozen=True):
    """With no `level`, the browser may do all but hand out access."""

    level: KeyLevel | None = None


class Invitation(Shape, frozen=True):
    url: str
    expires_at: int


class Browser(Shape, frozen=True):
    id: str
    name: str
    created_at: int
    last_seen_at: int
    level: KeyLevel | None = None


class BrowserList(Shape, frozen=True):
    browsers: tuple[Browser, ...]


class RevokeParams(Shape, frozen=True):
    id: Name


INVITE = Method("browsers.invite", InviteParams, Invitation)
BROWSERS = Method("browsers.list", Nothing, BrowserList)
REVOKE = Method("browsers.revoke", RevokeParams, Nothing)
