"""Sending a message."""

from __future__ import annotations

from moorage.events.decider.delivery.types import Send
from moorage.events.model.items import TextBlock
from moorage.events.model.operation import Operation
from moorage.ops import protocol
from moorage.ops.gateway.handler import Handler
from moorage.ops.gateway.mutations import mutation

# What the journal shows for a code review, and what an agent that has none of its own is asked.
CODE_REVIEW = (
    "Review the uncommitted changes in this workspace: staged, unstaged and new files. "
    "Change nothing. List the faults that you find, the worst first, each with its file and line."
)


def send(operation: Operation, params: protocol.SendParams) -> Send:
    return Send(operation, params.body.blocks, queue=params.delivery is not None)


def review_code(operation: Operation, params: protocol.CodeReviewParams) -> Send:
    return Send(operation, (TextBlock(CODE_REVIEW),), queue=True, code_review=True)


HANDLERS = (
    Handler(protocol.SEND, "run", mutation(send)),
    Handler(protocol.CODE_REVIEW, "run", mutation(review_code)),
)
