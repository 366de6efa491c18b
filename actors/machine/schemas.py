"""Asking `schema_judge.py` about a schema or an answer. Each call blocks, for a limited time."""

from __future__ import annotations

import json
import subprocess
import sys

from moorage.actors.errors import LaunchError
from moorage.actors.machine import schema_judge
from moorage.events.model.answers import MAX_ANSWER_CHARS, bare_json


class UndecidedError(LaunchError):
    pass


def _judged(schema: str, answer: str | None) -> str | None:
    try:
        done = subprocess.run(
            (sys.executable, "-P", schema_judge.__file__),
            input=json.dumps({"schema": schema, "answer": answer}).encode(),
            capture_output=True,
            timeout=2 * schema_judge.LIMIT_S,
            check=True,
        )
    except (subprocess.SubprocessError, OSError) as error:
        raise UndecidedError(
            f"The check failed, or took over {schema_judge.LIMIT_S} s. Simplify the output schema."
        ) from error
    return done.stdout.decode() or None


def check_schema(schema: str) -> None:
    """Raises LaunchError."""
    if fault := _judged(schema, None):
        raise LaunchError(f"Correct the output schema: {fault}.")


def fault_of(schema: str, answer: str) -> str | None:
    """None if it fits. Raises UndecidedError."""
    if len(answer) > MAX_ANSWER_CHARS:
        return f"it has over {MAX_ANSWER_CHARS:,} characters"
    return _judged(schema, bare_json(answer))
