"""Holding JSON to a schema. This file runs as a process of its own, since one pattern can take
for ever. It reads `{schema, answer}`, and prints what is wrong, or nothing. With no answer, it
judges the schema itself.
"""

from __future__ import annotations

import json
import resource
import signal
import sys
from contextlib import suppress
from itertools import islice
from typing import Any, NoReturn

LIMIT_S = 10
MEMORY_BYTES = 2**30
FAULTS_TOLD, FAULT_CHARS = 5, 300


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _in_words(error: Any) -> str:
    """A message starts with the value, which may be long, and ends with what is wrong."""
    said, half = f"{error.json_path}: {error.message}", FAULT_CHARS // 2
    return said if len(said) <= FAULT_CHARS else f"{said[:half]}…{said[-half:]}"


def _check_references(part: Any, resolver: Any) -> None:
    from referencing.exceptions import Unresolvable

    for key in ("$ref", "$dynamicRef") if isinstance(part.contents, dict) else ():
        try:
            resolver.lookup(part.contents.get(key, "#"))
        except Unresolvable as error:
            named = f"its {key} {part.contents[key][:FAULT_CHARS]!r}"
            raise ValueError(f"{named} is not in the schema, and nothing is fetched") from error
    for inner in part.subresources():
        _check_references(inner, resolver.in_subresource(inner))


def faults(schema_text: str, answer: str | None) -> str:
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012

    try:
        schema = json.loads(schema_text, parse_constant=_no_constant)
        value = None if answer is None else json.loads(answer, parse_constant=_no_constant)
    except ValueError as error:
        return f"it is not JSON: {error}"
    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        return 'it must be an object, such as {"type": "object"}'
    kind = validators.validator_for(schema, Draft202012Validator)
    empty: Registry[Any] = Registry()  # the default one would fetch what a $ref names
    if answer is not None:
        found = kind(schema, registry=empty).iter_errors(value)
        return "; ".join(map(_in_words, islice(found, FAULTS_TOLD)))
    try:
        kind.check_schema(schema)
        whole = DRAFT202012.detect(schema).create_resource(schema)
        _check_references(whole, empty.resolver_with_root(whole))
    except SchemaError as error:
        return _in_words(error)
    except ValueError as error:
        return str(error)
    return ""


def main() -> None:
    signal.alarm(LIMIT_S)  # which ends it even if the host is gone
    with suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    given = json.load(sys.stdin.buffer)
    try:
        found = faults(given["schema"], given["answer"])
    except RecursionError:
        found = "it is nested too deeply, or the schema refers to itself without end"
    sys.stdout.buffer.write(found.encode(errors="backslashreplace"))


if __name__ == "__main__":
    main()
