"""Plain output. All that reaches a terminal goes through `printable`."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from typing import TextIO

import msgspec

from moorage.events.text.wording import printable
from moorage.ops.cli.target import Target


def show(text: str) -> None:
    print(printable(text), flush=True)


def tell(text: str) -> None:
    with suppress(OSError):  # the terminal may have been closed
        print(printable(text), file=sys.stderr, flush=True)


def show_json(value: object) -> None:
    print(json.dumps(msgspec.to_builtins(value)), flush=True)


def report(target: Target, value: object, text: str) -> None:
    if target.json:
        show_json(value)
    else:
        show(text)


def takes_colour(file: TextIO) -> bool:
    return file.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
