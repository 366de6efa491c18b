"""Codex's items as they start, stream and complete."""

from __future__ import annotations

import zlib

from msgspec.structs import replace

from moorage.actors.codecs import asking, calls
from moorage.actors.codecs.codex import spending, subagents, tools, unreported
from moorage.actors.codecs.codex.wire import TURNS_REMEMBERED, Entry, Wire
from moorage.actors.codecs.wire import Json, digest, keep_newest, opaque_id, optional, required
from moorage.events.model import observations as seen
from moorage.events.model.items import Message, Phase, TextBlock
from moorage.events.task_tools.tools import NAMESPACE
from moorage.events.text.cutting import cut

OPEN_ITEMS_KEPT = 1024
DONE_ITEMS_KEPT = 24
# While a command runs, this much of its output is streamed. Its end brings the whole.
MAX_STREAMED_CHARS = 256 * 1024
MAX_HELD_CHARS = 16 * 1024

_PART_BREAK = "\n\n"
_IN_WORDS = {"enteredReviewMode": "Code review began", "exitedReviewMode": "Code review ended"}


def mcp_key(params: Json, reading: calls.Reading) -> str:
    """An MCP call's approval does not name its item."""
    return digest(params.get("threadId"), reading.name, reading.input or {})[:32]


def _entry(wire: Wire, params: Json, own_id: object, item_type: str, *, starts: bool) -> Entry:
    link, item_key, turn_id = wire.link, wire.item_key(params, own_id), wire.turn_of(params)
    link.announced.pop(item_key, None)
    known = link.items.get(item_key)
    # Ids come from the model server, which may use one again in a later turn.
    if known and (
        known.turn_id == turn_id or not params.get("turnId") or not (starts or known.done)
    ):
        return known
    if item_type in ("userMessage", "agentMessage") and not wire.is_foreign(params):
        index = link.messages_in_turn.get(turn_id or "", 0)
        link.messages_in_turn[turn_id or ""] = index + 1
        keep_newest(link.messages_in_turn, TURNS_REMEMBERED)
        item_id = wire.message_id(turn_id, index) if turn_id else opaque_id(item_key, turn_id)
        entry = Entry(item_id, turn_id, "user" if item_type == "userMessage" else "assistant")
    elif item_type == "reasoning":
        entry = Entry(opaque_id(item_key, turn_id), turn_id, "reasoning")
    else:
        is_tool = tools.is_tool(item_type)
        entry = Entry(opaque_id(item_key, turn_id), turn_id, "tool" if is_tool else "other")
    link.items.pop(item_key, None)
    link.items[item_key] = entry
    keep_newest(link.items, OPEN_ITEMS_KEPT)
    return entry


def on_started(wire: Wire, params: Json) -> None:
    item = params["item"]
    foreign = wire.is_foreign(params)
    if item["type"] == "subAgentActivity":
        subagents.on_activity(wire, item)
        return
    if item["type"] == "contextCompaction":
        spending.on_compacting(wire, params)
    if foreign and not tools.is_tool(item["type"]):
        return
    entry = _entry(wire, params, item["id"], item["type"], starts=True)
    if entry.done:
        return
    if entry.kind == "tool":
        unreported.on_command(wire, params)
        reading = tools.read(item, wire.link.cwd or "/")
        call = calls.begun(wire.redactor, item["id"], reading)
        entry.detail = cut(calls.gist(wire.redactor, reading), asking.MAX_SHOWN_BYTES)
        if item["type"] == "fileChange":
            entry.changes = required(reading.input, dict)["changes"]
        elif item["type"] == "mcpToolCall":
            entry.mcp_key = mcp_key(params, reading)
        wire.observe(seen.ToolSeen(entry.item_id, entry.turn_id, call, foreign))
        return
    if item["type"] == "enteredReviewMode" and entry.turn_id:
        wire.link.inner_turn = (entry.turn_id, entry.turn_id)  # until its `turn/started`
        return
    entry.phase = phase(item)
    unreported.flush(wire, params)
    wire.observe(seen.ItemBegan(entry.turn_id))
    if entry.kind == "user":
        _echo(wire, entry, item)


