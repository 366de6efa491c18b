"""msgspec's complaints in plain words. None repeats the value, which may be a secret."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import inspect

# What must be so of a text, for each pattern in a type that people or models fill in.
PATTERNS = {
    r"\S": "must not be blank",
    r"^\s*[^\s\x00][^\x00]*$": "must not be blank, or hold a NUL character",
    r"^[^\x00]*$": "must not hold a NUL character",
    r"^/[^\x00]*$": "must be an absolute path",
    r"^[^=\x00]+$": "must not be empty, or hold `=` or a NUL character",
    r"^\S{1,256}$": "must be one word, of at most 256 characters",
    r"^[\w./-]{1,256}(=[\w.-]{0,63})?(?![\s\S])": "must be a node's name, LABEL or LABEL=VALUE",
    r"^[A-Za-z0-9_-]{8,128}(?![\s\S])": "must be 8 to 128 letters, digits, `-` or `_`",
    r"^(id|path):[^\x00]+$": "must be `id:` and a workspace's name, or `path:` and a directory",
    r"^[0-9]{13}-[0-9a-f]{32}$": "must be the time in milliseconds, `-` and 32 hexadecimal digits",
    r"^[0-9a-f]{32}$": "must be the `nextCursor` of an earlier page",
    r"^[0-9]{1,15}(\.[0-9]{1,9})?$": "must be a position in the log, such as 15 or 15.1",
}

_BY_REPR = {repr(pattern): words for pattern, words in PATTERNS.items()}
_KINDS = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a set of keys and values",
    "bytes": "text in base64",
    "datetime": "a time",
    "date": "a date",
    "time": "a time",
}
_BOUNDS = {">=": "at least", "<=": "at most", ">": "more than", "<": "less than"}
_PLACE = re.compile(r"(?s)(.*) - at (`key` in )?`\$\.?([^`]*)`")
_WRONG_KIND = re.compile(r"Expected `([^`]+)`, got `(\w+)`")
_OUT_OF_BOUNDS = re.compile(r"Expected `(\w+)`( of length)? ([<>]=?) (\S+)")
_MISSING = re.compile(r"Object missing required field `(\w+)`")


def in_words(error: Exception, kind: object, name: str = "") -> str:
    """`error` is from converting a value to `kind`. `name` is what to call the value as a whole."""
    found = _PLACE.fullmatch(str(error))
    said, is_key, path = found.groups() if found else (str(error), None, "")
    place = f"`{path}`" if path and not name else name
    if missing := _MISSING.fullmatch(said):
        return f"missing required field `{path}{'.' * bool(path)}{missing[1]}`"
    if (demand := _demand(said, kind, path)) is None:  # a struct's own words
        return f"{place}: {said}" if place else said
    return f"{'each name in ' * bool(is_key)}{place or 'it'} {demand}"


def _demand(said: str, kind: object, path: str) -> str | None:
    if (pattern := said.removeprefix("Expected `str` matching regex ")) != said:
        return _BY_REPR.get(pattern, "does not have the right form")
    if wrong := _WRONG_KIND.fullmatch(said):
        wanted = dict.fromkeys(_KINDS[each] for each in wrong[1].split(" | ") if each in _KINDS)
        is_near = "int" in wrong[1] and wrong[2] == "float"
        but = "" if is_near else f", not {_KINDS.get(wrong[2], wrong[2])}"
        return f"must be {' or '.join(wanted) or 'null'}{but}"
    if bounded := _OUT_OF_BOUNDS.fullmatch(said):
        return _bound(*bounded.groups())
    if said.startswith(("Invalid enum value", "Invalid value")):
        steps = re.findall(r"\w+|\[[^]]*]", path)
        choices = dict.fromkeys(map(str, _choices(inspect.type_info(kind), steps)))
        return f"has an unknown value; choose from {', '.join(choices)}"
    if said.startswith("Invalid base64"):
        return f"must be {_KINDS['bytes']}"
    return "is too large a number" if said.endswith("out of range") else None


def _bound(kind: str, of_length: str | None, sign: str, limit: str) -> str:
    number = f"{float(limit):,.16g}"
    if not of_length:
        return f"must be {_BOUNDS[sign]} {number}"
    if (sign, limit) == (">=", "1"):
        return "must not be empty"
    return f"must have {_BOUNDS[sign]} {number} {'characters' if kind == 'str' else 'entries'}"


def _choices(kind: inspect.Type, steps: list[str]) -> Iterator[object]:
    match kind:
        case inspect.Metadata():
            yield from _choices(kind.type, steps)
        case inspect.UnionType():
            for each in kind.types:
                yield from _choices(each, steps)
        case inspect.LiteralType() if not steps:
            yield from kind.values
        case inspect.StructType() if steps == [kind.tag_field]:
            yield kind.tag
        case inspect.StructType() if steps:
            for field in (each for each in kind.fields if each.encode_name == steps[0]):
                yield from _choices(field.type, steps[1:])
        case inspect.CollectionType() if steps:
            yield from _choices(kind.item_type, steps[1:])
        case inspect.DictType() if steps:
            yield from _choices(kind.value_type, steps[1:])
