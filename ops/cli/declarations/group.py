"""Declaring commands, with the options that they all have."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, Concatenate

import typer

from moorage.ops.cli.declarations.options import Data, Json, Url
from moorage.ops.cli.target import Target

Declaration = Callable[Concatenate[Target, ...], int | None]


class Group:
    """With no name, its commands are listed as `moorage`'s own."""

    def __init__(self, name: str | None = None, summary: str | None = None) -> None:
        self.name = name
        self.typer = typer.Typer(help=summary, no_args_is_help=True, rich_markup_mode=None)

    def command(
        self,
        name: str | None = None,
        *,
        url: bool = True,
        json: bool = True,
        shared: Callable[..., object] | None = None,
    ) -> Callable[[Declaration], None]:
        """`target` stands for --data, --url and --json. What it returns is the exit code.

        The options of `shared` are added too, and what that makes of them is the next argument.
        """
        more = _options_of(shared) if shared else []
        common = [_option("data", Data, None)]
        common += [_option("url", Url, None)] * url + [_option("json", Json, False)] * json

        def declare(declaration: Declaration) -> None:
            @functools.wraps(declaration)
            def run(**given: Any) -> None:
                target = Target(given.pop("data"), given.pop("url", None), given.pop("json", False))
                made = (
                    [shared(**{each.name: given.pop(each.name) for each in more})] if shared else []
                )
                raise typer.Exit(declaration(target, *made, **given) or 0)

            _, *own = inspect.signature(declaration, eval_str=True).parameters.values()
            own = [*own[1:], *more] if shared else own
            run.__annotations__ = {each.name: each.annotation for each in (*own, *common)}
            vars(run)["__signature__"] = inspect.Signature([*own, *common])
            self.typer.command(name)(run)

        return declare


@functools.cache
def _options_of(shared: Callable[..., object]) -> list[inspect.Parameter]:
    return [*inspect.signature(shared, eval_str=True).parameters.values()]


def _option(name: str, kind: object, default: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
