"""Named keys, each with a level."""

from __future__ import annotations

import re

from moorage.events.keys.levels import KeyLevel
from moorage.events.model.base import Name, Nothing, Shape
from moorage.ops.protocol.base import Method

FORBIDDEN = "forbidden"  # the name of the error for a level that is too low


class Key(Shape, frozen=True):
    """`last_used_at` is when it last signed in, to the minute."""

    name: str
    level: KeyLevel
    created_at: int
    last_used_at: int | None


class AddKeyParams(Shape, frozen=True):
    name: str
    level: KeyLevel

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", self.name):
            raise ValueError(
                "a key's name is a letter or digit, then up to 63 of those or of `._-`, "
                "such as nightly-ci"
            )


class AddedKey(Shape, frozen=True):
    """The host keeps only a digest of `token`, and cannot give it again."""

    name: str
    level: KeyLevel
    token: str


class KeyList(Shape, frozen=True):
    keys: tuple[Key, ...]


class RevokeKeyParams(Shape, frozen=True):
    name: Name


ADD_KEY = Method("keys.add", AddKeyParams, AddedKey)
KEYS = Method("keys.list", Nothing, KeyList)
REVOKE_KEY = Method("keys.revoke", RevokeKeyParams, Nothing)
