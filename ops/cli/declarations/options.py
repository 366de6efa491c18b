"""The arguments and options that several commands take."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from moorage.ops.cli.declarations import completion
from moorage.ops.cli.declarations.checks import between, fits


class Approvals(StrEnum):
    ASK = "ask"
    GUARDIAN = "guardian"
    NEVER = "never"


class Sandbox(StrEnum):
    READ_ONLY = "read-only"
    WORKSPACE_WRITE = "workspace-write"
    FULL_ACCESS = "full-access"


Data = Annotated[
    Path | None,
    Option(
        metavar="DIR", help="The data folder. Default: MOORAGE_DATA, or the user's data folder."
    ),
]
Url = Annotated[
    str | None, Option("--url", metavar="URL", help="Another host; needs MOORAGE_TOKEN.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Session = Annotated[
    str,
    Argument(
        metavar="SESSION",
        help="An id, the start of one, a title, or last.",
        autocompletion=completion.sessions,
    ),
]
Text = Annotated[str, Argument(metavar="TEXT", help="The text, or - to read it from stdin.")]
PromptId = Annotated[
    str, Argument(metavar="ID", help="From `moorage approvals`.", autocompletion=completion.prompts)
]
Key = Annotated[
    str | None,
    Option(
        "--id",
        metavar="KEY",
        callback=fits("SendParams.idempotency_key"),
        help="The same key twice acts once.",
    ),
]
Timeout = Annotated[
    float | None, Option(callback=between(0, 10**9), metavar="S", help="Give up after S seconds.")
]
Images = Annotated[
    list[Path] | None, Option("--image", metavar="FILE", help="An image to send too; repeatable.")
]
Folder = Annotated[Path, Argument(metavar="DIR")]

Budget = Annotated[
    int | None,
    Option(callback=between(1, 2**53), metavar="TOKENS", help="Stop the goal after so many."),
]
Check = Annotated[
    str | None,
    Option(
        metavar="COMMAND",
        callback=fits("SetGoal.check", or_empty=True),
        help="The goal is complete only if this exits 0.",
    ),
]

AllowHosts = Annotated[
    list[str] | None,
    Option("--allow-host", metavar="HOST", help="Let the sandbox reach it; repeatable."),
]
Writable = Annotated[
    list[Path] | None, Option(metavar="DIR", help="Let the sandbox write there too; repeatable.")
]
ConfineCheck = Annotated[
    bool | None,
    Option("--confine-check/--no-confine-check", help="Run the goal's check in the sandbox."),
]
