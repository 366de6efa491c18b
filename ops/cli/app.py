"""The entry point."""

from __future__ import annotations

import atexit
import copy
import gc
import io
import os
import sys
from typing import Annotated

import typer
from typer import Option

from moorage.ops.cli.declarations import (
    approvals,
    backlog,
    checkpoints,
    console,
    goal,
    guardian,
    history,
    host,
    keys,
    landing,
    listing,
    report,
    rules,
    running,
    sessions,
    store,
    triggers,
    usage,
    workspaces,
)
from moorage.ops.cli.declarations.jobs import ByJob
from moorage.ops.cli.declarations.options import Data

OBJECTS_PER_COLLECTION = 100_000

app = typer.Typer(
    cls=ByJob,
    help="Moorage runs coding agents, and loses nothing that it has acknowledged.",
    epilog='To see it work with no account: moorage run --agent demo "hello"',
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_COMMANDS = (
    running,
    backlog,
    report,
    usage,
    landing,
    listing,
    approvals,
    sessions,
    workspaces,
    checkpoints,
)
for each in (*_COMMANDS, history, host, console, goal, rules, guardian, keys, store):
    app.add_typer(each.group.typer, name=each.group.name)
for group in (triggers.schedule, triggers.webhook):
    app.add_typer(group.typer, name=group.name)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"moorage {version('moorage')}")
        raise typer.Exit


@app.callback()
def _before(
    data: Data = None,
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    if data:
        os.environ["MOORAGE_DATA"] = str(data)


def _only_the_group_for(words: list[str]) -> typer.Typer:
    """Typer builds the options of every command before it looks which one is meant."""
    wanted = next(iter(words[2:] if words[:1] == ["--data"] else words), None)
    for info in app.registered_groups:
        own = info.typer_instance.registered_commands if info.typer_instance else []
        names = [each.name or getattr(each.callback, "__name__", "") for each in own]
        if wanted in ([info.name] if info.name else names):
            narrowed = copy.copy(app)
            narrowed.registered_groups = [info]
            return narrowed
    return app


def main() -> None:
    # Imports and events make many objects and few cycles, so looking for those is mostly waste.
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    from moorage.ops.errors import MoorageError, UsageError
    from moorage.storage.errors import StoreError

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a locale that lacks a character
    try:
        _only_the_group_for(sys.argv[1:])(prog_name="moorage")
    except (MoorageError, StoreError, OSError) as error:
        from moorage.ops.cli.display.plain import tell

        said = str(error)
        if isinstance(error, OSError) and error.strerror:
            said = (
                f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
            )
        tell(f"moorage: {said}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
