"""What an ACP agent asks for, as rules compare it. Each agent leaves out something else."""

from __future__ import annotations

from msgspec.structs import replace

from moorage.actors.codecs import calls, wants
from moorage.actors.codecs.acp import dialects, tools
from moorage.actors.codecs.acp.wire import Wire
from moorage.actors.codecs.wire import Json, optional
from moorage.events.model.rules import Wanted
from moorage.events.text import shell_words

# With any other, such as `args` or `env`, the text of a command is not all that runs.
_BESIDE_A_COMMAND = {
    *("command", "cwd", "directory", "workdir", "description", "timeout"),
    *("is_background", "run_in_background", "dangerouslyDisableSandbox"),
}


def of_request(wire: Wire, draft: Json, reading: calls.Reading) -> Wanted:
    wanted = wants.of_call(reading.category, reading.name, reading.input, wire.link.cwd)
    given = optional(draft.get("rawInput"), dict) or {}
    if reading.category == "command":
        return _command(wire.dialect, wanted, given)
    if reading.category == "edit":
        return _edit(wire.dialect, wanted, given, draft)
    if wire.dialect is dialects.OPENCODE and reading.category != "mcp":
        # Before it leaves the project, it asks for that in the name of the call.
        if "directories" in given and (command := optional(given.get("command"), str)):
            return Wanted(wanted.directory, command)
        if "parentDir" in given and (path := optional(given.get("filepath"), str)):
            return replace(wanted, paths=(path,))
    return replace(wanted, partial=tools.is_vague(wire, draft))


def _command(dialect: dialects.Dialect, wanted: Wanted, given: Json) -> Wanted:
    if dialect is dialects.GEMINI and not given:
        return wanted  # its title is all of the command
    text = wanted.command or ""
    if dialect is dialects.CODEX and "url" in given:
        connection = wants.of_url(given["url"], wanted.directory)
        command = text if given.get("command") else None
        return replace(connection, command=command, partial=connection.host is None)
    is_whole = bool(given.get("command")) and given.keys() <= _BESIDE_A_COMMAND
    if dialect is dialects.CODEX and text.startswith(("'", '"')) and shell_words.is_literal(text):
        # It takes off the shell, but leaves quotes of both kinds. With a slash in it, that cannot
        # be told from the quoted path of a program.
        text = shell_words.word(text).text
        is_whole &= "/" not in text
    return replace(wanted, command=text, partial=not is_whole)


def _edit(dialect: dialects.Dialect, wanted: Wanted, given: Json, draft: Json) -> Wanted:
    """Of a file that is moved, a diff has one name and the locations may have the other."""
    located = {str(each["path"]): None for each in draft.get("locations") or ()}
    # codex-acp leaves out a large diff, and with it the place that its file may be moved to.
    diffs = {each["path"] for each in draft.get("diffs") or ()}
    is_whole = dialect is not dialects.CODEX or len(diffs) >= len(located)
    paths = dict.fromkeys((*wanted.paths, *located, *wants.opencodes_files(given)))
    return replace(wanted, paths=tuple(paths), partial=not is_whole)
