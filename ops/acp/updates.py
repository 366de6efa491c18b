"""Turns items that keep changing into an editor's updates, each of which is said once."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import Any

from acp import schema

from moorage.events.model.edits import message_item_id
from moorage.events.text.cutting import both_ends, clip, one_line
from moorage.events.text.rule_wording import with_reason
from moorage.events.text.wording import bare_command, directory_of, gist, verdict_in_words
from moorage.ops.client import Approval, Item, Message, Question, Status, TextBlock, ToolCall

ITEMS_REMEMBERED = 4096
TITLE_CHARS = 200

Chunk = schema.UserMessageChunk | schema.AgentMessageChunk | schema.AgentThoughtChunk
Update = Chunk | schema.ToolCallStart | schema.ToolCallProgress
Content = schema.ContentToolCallContent | schema.FileEditToolCallContent
Card = dict[str, Any]  # the fields of a tool call as an editor shows it

_KINDS = {"command": "execute", "edit": "edit", "read": "read", "tool-search": "search"}
_KINDS_BY_NAME = {"grep": "search", "glob": "search", "websearch": "fetch", "webfetch": "fetch"}
_STATUSES = {"running": "in_progress", "completed": "completed", "failed": "failed"}
_REFUSALS = ("decline", "cancel")


def escaped(text: str) -> str:
    """Editors read Markdown, in which quoted words could hide themselves or fetch an image."""
    return re.sub(r"[\\`*_\[<&~]", r"\\\g<0>", one_line(text))


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join((fence, text.removesuffix("\n"), fence))


def note(text: str, message_id: str | None = None) -> schema.AgentMessageChunk:
    """The host's own words, set apart from the agent's."""
    said = _text(f"\n\n> Moorage: {escaped(text)}\n\n")
    return schema.AgentMessageChunk(content=said, message_id=message_id)


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=text)


def _paragraph(markdown: str) -> Content:
    return schema.ContentToolCallContent(content=_text(markdown))


def _hunks(diff: str) -> Iterator[tuple[str, str]]:
    """The old and new text of each. The journal does not hold the rest of the file."""
    for hunk in re.split(r"(?m)^@@.*\n?", diff):
        lines = [line for line in hunk.removesuffix("\n").split("\n") if line[:1] in " +-"]
        old = "".join(f"{line[1:]}\n" for line in lines if line[:1] != "+")
        new = "".join(f"{line[1:]}\n" for line in lines if line[:1] != "-")
        if old != new:
            yield old, new


def _diffs(call: ToolCall | None, asked: Approval | Question | None, cwd: str) -> Iterator[Content]:
    given = call.input if call and call.category == "edit" and isinstance(call.input, dict) else {}
    changes = (asked.changes if isinstance(asked, Approval) else ()) or given.get("changes", ())
    if "head" in given and not changes:
        yield _paragraph("The change is too large to record. It starts:")
        yield _paragraph(fenced(str(given["head"]).replace("\\n", "\n")))
    for change in changes:
        path, diff = posixpath.normpath(posixpath.join(cwd, change["path"])), change["diff"] or ""
        if change["kind"] == "add":
            yield schema.FileEditToolCallContent(path=path, new_text=diff)
        elif change["kind"] == "delete":
            yield _paragraph(escaped(f"Deletes {path}"))
            yield schema.FileEditToolCallContent(path=path, old_text=diff, new_text="")
        else:
            for old, new in _hunks(diff):
                yield schema.FileEditToolCallContent(path=path, old_text=old, new_text=new)
        if "movePath" in change:
            yield _paragraph(escaped(f"Moves {path} to {change['movePath']}"))


def _output(call: ToolCall) -> Iterator[Content]:
    if call.output and call.output.head:
        yield _paragraph(fenced(both_ends(call.output)))
    if call.exit_code:
        yield _paragraph(f"Exit code {call.exit_code}.")


def _title(call: ToolCall, cwd: str) -> str:
    return f"{call.summary.label} " * (call.category != "command") + gist(call, cwd)


def _standing(asked: Approval | Question) -> str | None:
    """What the Guardian or a person has made of a request so far."""
    review, settled = asked.review if isinstance(asked, Approval) else None, asked.resolution
    if review and (verdict := review.assessment):
        word = "Allowed" if verdict.outcome == "allow" else "Denied"
        said = f"{word} by the Guardian ({verdict_in_words(verdict)}): {verdict.rationale}"
        if review.overridden_by:
            return f"{said} {review.overridden_by} has overridden that, for the next try."
        is_denied = review.status == "denied"
        return f"{said} To allow it once: moorage approve {review.id}" if is_denied else said
    if isinstance(asked, Approval) and (ruling := asked.answered_by_rule):
        return f"{'Allowed' if ruling.decision == 'allow' else 'Denied'} by {with_reason(ruling)}"
    if settled.state == "pending":
        return "The Guardian is reviewing." if review and review.status == "inProgress" else None
    if settled.state == "cancelled":
        return "No longer asked."
    labels = {option.id: option.label for option in asked.options}
    chosen = settled.selected_option_id or ""
    return f"Answered by {settled.resolved_by}: {labels.get(chosen, chosen)}"


def _request(asked: Approval | Question, call: ToolCall | None, cwd: str) -> Iterator[Content]:
    if isinstance(asked, Question):
        yield _paragraph(escaped(asked.question))
        for option in asked.options if asked.resolution.state == "pending" else ():
            if option.description not in (None, option.label):
                yield _paragraph(escaped(f"{option.label}: {option.description}"))
    elif call is None or asked.resolution.state == "pending":
        # A title is clipped, and whoever decides must see all of the action.
        if asked.detail:
            yield _paragraph(fenced(bare_command(asked.detail)))
        if (where := directory_of(asked, call)) and where != cwd:
            yield _paragraph(escaped(f"In {where}"))
        if asked.reason and asked.reason != asked.detail:
            yield _paragraph(escaped(f"Reason: {asked.reason}"))
    if standing := _standing(asked):
        yield _paragraph(escaped(standing))


def card(call: ToolCall | None, asked: Approval | Question | None, cwd: str) -> Card:
    """A call, with the approval that it needs. A request that has no call gets a card too."""
    content = [*(_request(asked, call, cwd) if asked else ()), *_diffs(call, asked, cwd)]
    is_waiting = asked is not None and asked.resolution.state == "pending"
    if call is None:
        assert asked is not None
        is_refused = (
            isinstance(asked, Approval) and asked.resolution.selected_option_id in _REFUSALS
        )
        ended = "failed" if is_refused or asked.resolution.state == "cancelled" else "completed"
        title = asked.title if isinstance(asked, Approval) else asked.question
        return {
            "title": clip(one_line(title), TITLE_CHARS),
            "kind": "other",
            "status": "pending" if is_waiting else ended,
            "content": content,
        }
    return {
        "title": clip(one_line(_title(call, cwd)), TITLE_CHARS),
        "kind": _KINDS.get(call.category)
        or _KINDS_BY_NAME.get(call.summary.label.lower(), "other"),
        "status": "pending" if is_waiting and call.state == "running" else _STATUSES[call.state],
        "content": [*content, *_output(call)],
        "locations": [schema.ToolCallLocation(path=path) for path in _paths(call, cwd)],
        "raw_input": call.input,
    }


def _paths(call: ToolCall, cwd: str) -> tuple[str, ...]:
    given = call.input if call.category == "read" and isinstance(call.input, dict) else {}
    named = (given.get(key) for key in ("path", "file_path", "filePath"))
    read = tuple(posixpath.join(cwd, path) for path in named if isinstance(path, str))
    return call.summary.paths or read


def card_id(item_id: str, asked: Approval | Question) -> str:
    return (asked.tool_item_id if isinstance(asked, Approval) else None) or item_id


class Translator:
    """Remembers what one editor has been told of one session. It does no I/O."""

    def __init__(self, cwd: str) -> None:
        self._cwd = cwd
        # By sequence, since a message may get another id at its end.
        self._seen: dict[int, Item] = {}
        self._forgotten_through = -1
        self._calls: dict[str, ToolCall] = {}
        self._asked: dict[str, Approval | Question] = {}
        self._cards: dict[str, Card] = {}
        self._message_ids: dict[int, str] = {}
        self._typed_here: set[str] = set()

    def typed_here(self, client_message_id: str) -> None:
        """The editor shows its own prompts, so this one is not sent back."""
        self._typed_here.add(message_item_id(client_message_id))

    def call(self, item_id: str) -> ToolCall | None:
        return self._calls.get(item_id)

    def translate(self, items: Iterable[Item]) -> list[Update]:
        updates: list[Update] = []
        for item in items:
            before = self._seen.get(item.sequence)
            if before is None and item.sequence <= self._forgotten_through:
                continue
            if before and before.item_id == item.item_id and item.revision <= before.revision:
                continue
            self._seen[item.sequence] = item
            updates += self._changed(item, before)
            if len(self._seen) > ITEMS_REMEMBERED:
                self._forget(self._seen.pop(next(iter(self._seen))))
        return updates

    def _forget(self, item: Item) -> None:
        self._forgotten_through = max(self._forgotten_through, item.sequence)
        self._message_ids.pop(item.sequence, None)
        self._typed_here.discard(item.item_id)
        body = item.body
        key = card_id(item.item_id, body) if isinstance(body, Approval) else item.item_id
        for table in (self._calls, self._asked, self._cards):
            table.pop(key, None)

    def _changed(self, item: Item, before: Item | None) -> Iterator[Update]:
        match body := item.body:
            case Message(role="user"):
                is_from_host = body.origin in ("goal", "host")
                if not (before or is_from_host or item.item_id in self._typed_here):
                    yield from _user_chunks(body, str(item.sequence))
            case Message():
                yield from self._growth(item, body, before)
            case ToolCall(category="ask-user-question"):
                pass  # its questions are shown instead
            case ToolCall():
                self._calls[item.item_id] = body
                yield from self._card(item.item_id)
            case Approval() | Question():
                self._asked[key := card_id(item.item_id, body)] = body
                yield from self._card(key)
            case Status() if not (before and before.body == body) and (said := _news(body)):
                yield note(said, f"{item.sequence}.{item.revision}")

    def _growth(self, item: Item, body: Message, before: Item | None) -> Iterator[Update]:
        sent = before.body.text if before and isinstance(before.body, Message) else ""
        if sent.startswith(body.text):
            return
        if body.text.startswith(sent):
            rest = body.text[len(sent) :]
        else:  # its end has replaced what was streamed, and a chunk cannot be taken back
            rest = f"\n\n{body.text}"
            self._message_ids[item.sequence] = f"{item.sequence}.{item.revision}"
        kind = schema.AgentMessageChunk if body.role == "assistant" else schema.AgentThoughtChunk
        message_id = self._message_ids.get(item.sequence, str(item.sequence))
        yield kind(content=_text(rest), message_id=message_id)

    def _card(self, key: str) -> Iterator[Update]:
        before = self._cards.get(key)
        now = self._cards[key] = card(self._calls.get(key), self._asked.get(key), self._cwd)
        if before is None:
            yield schema.ToolCallStart(tool_call_id=key, **now)
        elif changed := {name: value for name, value in now.items() if before.get(name) != value}:
            yield schema.ToolCallProgress(tool_call_id=key, **changed)


def _user_chunks(message: Message, message_id: str) -> Iterator[Update]:
    said = (each.text if isinstance(each, TextBlock) else "[attachment]" for each in message.blocks)
    yield schema.UserMessageChunk(content=_text("\n".join(said)), message_id=message_id)


def _news(status: Status) -> str | None:
    """A turn that goes well is no news. One that fails must be seen after a load too."""
    if (turn := status.turn_lifecycle) is None:
        return status.text
    if turn.error:
        return f"The turn failed: {turn.error.message}"
    return status.text if turn.state == "unverifiable" else None
