"""Sending a message."""

from __future__ import annotations

import os
from pathlib import Path

from moorage.actors.runtime.requests import GiveWay, Reply
from moorage.events.decider.delivery.types import Send, Withdraw
from moorage.events.keys.levels import Need
from moorage.events.model.items import ImageBlock, SkillBlock, TextBlock
from moorage.events.model.operation import Operation
from moorage.events.model.places import own_start
from moorage.events.text.wording import changes_since
from moorage.ops import protocol
from moorage.ops.gateway.commands import ask, do
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.mutations import mutation, mutation_by
from moorage.ops.protocol.delivery import WITHDRAW
from moorage.storage import queries

# What the journal shows for a code review, and what an agent that has none of its own is asked.
CODE_REVIEW = (
    "Review {}. "
    "Change nothing. List the faults that you find, the worst first, each with its file and line."
)
UNCOMMITTED = "the uncommitted changes in this workspace: staged, unstaged and new files"


async def send(call: Call, key: str, operation: Operation, params: protocol.SendParams) -> Reply:
    if _idles_in_no_directory(call, key):
        await ask(call.services.supervisor, key, GiveWay)
    message = Send(operation, params.body.blocks, queue=params.delivery is not None)
    return await do(call, key, message, params.launch_env)


def _idles_in_no_directory(call: Call, key: str) -> bool:
    """Its agent would go on there and fail at all that it tries. A new start says what is wrong."""
    with call.runtime.store.read() as txn:
        found = queries.find(txn, key)
    own = found.summary.session if found else None
    return bool(own and own.status.type == "idle" and not (own.node or os.path.isdir(own.cwd)))


def need_to_send(call: Call, params: protocol.SendParams) -> Need | None:
    """An agent's own process reads a file that a message names, and no sandbox holds that."""
    for block in params.body.blocks:
        if isinstance(block, ImageBlock | SkillBlock) and block.path is not None:
            path, uploads = Path(block.path), call.runtime.folder.images
            is_uploaded = path.is_relative_to(uploads) and ".." not in path.parts
            if not (is_uploaded and isinstance(block, ImageBlock)):
                return Need("console", "Attaching a file of the host's that was not uploaded")
    return None


async def review_code(
    call: Call, key: str, operation: Operation, params: protocol.CodeReviewParams
) -> Reply:
    with call.runtime.store.read() as txn:
        found = queries.find(txn, key)
    start = found and own_start(found.summary.session.worktree, found.summary.session.clone)
    text = CODE_REVIEW.format(changes_since(start) if start else UNCOMMITTED)
    message = Send(operation, (TextBlock(text),), queue=True, code_review=True)
    return await do(call, key, message, params.launch_env)


HANDLERS = (
    Handler(protocol.SEND, "run", mutation_by(send), need_to_send),
    Handler(WITHDRAW, "run", mutation(lambda op, params: Withdraw(op, params.client_message_id))),
    Handler(protocol.CODE_REVIEW, "run", mutation_by(review_code)),
)
