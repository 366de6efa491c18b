"""Tool calls as the model saw them, which is all that an older rollout has of them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable
from contextlib import suppress

import msgspec

from moorage.actors.codecs import calls, patches
from moorage.actors.codecs.wire import Json, integer, optional, required

CALLS = ("function_call", "custom_tool_call", "local_shell_call")
OUTPUTS = ("function_call_output", "custom_tool_call_output")

_SHELLS = ("exec_command", "shell", "shell_command", "container.exec")
_PATCHERS = ("apply_patch", "applypatch")
_HEREDOC = re.compile(r"""\s*apply_?patch\s*<<\s*['"]?(\w+)['"]?[ \t]*\n""")
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,9})$", re.MULTILINE)
_REFUSED = re.compile(r"aborted|(?:\w+ ){1,2}(?:rejected|failed)\b")


def joined(command: object) -> str:
    return command if isinstance(command, str) else shlex.join(required(command, list))


def read(item: Json, cwd: str) -> calls.Reading:
    if item["type"] == "local_shell_call":
        name, given = "shell", item["action"]
    else:
        name, given = required(item["name"], str), {"input": item.get("input")}
        if item["type"] == "function_call":
            given = _decoded(item["arguments"])
    arguments = optional(given, dict) or {}
    command = arguments.get("cmd") or arguments.get("command") if name in _SHELLS else None
    cwd = optional(arguments.get("workdir"), str) or cwd
    patch = optional(arguments.get("input"), str) if name in _PATCHERS else _patch_in(command)
    if changes := patches.changes(patch or ""):
        return calls.edit(changes, cwd)
    return calls.command(joined(command), cwd) if command else calls.other(name, given)


def _decoded(text: str) -> object:
    """A model can write arguments that are no JSON, and most outputs are none."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(text)
    return text


def _patch_in(command: object) -> str | None:
    """Only of a command that does nothing else, since an edit would hide the rest."""
    match command:
        case [str(program), str(patch)] if program in _PATCHERS:
            return patch
        case str(script) | [_, "-c" | "-lc", str(script)] if found := _HEREDOC.match(script):
            patch, is_closed, rest = f"{script[found.end() :]}\n".partition(f"\n{found[1]}\n")
            return patch if is_closed and not rest.strip() else None
    return None


def _text(output: object) -> str:
    if isinstance(output, list):
        return "\n".join(optional(part.get("text"), str) or f"[{part['type']}]" for part in output)
    return optional(output.get("content") if isinstance(output, dict) else output, str) or ""


def _framed(said: str) -> calls.Result | None:
    """What ran has its exit code beside its output: in JSON, or later in a header."""
    match _decoded(said) if said.startswith("{") else None:
        case {"output": str(output), "metadata": dict(about)}:
            seconds = about.get("duration_seconds")
            took_ms = integer(round(seconds * 1000)) if isinstance(seconds, int | float) else None
            return calls.Result(False, output, integer(about.get("exit_code")), took_ms)
    header, has_header, output = said.partition("\nOutput:\n")
    code = _EXIT_CODE.search(header)
    if has_header or code:
        return calls.Result(False, output if has_header else said, int(code[1]) if code else None)
    return None


def is_framed(row: Json) -> bool:
    item = optional(row.get("payload"), dict) or {}
    return item.get("type") in OUTPUTS and bool(_framed(optional(item.get("output"), str) or ""))


def result(item: Json, category: str | None, file_frames: Callable[[], bool]) -> calls.Result:
    """In a file that frames what ran, bare text from a command or an edit says why it did not."""
    said = _text(item["output"])
    if framed := _framed(said):
        return framed
    must_run = category == "command" or (category == "edit" and not said.startswith("Success"))
    return calls.Result(must_run and bool(_REFUSED.match(said) or file_frames()), said)
