"""Turning decoded JSON or TOML into structs, refusing keys that they do not have.

The structs themselves tolerate unknown keys, as clients and the log's readers must.
"""

from __future__ import annotations

import difflib
from typing import TypeVar

import msgspec

from moorage.events.text.complaints import in_words

T = TypeVar("T")


def convert(raw: object, kind: type[T]) -> T:
    """Raises ValueError, whose message names the key."""
    try:
        value = msgspec.convert(raw, kind)
    except msgspec.ValidationError as error:
        raise ValueError(in_words(error, kind)) from error
    _reject_unknown_keys(raw, value, "")
    return value


def _reject_unknown_keys(raw: object, value: object, path: str) -> None:
    if isinstance(raw, dict) and isinstance(value, msgspec.Struct):
        fields = dict(zip(value.__struct_encode_fields__, value.__struct_fields__, strict=True))
        for key, inner in raw.items():
            if key in fields:
                _reject_unknown_keys(inner, getattr(value, fields[key]), f"{path}{key}.")
            elif key != value.__struct_config__.tag_field:
                nearest = difflib.get_close_matches(key[:100], fields, n=1, cutoff=0)
                hint = f"; the nearest valid one is `{path}{nearest[0]}`" if nearest else ""
                raise ValueError(f"Unknown key `{path}{key[:100]}`{hint}")
    elif isinstance(raw, dict) and isinstance(value, dict):
        for key, inner in raw.items():
            _reject_unknown_keys(inner, value[key], f"{path}{key}.")
    elif isinstance(raw, list) and isinstance(value, list | tuple):
        for index, (inner, converted) in enumerate(zip(raw, value, strict=True)):
            _reject_unknown_keys(inner, converted, f"{path}{index}.")
