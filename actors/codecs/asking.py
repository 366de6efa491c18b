"""Any agent's requests as the journal's approvals and questions."""

from __future__ import annotations

from moorage.actors.codecs import calls
from moorage.actors.codecs.wire import Json, optional, required
from moorage.events.model.items import PENDING, Approval, Option, Question
from moorage.events.text.cutting import as_json, cut
from moorage.events.text.redaction import Redactor

MAX_SHOWN_BYTES = 2**20  # more than a model can write at once

ACCEPT = Option("accept", "Allow")
ALWAYS = Option("acceptForSession", "Allow for this session")
DECLINE = Option("decline", "Deny")
CANCEL = Option("cancel", "Deny and stop")
OPTIONS = (ACCEPT, ALWAYS, DECLINE, CANCEL)
JUST_ONCE = (ACCEPT, DECLINE, CANCEL)

TITLES = {"command": "Run a command?", "edit": "Apply file changes?"}
OTHER_ACTION = "Approve this action?"
DENIED = "The user did not allow this."
NEVER_ASKED = "This needs an approval, and nobody is asked in this session."


def shown(redactor: Redactor, text: str | None) -> str | None:
    return cut(redactor.action(text), MAX_SHOWN_BYTES) if text else None


def approval(
    redactor: Redactor, reading: calls.Reading, tool_item_id: str | None, reason: str | None
) -> Approval:
    if title := TITLES.get(reading.category):
        detail = calls.gist(redactor, reading)
    else:
        detail = f"{redactor.text(reading.name)}: {as_json(redactor.value(reading.input))}"
    title, detail = title or OTHER_ACTION, cut(detail, MAX_SHOWN_BYTES)
    return Approval(title, detail, OPTIONS, PENDING, tool_item_id, shown(redactor, reason))


def question(redactor: Redactor, asked: Json, question_id: str, *, takes_text: bool) -> Question:
    options = []
    for each in asked.get("options") or ():
        label = shown(redactor, required(each["label"], str)) or ""
        about = shown(redactor, optional(each.get("description"), str))
        options.append(Option(label, label, about))
    text = shown(redactor, required(asked["question"], str)) or ""
    free = question_id if takes_text or not options else None
    return Question(text, tuple(options), PENDING, free)
