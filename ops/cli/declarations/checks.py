"""Checking a flag in plain words, before anything is started on its account."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, get_args, get_type_hints

import typer

from moorage.events.keys.levels import KeyLevel
from moorage.ops.errors import UsageError

Callback = Callable[[typer.CallbackParam, Any], Any]


def between(least: float, most: float | None = None) -> Callback:
    def check(param: typer.CallbackParam, value: Any) -> Any:
        if value is not None and not least <= value <= (most or value):
            wanted = f"from {least:,} to {most:,}" if most else f"of at least {least:,}"
            raise UsageError(f"{_name(param)} must be a number {wanted}.")
        return value

    return check


def level(example: str) -> Callback:
    def check(param: typer.CallbackParam, value: Any) -> Any:
        if value not in (None, *get_args(KeyLevel)):
            levels = ", ".join(get_args(KeyLevel))
            raise UsageError(f"{_name(param)} must be one of {levels}, as in `moorage {example}`.")
        return value

    return check


def fits(field: str, *, or_empty: bool = False) -> Callback:
    """For a flag that ends up in a `field` of the protocol, such as "SetGoal.check"."""

    def check(param: typer.CallbackParam, value: Any) -> Any:
        if value is not None and not (or_empty and value == ""):
            _check(field, _name(param), value)
        return value

    return check


def _name(param: typer.CallbackParam) -> str:
    return param.opts[0] if param.opts[0].startswith("-") else param.metavar or ""


def _check(field: str, name: str, value: object) -> None:
    import msgspec  # only here, so that help is quick

    from moorage.events.model import goal, settings
    from moorage.events.text.complaints import in_words
    from moorage.ops.discovery import modules_in
    from moorage.ops.gateway.framing import repaired

    struct, attribute = field.split(".")
    modules = (*modules_in("moorage.ops.protocol"), goal, settings)
    owner = next(vars(each)[struct] for each in modules if struct in vars(each))
    kind = get_type_hints(owner, include_extras=True)[attribute]
    try:
        msgspec.convert(repaired(value), kind)
    except msgspec.ValidationError as error:
        raise UsageError(f"{in_words(error, kind, name)}.") from error