def on_completed(wire: Wire, params: Json) -> None:
    item = params["item"]
    foreign = wire.is_foreign(params)
    if item["type"] == "contextCompaction":
        spending.read_compaction(wire, params)
    if item["type"] == "subAgentActivity" or (foreign and not tools.is_tool(item["type"])):
        return
    if item["type"] == "collabAgentToolCall" and item.get("tool") == "spawnAgent":
        for thread_id in item.get("receiverThreadIds") or ():
            started = {"kind": "started", "agentThreadId": thread_id, "model": item.get("model")}
            subagents.on_activity(wire, started)
    entry = _entry(wire, params, item["id"], item["type"], starts=False)
    if entry.done:
        return
    if entry.kind == "tool":
        call = calls.begun(wire.redactor, item["id"], tools.read(item, wire.link.cwd or "/"))
        call = calls.ended(wire.redactor, call, tools.result(item))
        if call.output is None and entry.held:
            wire.observe(seen.OutputGrew(entry.item_id, wire.redactor.text(entry.held)))
        wire.observe(seen.ToolSeen(entry.item_id, entry.turn_id, call, foreign))
    elif entry.kind == "user":
        _user_message_done(wire, entry, item)
    elif entry.kind == "assistant" and item.get("questions"):
        _ask_without_waiting(wire, entry, item["questions"])
    elif entry.kind != "other":
        _agent_message_done(wire, entry, item)
    elif item["type"] == "functionCallOutput" and item.get("namespace") == NAMESPACE:
        _output_taken(wire, entry, item)
    elif item["type"] == "contextCompaction":
        on_compacted(wire, params, "item")
    else:
        note = wire.unmodelled(item["type"], item)
        note = replace(note, text=_IN_WORDS.get(item["type"], note.text))
        wire.observe(seen.Noted(entry.item_id, entry.turn_id, note))
    entry.done, entry.held, entry.detail, entry.changes, entry.mcp_key = True, "", None, None, None
    for old in [name for name, each in wire.link.items.items() if each.done][:-DONE_ITEMS_KEPT]:
        del wire.link.items[old]


def forget_unfinished_text(wire: Wire, ended_turn_id: str | None) -> None:
    """Messages cut off by an interrupt never complete. Those of the last turn may yet."""
    wire.link.items = {
        name: entry
        for name, entry in wire.link.items.items()
        if entry.kind == "tool" or entry.turn_id == ended_turn_id
    }


def _prove(wire: Wire, entry: Entry, message_id: str) -> None:
    """Codex echoes a message only once it is in the rollout."""
    wire.observe(seen.Echoed(message_id, seen.Receipt(entry.turn_id, entry.item_id)))
    wire.observe(seen.Saved(message_id))


def _echo(wire: Wire, entry: Entry, item: Json) -> bool:
    if client_id := optional(item.get("clientId"), str):
        _prove(wire, entry, client_id)
    return bool(client_id)


def _output_taken(wire: Wire, entry: Entry, item: Json) -> None:
    link, text = wire.link, digest(item.get("output"))[:32]
    if item["id"] == link.mark.output:
        return
    if sent := next((name for name in link.outputs if name.startswith(text)), None):
        _prove(wire, entry, link.outputs.pop(sent))
    link.mark.output = required(item["id"], str)
    wire.keep_mark()


def _user_message_done(wire: Wire, entry: Entry, item: Json) -> None:
    opens_own_turn = entry.item_id == wire.message_id(wire.link.own_turn_id, 0)
    if not _echo(wire, entry, item) and not opens_own_turn:
        texts = (optional(part.get("text"), str) for part in item.get("content") or ())
        body = Message("user", tuple(TextBlock(text) for text in texts if text), origin="host")
        wire.observe(seen.MessageDone(entry.item_id, entry.turn_id, body))


