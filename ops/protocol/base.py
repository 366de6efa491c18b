"""What the methods of every feature share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

import msgspec

from moorage.events.model.base import Shape
from moorage.events.model.pages import Cursor
from moorage.events.model.places import LOCAL
from moorage.events.model.refusals import Refusal

STRUCTURED = "agent-session.structured.v1"
APPEND = "agent-session.append.v1"
HOST_ID = LOCAL

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
HOST_FAULT = -32603
NAMED_ERROR = -32000
ERROR_NAMES = {
    PARSE_ERROR: "parse_error",
    INVALID_REQUEST: "invalid_request",
    METHOD_NOT_FOUND: "method_not_found",
    INVALID_PARAMS: "invalid_params",
    HOST_FAULT: "host_fault",
}

SESSION_ID_PATTERN = r"^[A-Za-z0-9_-]{8,128}(?![\s\S])"

SessionId = Annotated[str, msgspec.Meta(pattern=SESSION_ID_PATTERN)]
Limit = Annotated[int, msgspec.Meta(ge=1, le=200)]
Counter = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Reference = Annotated[str, msgspec.Meta(max_length=1024)]
Worktree = Annotated[str, msgspec.Meta(pattern=r"^(id|path):[^\x00]+$", max_length=4101)]

P = TypeVar("P", bound=Shape)
R = TypeVar("R")


class Envelope(Shape, frozen=True):
    session_id: SessionId
    client_operation_id: str
    expected_runtime_fence: Counter | None
    payload_fingerprint: str


class MutationParams(Shape, frozen=True):
    envelope: Envelope


class MutationResult(Shape, Generic[R], frozen=True):
    """With `ok` it has all but `refusal`; without, only that."""

    ok: bool
    replayed: bool | None = None
    fence: int | None = None
    cursor: Cursor | None = None
    value: R | None = None
    refusal: Refusal | None = None


class SessionParams(Shape, frozen=True):
    session_id: SessionId


@dataclass(frozen=True)
class Method(Generic[P, R]):
    name: str
    params: type[P]
    result: type[R]


def session_method(name: str, params: type[P], result: type[R]) -> Method[P, R]:
    return Method(f"agentSession.{name}", params, result)
