"""Streamed text, and the notices and errors that agents send as if they were text."""

from __future__ import annotations

import re

from moorage.actors.codecs.acp import dialects, history, tools
from moorage.actors.codecs.acp.wire import Wire
from moorage.actors.codecs.wire import MAX_REASON_CHARS, Json, opaque_id
from moorage.events.model import observations as seen
from moorage.events.model.items import Message, TextBlock

ANSWER = "agent_message_chunk"

_CLAUDES_ERROR = re.compile(r"(Failed to authenticate\. )?API Error: ")
_GEMINIS_RETRY = re.compile(r"\[Retry \d+/\d+\] ")  # a model's own thought starts with **
_QWENS_NOTICES = ("background_task_completed", "background_notification")


def on_chunk(wire: Wire, kind: str, update: Json) -> None:
    prompt, dialect, text = wire.link.prompt, wire.dialect, tools.text_of(update["content"])
    if not text or tools.is_foreign(update):  # a sub-agent's answer is its call's result
        return
    restarts = tools.meta_of(update).get("retry")
    if dialect is dialects.GEMINI and kind != ANSWER and (restarts or _GEMINIS_RETRY.match(text)):
        if restarts:
            wire.abandon_texts()
            wire.link.stretch = None
        wire.note_retry(text.strip("_[]") if restarts else text)
    elif dialect is dialects.QWEN and tools.meta_of(update).get("source") in _QWENS_NOTICES:
        wire.say(text, "provider-notice")
    elif prompt and prompt.trouble is not None and tools.message_id(update) is None:
        prompt.trouble = (prompt.trouble + text)[:MAX_REASON_CHARS]
    elif wire.link.compacting:  # its summary streams like an answer
        return
    elif prompt and dialect is dialects.CLAUDE and kind == ANSWER and _CLAUDES_ERROR.match(text):
        release(wire)
        prompt.doubted, prompt.doubted_id = text, tools.message_id(update)
    else:
        release(wire)
        _grow(wire, kind, tools.message_id(update), text)


def release(wire: Wire) -> None:
    """No error has followed the text that looked like one, so the model did say it."""
    prompt = wire.link.prompt
    if prompt and (text := prompt.doubted):
        prompt.doubted = None
        _grow(wire, ANSWER, prompt.doubted_id, text)


def _grow(wire: Wire, kind: str, message_id: str | None, text: str) -> None:
    """Text has no end marker. Another kind, another id or a tool call ends it."""
    link, role = wire.link, history.ROLES[kind]
    if link.prompt:
        link.prompt.worked = True
    if link.stretch is None or link.stretch[:2] != (kind, message_id):
        end(wire)
        link.records += 1
        link.stretch = (kind, message_id, opaque_id(link.run_id, link.records))
    if link.turn_id:
        wire.grow_text(link.stretch[2], role, text)
    else:  # no reply will come to end a turn, so none is opened
        wire.observe(seen.MessageDone(link.stretch[2], None, Message(role, (TextBlock(text),))))
        link.stretch = None


def end(wire: Wire) -> None:
    if (stretch := wire.link.stretch) and stretch[2] in wire.link.texts:
        wire.finish_text(stretch[2])
    wire.link.stretch = None
