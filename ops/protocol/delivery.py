"""Sending a message."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

from moorage.events.model.base import Environment, Name, Shape
from moorage.events.model.items import Block, TextBlock
from moorage.events.model.results import Sent, TakenBack
from moorage.ops.protocol.base import MutationParams, MutationResult, session_method

MAX_BLOCKS_BYTES = 256 * 1024


class UserMessage(Shape, frozen=True):
    kind: Literal["message"]
    role: Literal["user"]
    blocks: Annotated[tuple[Block, ...], msgspec.Meta(min_length=1, max_length=64)]

    def __post_init__(self) -> None:
        if len(msgspec.json.encode(self.blocks)) > MAX_BLOCKS_BYTES:
            raise ValueError("a message may be at most 256 KiB as JSON")
        if all(isinstance(each, TextBlock) and not each.text.strip() for each in self.blocks):
            raise ValueError("a message must not be blank")


class SendParams(MutationParams, frozen=True):
    body: UserMessage
    delivery: Literal["queue-if-active"] | None = None
    idempotency_key: Name | None = None
    launch_env: Environment | None = None


class CodeReviewParams(MutationParams, frozen=True):
    idempotency_key: Name | None = None
    launch_env: Environment | None = None


class WithdrawParams(MutationParams, frozen=True):
    client_message_id: Name


WITHDRAW = session_method("withdraw", WithdrawParams, MutationResult[TakenBack])
SEND = session_method("send", SendParams, MutationResult[Sent])
CODE_REVIEW = session_method("codeReview", CodeReviewParams, MutationResult[Sent])
