"""The timeline as one self-contained page."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Iterator
from importlib.resources import files
from string import Template
from typing import Any

from msgspec.structs import replace

from moorage.events.decider.kinds import SESSION
from moorage.events.decider.schema import Event
from moorage.events.model.edits import Grow, Put, Revise
from moorage.events.model.items import Approval, Item, Message, Question, ToolCall
from moorage.events.text.cutting import as_json, both_ends, clip
from moorage.events.text.wording import agent_name, bare_command, printable, what_is_asked
from moorage.ops.errors import UsageError
from moorage.ops.replay import snapshot
from moorage.ops.replay.log_source import Recording
from moorage.ops.replay.playback import Playback, steps
from moorage.ops.replay.selection import Selection
from moorage.ops.replay.timeline import Entry, Timeline

MAX_ENTRIES = 10_000
MAX_TEXT_CHARS = 4000


def page(recording: Recording, selection: Selection, playback: Playback, *, frames: bool) -> str:
    timeline = Timeline(recording, selection)
    moments: dict[int, dict[str, Any]] = {}
    entries = list(_entries(recording, selection, timeline, playback, moments))
    shown = list(timeline.with_frames(entries)) if frames else entries
    _check_count(len(shown))
    if not shown:
        raise UsageError("Nothing matches, so no page was written.")
    identity = recording.identity
    title = (
        playback.state.lifecycle.title or playback.state.lifecycle.preview or identity.session_id
    )
    data = {
        "title": _safe(clip(title, 100)),
        "about": _safe(f"{identity.session_id} · {agent_name(identity.agent)} · {identity.cwd}"),
        "steps": [_step(entry) | moments.get(id(entry), {}) for entry in shown],
    }
    assets = files("moorage.ops.replay") / "page"
    script, style = ((assets / name).read_text("utf-8") for name in ("page.js", "page.css"))
    return Template((assets / "page.html").read_text("utf-8")).substitute(
        script=script,
        style=style,
        script_hash=_hash(script),
        style_hash=_hash(style),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _check_count(count: int) -> None:
    if count > MAX_ENTRIES:
        raise UsageError(
            f"A page holds {MAX_ENTRIES:,} entries. Narrow it with --since, --until or --turn."
        )


def _entries(
    recording: Recording,
    selection: Selection,
    timeline: Timeline,
    playback: Playback,
    moments: dict[int, dict[str, Any]],
) -> Iterator[Entry]:
    """Notes in `moments`, for each entry, the state and the items that changed since the last."""
    changed: dict[str, None] = {}
    last_words = None
    for step in steps(selection.commits(recording)):
        for number, event in enumerate(step.commit.events, step.first_number):
            playback.play(step._replace(commit=replace(step.commit, events=(event,))))
            entry = timeline.entry(step, number)
            if entry or moments:
                changed |= dict.fromkeys(_item_ids(event))
            if entry:
                words = {
                    name: _safe(text) for name, text in snapshot.in_words(playback.state).items()
                }
                items = filter(None, map(playback.journal.item, changed))
                moments[id(entry)] = {"items": list(map(_item, items))}
                moments[id(entry)] |= {"state": words} if words != last_words else {}
                changed, last_words = {}, words
                _check_count(len(moments))
                yield entry


def _item_ids(event: Event) -> list[str]:
    return [
        edit.item_id for edit in SESSION.edits(event, 0) if isinstance(edit, Put | Grow | Revise)
    ]


def _step(entry: Entry) -> dict[str, Any]:
    lane = entry.kind if entry.kind in ("tool", "frame") else entry.party
    return {
        "seq": entry.label,
        "at": entry.at,
        "lane": lane,
        "who": _safe(entry.who),
        "kind": entry.kind,
        "text": _safe(entry.text),
        "trouble": entry.trouble,
    }


def _item(item: Item) -> dict[str, Any]:
    kind: str
    label: str
    match body := item.body:
        case Message():
            kind, text = body.role, body.text
            label = f"{kind} · {body.sent_by}" if body.sent_by else kind
        case ToolCall():
            given = body.input if isinstance(body.input, dict) else {}
            diffs = (
                [f"{each['path']}\n{each['diff']}" for each in given.get("changes", ())]
                if body.category == "edit"
                else []
            )
            what = (
                f"$ {bare_command(str(given['command']))}"
                if "command" in given
                else as_json(body.input)
            )
            text = "\n".join([*(diffs or [what]), both_ends(body.output)])
            kind, label = "tool", f"{body.summary.label} · {body.state}"
        case Approval() | Question():
            settled = body.resolution
            by = (
                f"{settled.selected_option_id}, by {settled.resolved_by}"
                if settled.resolved_by
                else ""
            )
            kind, label = "approval", f"{type(body).__name__.lower()} · {by or settled.state}"
            text = what_is_asked(body)
        case _:
            error = body.turn_lifecycle and body.turn_lifecycle.error
            kind, label = "status", "turn" if body.turn_lifecycle else "note"
            text = f"{body.text}: {error.message}" if error else body.text
    return {
        "order": item.sequence,
        "kind": kind,
        "label": _safe(label),
        "text": _safe(text.strip()),
    }


def _safe(text: str) -> str:
    """Short, and with nothing in it that could reorder a line."""
    half = MAX_TEXT_CHARS // 2
    if len(text) > MAX_TEXT_CHARS:
        text = f"{text[:half]}\n[… {len(text) - 2 * half:,} characters …]\n{text[-half:]}"
    return printable(text)


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
