"""What a reviewer is shown. Others' words stand only inside JSON, one entry to a line."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from moorage.events.model.identity import Identity
from moorage.events.model.items import (
    Approval,
    Block,
    Item,
    Message,
    Question,
    Status,
    TextBlock,
    ToolCall,
)
from moorage.events.model.reviews import BEYOND_SANDBOX, BYTES_PER_TOKEN, Action, Seen
from moorage.events.text.cutting import as_json, both_ends, cut, quoted

MESSAGES_BYTES, MESSAGE_BYTES = 10_000 * BYTES_PER_TOKEN, 2_000 * BYTES_PER_TOKEN
TOOLS_BYTES, TOOL_BYTES = 10_000 * BYTES_PER_TOKEN, 1_000 * BYTES_PER_TOKEN
MAX_OTHER_ENTRIES = 40
LABEL_BYTES = 1000

ACTION_HEADING = "# The action to judge"
RECORDED_COMMAND = "exec_command"

_SOURCES = {None: "user", "host": "host", "goal": "host", "task": "another agent"}
_DECISIONS = {"accept": "allowed once", "acceptForSession": "allowed for this session"}
_NOT_PEOPLE = (None, "host", "guardian")

Kind = Literal["user", "answer", "message", "tool"]


class _Entry(NamedTuple):
    kind: Kind
    fields: Mapping[str, object]
    text: str


def opening(session: Identity, instructions: Mapping[str, str]) -> str:
    """For a reviewer's first message."""
    lines = [
        quoted({"source": name, "trusted": True, "text": text})
        for name, text in instructions.items()
    ]
    sandbox = session.settings.sandbox
    place = quoted({"agent": session.agent, "workspace": session.cwd, "sandbox": sandbox})
    return "\n".join(
        ["# The session", place, "", "# The user's standing instructions", *(lines or ["None."])]
    )


def history(lines: list[str], *, is_first: bool) -> str:
    heading = "# The transcript" + ("" if is_first else " since your last review")
    return "\n".join([heading, *(lines or ["Nothing new." if not is_first else "It is empty."])])


def request(action: Action) -> str:
    return (
        f"{ACTION_HEADING}\nThe agent wrote all of it, its justification too.\n{quoted(action)}\n\n"
        "Reply with your verdict, as one JSON object."
    )


def transcript(newest_first: Iterable[Item], since: Seen) -> list[str]:
    """Oldest first. It goes back no further than the last time that the context was cleared."""
    users: dict[int, _Entry] = {}
    others: dict[int, _Entry] = {}
    first: dict[int, _Entry] = {}
    user_bytes = count = 0
    for count, entry in enumerate(_entries(newest_first, since), 1):
        if entry.kind == "user":
            first = {count: entry}
        if entry.kind in ("message", "tool"):
            others |= {count: entry} if len(others) < MAX_OTHER_ENTRIES else {}
        elif user_bytes < 2 * MESSAGES_BYTES or not any(e.kind == "user" for e in users.values()):
            users[count] = entry
            user_bytes += len(_line(entry))
    by_rank = sorted(users.items(), key=lambda each: each[1].kind != "user")
    kept, left = {}, {"tool": TOOLS_BYTES, "message": MESSAGES_BYTES}
    for place, entry in (first | dict(by_rank) | others).items():
        line, budget = _line(entry), "tool" if entry.kind == "tool" else "message"
        if (size := len(line.encode())) <= left[budget]:
            kept[place], left[budget] = line, left[budget] - size
    return list(_with_gaps(kept, count))


def _with_gaps(kept: Mapping[int, str], count: int) -> Iterator[str]:
    previous = count + 1
    for place in (*sorted(kept, reverse=True), 0):
        if omitted := previous - place - 1:
            yield quoted({"omitted_entries": omitted})
        if place:
            yield kept[place]
        previous = place


def _entries(newest_first: Iterable[Item], since: Seen) -> Iterator[_Entry]:
    for item in newest_first:
        match body := item.body:
            case Status(context_reset=reset) if reset and reset.kind == "clear":
                return
            case Message(role="user"):
                is_users = body.origin is None
                fields = _from(_SOURCES[body.origin], trusted=is_users)
                yield _Entry("user" if is_users else "message", fields, _words(body.blocks))
            case Message(role="assistant") if body.text:
                yield _Entry("message", _from("agent"), body.text)
            case ToolCall():
                yield from _call(body, is_new=item.sequence > since.sequence)
            case Approval() | Question():
                yield from _answer(body)


def _from(source: str, *, trusted: bool = False) -> dict[str, object]:
    return {"source": source, "trusted": trusted}


def _words(blocks: tuple[Block, ...]) -> str:
    return "\n".join(b.text if isinstance(b, TextBlock) else "[attachment]" for b in blocks)


def _call(call: ToolCall, *, is_new: bool) -> Iterator[_Entry]:
    tool = {"tool": cut(call.name, LABEL_BYTES)}
    if call.state != "running" and (call.output or not call.recorded):
        ending = tool | {"state": call.state, "exit_code": call.exit_code}
        yield _Entry("tool", _from("tool result") | ending, both_ends(call.output))
    if is_new:
        given = call.summary.params if call.input is None else as_json(call.input)
        yield _Entry("tool", _from("tool call") | tool, given or "")


def _answer(body: Approval | Question) -> Iterator[_Entry]:
    option_id, by = body.resolution.selected_option_id, body.resolution.resolved_by
    if isinstance(body, Question):
        asked, said = body.question, option_id
    else:
        if body.review and body.review.overridden_by:
            option_id, by = "accept", body.review.overridden_by
        asked, said = body.detail or body.title, _DECISIONS.get(option_id or "", "denied")
    if said is not None and by not in _NOT_PEOPLE:
        about = {"in_answer_to_untrusted": cut(asked, LABEL_BYTES)}
        yield _Entry("answer", _from("user", trusted=True) | about, said)


def _line(entry: _Entry) -> str:
    limit = room = TOOL_BYTES if entry.kind == "tool" else MESSAGE_BYTES
    while True:
        line = quoted({**entry.fields, "text": cut(entry.text, room)})
        if (size := len(line.encode())) <= limit or not room:
            return line
        room = room * limit // size - 1 if room > 1 else 0  # escapes take room too


def recorded_action(call: ToolCall, cwd: str) -> Action:
    given = call.input
    if call.name != RECORDED_COMMAND or not (isinstance(given, dict) and "cmd" in given):
        return Action(call.name, given, cwd)
    named = ("cmd", "sandbox_permissions", "justification")
    arguments = {"command": given["cmd"]} | {k: v for k, v in given.items() if k not in named}
    why = given.get("justification")
    why = why if why is None or isinstance(why, str) else as_json(why)
    return Action("shell", arguments, cwd, given.get("sandbox_permissions"), why)


def past_action(approval: Approval, call: ToolCall | None, session: Identity) -> Action | None:
    """As the journal has it, so with secrets hidden. None if it has only the start of it."""
    if call is None:
        asked = {"request": approval.detail}
        return Action(approval.title, asked, session.cwd, None, approval.reason)
    given = call.input if isinstance(call.input, dict) else {}
    if given.get("truncated") is True and "head" in given:
        return None
    if call.category not in ("command", "edit"):
        return Action(call.name, call.input, session.cwd, approval.detail, approval.reason)
    is_confined = session.settings.sandbox.mode != "danger-full-access"
    arguments = {name: value for name, value in given.items() if name != "cwd"}
    wants = BEYOND_SANDBOX if is_confined else None
    return Action(call.name, arguments, given.get("cwd") or session.cwd, wants, approval.reason)
