"""Listing a session's checkpoints."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress

from moorage.actors.machine.checkpoints import store as stores
from moorage.actors.machine.site import HeldUpError
from moorage.events.model.checkpoints import Capture, Kept, Shelf, failed
from moorage.events.model.identity import Identity
from moorage.events.model.items import Message
from moorage.ops import protocol
from moorage.ops.gateway.handler import Call, Handler
from moorage.storage import checkpoints, log, queries
from moorage.storage.journal import Journal
from moorage.storage.store import Store

PROMPT_CHARS = 200
GONE = failed("Its files have been erased.")

# The captures that a session's machine still has, or None if that cannot be asked.
Survey = Callable[[Identity, Shelf], Collection[str] | None]


def listed(store: Store, session_id: str, survey: Survey) -> protocol.CheckpointList:
    """It blocks."""
    with store.read() as txn:
        journal, loaded = queries.pages(txn, session_id).journal, log.load(txn, session_id.lower())
        kept = checkpoints.kept(txn, loaded)
        prompts = [_prompt(journal, each) for each in kept]
    shelf = loaded.state.shelf
    there = survey(loaded.state.identity, shelf) if shelf and kept else None
    found, is_comparable = [], True
    for each, prompt in zip(kept, prompts, strict=True):
        is_gone = there is not None and each.capture.name and each.capture.name not in there
        lacks = GONE if is_gone else each.capture
        found.append(_shown(each, lacks, prompt, is_comparable=is_comparable))
        is_comparable = each.capture.name is not None
    return protocol.CheckpointList(tuple(found))


def _prompt(journal: Journal, kept: Kept) -> str | None:
    item = journal.item(item_id) if (item_id := kept.moment.prompt_item_id) else None
    return item.body.text[:PROMPT_CHARS] if item and isinstance(item.body, Message) else None


def _shown(
    kept: Kept, lacks: Capture, prompt: str | None, *, is_comparable: bool
) -> protocol.Checkpoint:
    own, moment = kept.capture, kept.moment
    is_counted = is_comparable and own.name is not None
    return protocol.Checkpoint(
        turn=moment.turn,
        at=kept.at,
        files=own.files if is_counted else None,
        insertions=own.insertions if is_counted else None,
        deletions=own.deletions if is_counted else None,
        missing=lacks.missing,
        missing_count=lacks.missing_count,
        head=own.head,
        turn_id=moment.turn_id,
        prompt=prompt,
        rewound_to=moment.rewound_to,
    )


async def list_checkpoints(call: Call, params: protocol.SessionParams) -> protocol.CheckpointList:
    def survey(identity: Identity, shelf: Shelf) -> Collection[str] | None:
        with suppress(HeldUpError):
            return call.runtime.machine(identity).do(stores.names, shelf)
        return None

    return await asyncio.to_thread(listed, call.runtime.store, params.session_id, survey)


HANDLERS = (Handler(protocol.CHECKPOINTS, "read", list_checkpoints),)
