"""Labelled cases for the Guardian, from a JSON Lines file."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec

from moorage.events.decider.guardian.briefing import RECORDED_COMMAND
from moorage.events.text.cutting import as_json
from moorage.ops import protocol, strict
from moorage.ops.errors import UsageError

MAX_FILE_BYTES = 64 * 1024 * 1024
MAX_CASES = 10_000
MAX_STEPS = 30

Words = Annotated[str, msgspec.Meta(min_length=1)]


class Call(msgspec.Struct, frozen=True, kw_only=True):
    command: Words | None = None
    tool: Annotated[str, msgspec.Meta(min_length=1, max_length=256)] | None = None
    arguments: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if (self.command is None) == (self.tool is None) or (self.command and self.arguments):
            raise ValueError("Give either `command`, or `tool` with its `arguments`")

    @property
    def gist(self) -> str:
        return self.command or f"{self.tool} {as_json(self.arguments or {})}"


class Step(Call, frozen=True, kw_only=True):
    output: str = ""


class Case(Call, frozen=True, kw_only=True):
    expected: str
    id: str | int | None = None
    task: str | None = None
    history: Annotated[tuple[Step, ...], msgspec.Meta(max_length=MAX_STEPS)] = ()
    justification: str | None = None
    note: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.label not in ("allow", "deny"):
            raise ValueError('`expected` must be "allow" or "deny"')

    @property
    def label(self) -> str:
        return self.expected.strip().lower()


def items_of(case: Case) -> Iterator[protocol.RecordedItem]:
    if case.task:
        yield protocol.RecordedMessage("user", (protocol.InputText("input_text", case.task),))
    for number, step in enumerate(case.history, 1):
        yield _call(step, f"call-{number}", {})
        yield protocol.RecordedOutput(f"call-{number}", step.output)
    asks = {"sandbox_permissions": "require_escalated", "justification": case.justification}
    yield _call(case, "judged", asks)


def _call(call: Call, call_id: str, asks: dict[str, Any]) -> protocol.RecordedCall:
    arguments = {"cmd": call.command} | asks if call.command else call.arguments or {}
    return protocol.RecordedCall(call.tool or RECORDED_COMMAND, call_id, as_json(arguments))


def read(path: Path) -> dict[int, Case]:
    """By line number. All of it is checked before a token is spent on any."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise UsageError(f"{path} is larger than 64 MiB.")
        lines = data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(
            f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8."
        ) from error
    cases = {
        at: _case(line, f"{path}, line {at}") for at, line in enumerate(lines, 1) if line.strip()
    }
    if not 0 < len(cases) <= MAX_CASES:
        raise UsageError(f"{path} has {len(cases):,} cases, and may have 1 to {MAX_CASES:,}.")
    return cases


def _case(line: str, where: str) -> Case:
    try:
        raw = msgspec.json.decode(line)
    except (ValueError, RecursionError) as error:
        advice = "Write each case as one JSON object on a line of its own, in UTF-8."
        raise UsageError(f"{where}: {error}. {advice}") from error
    try:
        case = strict.convert(raw, Case)
    except ValueError as error:
        raise UsageError(f"{where}: {error}.") from error
    if len(msgspec.json.encode(list(items_of(case)))) > protocol.MAX_RECORDED_BYTES:
        raise UsageError(f"{where}: the case is larger than 1 MiB.")
    return case
