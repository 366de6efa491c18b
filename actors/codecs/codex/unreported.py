"""The commands and edits for which Codex sends no item.

It sends none for a command that fails at once with what looks like a refusal by the sandbox, though
part of it may have run, nor for a call that it turns down itself. Its hooks see every call, also in
code mode and in sub-agents, and what a hook prints comes back to the client. So two hooks print
what they are told, before and after each call.
"""

from __future__ import annotations

from moorage.actors.codecs import calls, patches
from moorage.actors.codecs.codex import hooks
from moorage.actors.codecs.codex.wire import Announced, Wire
from moorage.actors.codecs.wire import Json, opaque_id, optional, required
from moorage.events.model import observations as seen
from moorage.events.model.items import Status
from moorage.events.text.lenient import decode_leniently

ANNOUNCED_KEPT = 256
NO_WORD = "Codex gave no result for this: it turned the call down, or the call was cut off."
HOOKS_OFF = (
    "Codex does not run Moorage's hooks, so a command that the sandbox refuses at once is missing "
    "from this journal. Check that its settings do not turn `features.hooks` off."
)
# A hook runs outside the sandbox, so this names no program that an agent could replace.
_ECHO = r"""LC_ALL=C command -p sed -e 's/[\\"]/\\&/g' -e 's/^/{"systemMessage":"/' -e 's/$/"}/'"""
SETTINGS = hooks.settings(_ECHO)


def on_command(wire: Wire, params: Json) -> None:
    """A command that no hook has told of shows that they do not run."""
    link, is_own = wire.link, not wire.is_foreign(params)
    is_expected = params["item"].get("source") == "unifiedExecStartup" and not link.reviews_for
    in_review = link.inner_turn is not None and link.inner_turn[0] == link.turn_id
    if is_own and is_expected and not (link.has_hooks or in_review):
        note = Status(HOOKS_OFF, "provider-warning", "warning")
        wire.observe(seen.Noted("host:hooks-off", None, note))


def is_ours(run: Json) -> bool:
    return run.get("source") == "sessionFlags" and run["eventName"].endswith("ToolUse")


def on_hook(wire: Wire, params: Json) -> None:
    link, run = wire.link, params["run"]
    if run["status"] != "completed":
        cause = " ".join(str(each.get("text")) for each in run["entries"])
        text = wire.reason(f"A command may be missing from this journal: a hook failed. {cause}")
        wire.observe(
            seen.Noted("host:hook-failed", None, Status(text, "provider-warning", "warning"))
        )
        return
    told = decode_leniently(required(run["entries"][0]["text"], str).encode())
    told = required(told, dict)
    key, link.has_hooks = wire.item_key(params, told["tool_use_id"]), True
    if run["eventName"] == "preToolUse":
        text, is_edit = required(told["tool_input"]["command"], str), told["tool_name"] != "Bash"
        link.announced[key] = Announced(wire.turn_of(params), text, is_edit)
        if len(link.announced) > ANNOUNCED_KEPT:
            _record(wire, next(iter(link.announced)), NO_WORD)
    elif key in link.announced:
        _record(wire, key, optional(told.get("tool_response"), str) or "")


def flush(wire: Wire, params: Json, *, is_over: bool = False) -> None:
    """Once a thread has gone on, a call that has had no item will get none.

    If its turn `is_over`, the call stands apart from it, so as not to displace the answer.
    """
    own = wire.item_key(params, "")
    for key in [key for key in wire.link.announced if key.startswith(own)]:
        _record(wire, key, NO_WORD, apart=is_over)


def _record(wire: Wire, key: str, output: str, *, apart: bool = False) -> None:
    """Under the id that its item would have, which takes its place if it does come."""
    call, cwd = wire.link.announced.pop(key), wire.link.cwd or "/"
    thread_id, _, call_id = key.partition(" ")
    reading = (
        calls.edit(patches.changes(call.text), cwd)
        if call.is_edit
        else calls.command(call.text, None)
    )
    ended = calls.ended(
        wire.redactor, calls.begun(wire.redactor, call_id, reading), calls.Result(True, output)
    )
    item_id, is_foreign = opaque_id(key, call.turn_id), thread_id != wire.link.thread_id
    wire.observe(seen.ToolSeen(item_id, call.turn_id, ended, is_foreign or apart))


def on_typed(wire: Wire, params: Json) -> None:
    """What is typed into a running shell is a command too."""
    if typed := optional(params.get("stdin"), str):
        wire.link.inputs_typed += 1
        call_id, given = required(params["itemId"], str), {"command": typed}
        reading = calls.Reading("other", "write_stdin", "command", "Input", given, typed)
        call = calls.begun(wire.redactor, call_id, reading)
        item_id = opaque_id(wire.item_key(params, call_id), wire.link.inputs_typed)
        ended = calls.ended(wire.redactor, call, calls.Result(False))
        wire.observe(seen.ToolSeen(item_id, wire.turn_of(params), ended, wire.is_foreign(params)))
