"""How the agent's output is shown."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.events.decider.agent_process.show import ends_agent
from moorage.events.decider.agent_process.types import AgentEnded
from moorage.events.decider.approvals.types import PromptSettled
from moorage.events.decider.guardian.types import ReviewEnded
from moorage.events.decider.output.types import (
    MessageWritten,
    NoteWritten,
    OutputAppended,
    OutputEvent,
    TextAppended,
    ToolAbandoned,
    ToolWritten,
)
from moorage.events.decider.schema import Command, Commit, Event
from moorage.events.decider.turns.show import latest_input_of, turn_of
from moorage.events.model.edits import Edit, Grow, Put, Revise
from moorage.events.model.items import Message, ToolCall
from moorage.events.model.show import Cause, Show, Story, Told, latest
from moorage.events.text.cutting import clip
from moorage.events.text.wording import PLACEMENT, bare_command

SUBJECT_CHARS = 80


def words(event: OutputEvent, story: Story) -> Told:
    match event:
        case TextAppended(role=role, text=text):
            return Told("agent", "text", f"{'thinks' if role == 'reasoning' else 'says'}: {text}")
        case OutputAppended(text=text):
            return Told("agent", "tool", f"output: {text}")
        case ToolWritten(item_id, _, call, first) if call.state == "running":
            story.remember(item_id, clip(subject := _subject(call), SUBJECT_CHARS))
            return Told("agent", "tool", f"starts {subject}")
        case ToolWritten(item_id, _, call, first):
            story.subjects.pop(item_id, None)
            subject = _subject(call) if first else clip(_subject(call), SUBJECT_CHARS)
            code = "" if call.exit_code is None else f" (exit {call.exit_code})"
            return Told("agent", "tool", f"{call.state}{code}: {subject}", call.state == "failed")
        case MessageWritten(body=body, streamed=False):
            verb = {"reasoning": "thinks", "user": "was told elsewhere"}.get(body.role, "says")
            return Told("agent", "text", f"{verb}: {body.text}")
        case ToolAbandoned(item_id, lives_on):
            subject = story.subjects.get(item_id, ("a tool call", 0))[0]
            how = "outlasts its turn" if lives_on else "is cut off"
            return Told("host", "tool", f"{subject} {how}", not lives_on)
        case NoteWritten(body=note) if note.presentation == "guardian-warning":
            return Told("host", "approval", None)  # the review's own events say as much
        case NoteWritten(body=note) if note.presentation == PLACEMENT:
            return Told("host", "agent", None)  # likewise the agent's own events
        case NoteWritten(body=note) if note.presentation != "cancel":
            return Told("agent", "text", f"notes: {note.text}", note.tone == "warning")
    return Told("agent", "text", None)


def _subject(call: ToolCall) -> str:
    command = call.input.get("command") if isinstance(call.input, dict) else None
    is_command = call.category == "command" and isinstance(command, str)
    return f"{call.summary.label} {bare_command(str(command)) if is_command else call.summary.body}"


def cause(event: OutputEvent, commit: Commit) -> Cause | None:
    match event:
        case NoteWritten() if isinstance(commit.input, Command):
            return None
        case NoteWritten(body=note) if note.presentation == "guardian-warning":
            return latest(ReviewEnded)
        case ToolAbandoned(item_id):
            return latest(AgentEnded) if ends_agent(commit) else start_of(item_id)
        case ToolWritten(item_id, first=False) | OutputAppended(item_id):
            return _answer_or_start_of(item_id)
        case NoteWritten():
            return turn_of(event.turn_id)
    return latest_input_of(event.turn_id)


def start_of(item_id: str) -> Cause:
    return lambda e: isinstance(e, ToolWritten) and e.first and e.item_id == item_id


def _answer_or_start_of(item_id: str) -> Cause:
    def test(event: Event) -> bool | None:
        if isinstance(event, PromptSettled):
            return event.tool_item_id == item_id and event.resolution.state == "resolved"
        return start_of(item_id)(event)

    return test


def edits(event: OutputEvent, at: int) -> Iterator[Edit]:
    match event:
        case TextAppended(item_id, turn_id, role, text, phase):
            yield Grow(item_id, text, turn_id, Message(role, (), phase))
        case OutputAppended(item_id, text):
            yield Grow(item_id, text)
        case MessageWritten(item_id, turn_id, message, streamed, was):
            yield Put(item_id, turn_id, message, keep_appended=streamed, was=was)
        case ToolWritten(item_id, turn_id, call):
            yield Put(item_id, turn_id, call, keep_appended=call.output is None)
        case ToolAbandoned(item_id):
            yield Revise(item_id, {"state": "failed"})
        case NoteWritten(item_id, turn_id, note):
            yield Put(item_id, turn_id, note)


SHOW = Show(OutputEvent, words, cause, edits)
