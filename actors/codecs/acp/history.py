"""The history that `session/load` plays back. It looks live, so it stays out of the turn's record.

Prompts have no ids. A mark, which is a digest of a prompt's last words, stands in for one.
"""

from __future__ import annotations

import re

from msgspec.structs import replace

from moorage.actors.codecs import attachments, calls
from moorage.actors.codecs.acp import dialects, tools
from moorage.actors.codecs.acp.wire import Wire
from moorage.actors.codecs.wire import Json, digest, joined_id
from moorage.events.model import observations as seen
from moorage.events.model.items import Body, Message, PastItem, Role, TextBlock

MARKED_CHARS = 256
ROLES: dict[str, Role] = {
    "user_message_chunk": "user",
    "agent_message_chunk": "assistant",
    "agent_thought_chunk": "reasoning",
}
# Gemini CLI plays back its own context, and each call and result, as if somebody had said them.
_GEMINIS_OWN = re.compile(
    r"\A<session_context>\n.*</session_context>\Z|\[Function (Call|Response): [\w.:-]+\]", re.DOTALL
)


def _last_words(text: str) -> str:
    return "".join(text.replace(attachments.WORD_JOINER, "").split())[-MARKED_CHARS:]


def mark_of(text: str) -> str:
    words = _last_words(text)
    return f"{len(words)} {digest(words)[:32]}"


def ends_with(heard: str, mark: str) -> bool:
    return mark_of(heard[len(heard) - int(mark.split()[0]) :]) == mark


def take(wire: Wire, update: Json) -> None:
    link, kind = wire.link, update["sessionUpdate"]
    text = tools.text_of(update["content"]) if kind in ROLES else ""
    if wire.dialect is dialects.GEMINI:
        text = _GEMINIS_OWN.sub("", text)
    if kind == "user_message_chunk" and update["content"]["type"] == "text":
        link.heard = _last_words((link.heard or "") + text)
    if not (link.opening and link.opening.recall):
        return
    if text and not tools.is_foreign(update):
        _take_text(wire, update, text)
    elif kind in ("tool_call", "tool_call_update"):
        _end_message(wire)
        if tools.has_ended(draft := tools.merged(wire, update)):
            _add_call(wire, update["toolCallId"], draft)


def _take_text(wire: Wire, update: Json, text: str) -> None:
    link, kind = wire.link, update["sessionUpdate"]
    stretch = (kind, tools.message_id(update), "")
    if stretch != link.stretch:
        _end_message(wire)
    if link.recalled and isinstance(so_far := link.recalled.body, Message):
        grown = replace(so_far, blocks=(TextBlock(so_far.text + text),))
        link.recalled = replace(link.recalled, body=grown)
    else:
        link.stretch, link.recalled = stretch, _item(wire, Message(ROLES[kind], (TextBlock(text),)))


def _item(wire: Wire, body: Body) -> PastItem:
    link = wire.link
    link.records += 1
    return PastItem(joined_id("legacy", link.agent, link.id, str(link.records)), None, 0, body)


def _end_message(wire: Wire) -> None:
    if wire.link.recalled:
        wire.observe(seen.Recalled((wire.link.recalled,)))
    wire.link.recalled = wire.link.stretch = None


def _add_call(wire: Wire, call_id: str, draft: Json) -> None:
    del wire.link.drafts[call_id]
    call = calls.begun(wire.redactor, call_id, tools.read(wire, draft))
    call = calls.ended(wire.redactor, call, tools.result(draft))
    wire.observe(seen.Recalled((_item(wire, call),)))


def end(wire: Wire) -> None:
    """A call that was open when the agent died is played back as running, and never ends."""
    _end_message(wire)
    for call_id, draft in list(wire.link.drafts.items()):
        _add_call(wire, call_id, draft)
