"""Plain output. All that reaches a terminal goes through `printable`."""

from __future__ import annotations

import json
import os
import sys
import time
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


def clock(at_ms: int) -> str:
    """With its day, unless that is today."""
    moment = time.localtime(at_ms / 1000)
    return time.strftime(
        "%H:%M:%S" if moment[:3] == time.localtime()[:3] else "%a %d %b %H:%M", moment
    )


def takes_colour(file: TextIO) -> bool:
    return file.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