def _ask_without_waiting(wire: Wire, entry: Entry, questions: list[Json]) -> None:
    for index, each in enumerate(questions):
        options = [{"label": label} for label in each.get("options") or ()]
        asked = {"question": each["title"], "options": options}
        body = asking.question(wire.redactor, asked, str(index), takes_text=True)
        body = replace(body, blocking=False)
        wire.observe(seen.Asked(f"{entry.item_id}\n{index}", None, body, foreign=True))


def _agent_message_done(wire: Wire, entry: Entry, item: Json) -> None:
    if entry.kind == "assistant":
        text = optional(item.get("text"), str) or ""
        body = Message("assistant", (), phase(item) or entry.phase)
    else:
        text = _PART_BREAK.join(required(part, str) for part in item.get("summary") or ())
        raw = tuple(required(part, str) for part in item.get("content") or ())
        body = Message("reasoning", (), raw_reasoning=raw or None)
    same = (len(text), zlib.crc32(text.encode())) == (entry.chars, entry.crc)
    streamed = entry.chars > 0 and (same or not text)
    if text and not streamed:
        body = Message(body.role, (TextBlock(text),), body.phase, body.raw_reasoning)
    wire.observe(seen.MessageDone(entry.item_id, entry.turn_id, body, streamed))


def phase(item: Json) -> Phase | None:
    named: Phase | None = item.get("phase")
    return named if named in ("commentary", "final_answer") else None


def delta_text(params: Json) -> str:
    delta = params.get("delta")
    inner = delta if isinstance(delta, dict) else {}
    candidates = (
        delta,
        *(inner.get(name) for name in ("text", "value", "content")),
        *(params.get(name) for name in ("text", "chunk", "content")),
    )
    return next((each for each in candidates if isinstance(each, str)), "")


def on_text(wire: Wire, params: Json, item_type: str) -> None:
    entry = _entry(wire, params, params.get("itemId", item_type), item_type, starts=False)
    if entry.done or entry.kind not in ("assistant", "reasoning"):
        return
    text, part = delta_text(params), optional(params.get("summaryIndex"), int) or 0
    if part != entry.part and entry.chars:
        text = _PART_BREAK + text
    entry.part, entry.chars = part, entry.chars + len(text)
    entry.crc = zlib.crc32(text.encode(), entry.crc)
    wire.observe(seen.TextGrew(entry.item_id, entry.turn_id, entry.kind, text, entry.phase))


def on_output(wire: Wire, params: Json) -> None:
    entry = wire.link.items.get(wire.item_key(params, params["itemId"]))
    if entry is None or entry.kind != "tool":
        if not wire.is_foreign(params):
            wire.observe(seen.ItemBegan(wire.turn_of(params)))
    elif not entry.done and entry.chars < MAX_STREAMED_CHARS:
        released, entry.held = wire.redactor.release(entry.held + delta_text(params))
        entry.chars += len(released)
        if len(entry.held) > MAX_HELD_CHARS:
            entry.chars = MAX_STREAMED_CHARS
        if entry.chars >= MAX_STREAMED_CHARS:
            entry.held = ""
        if released:
            wire.observe(seen.OutputGrew(entry.item_id, released))


def on_compacted(wire: Wire, params: Json, form: str) -> None:
    """Codex may report one compaction both as an item and as a notice."""
    counts, turn_id = wire.link.compactions, wire.turn_of(params) or wire.link.last_turn_id or ""
    lead = counts.get(turn_id, 0)  # items seen, less notices seen
    counts[turn_id] = lead + (1 if form == "item" else -1)
    keep_newest(counts, TURNS_REMEMBERED)
    if abs(counts[turn_id]) > abs(lead):
        wire.observe(seen.Compacted())
