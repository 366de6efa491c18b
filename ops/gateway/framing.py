"""Reading JSON-RPC requests from strangers, at a cost that their size bounds."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any, NoReturn

import msgspec

from moorage.events.model import refusals
from moorage.events.model.refusals import Refusal
from moorage.ops import protocol

MAX_MESSAGE_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 64
MAX_VALUES, MAX_VALUES_OF_TASKS = 50_000, 1_000_000

# These are errors of the call, even where other refusals are a mutation's result.
INVALID_REQUESTS = (refusals.REVIEWER_LIVE, refusals.REVIEWER_OWNED, refusals.NO_RECORDED_CALL)

RequestId = int | float | str | None

_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_SURROGATE = re.compile("[\ud800-\udfff]")
_ADDS_TASKS = re.compile(r'"method"\s*:\s*"queue\.add"')
_LEADING_ID = re.compile(
    r'\s*\{\s*(?:"\w+"\s*:\s*"[\w.]*"\s*,\s*)*"id"\s*:\s*(0|[1-9]\d{0,17}|"[\w-]*")\s*,'
)


class RpcError(Exception):
    def __init__(
        self, code: int, message: str, name: str | None = None, request_id: RequestId = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.name = name
        self.request_id = request_id

    def reply(self, request_id: RequestId) -> str:
        error: dict[str, object] = {"code": self.code, "message": str(self)}
        if self.name:
            error["data"] = {"code": self.name}
        return json.dumps({"jsonrpc": "2.0", "id": request_id, "error": error})


def named(name: str, message: str) -> RpcError:
    return RpcError(protocol.NAMED_ERROR, message, name)


def from_refusal(refusal: Refusal) -> RpcError:
    if refusal.code in INVALID_REQUESTS:
        return RpcError(protocol.INVALID_REQUEST, refusal.message, refusal.code)
    return named(refusal.code, refusal.message)


@dataclass(frozen=True)
class Request:
    id: RequestId
    method: str
    params: Any  # exactly as sent, which is what a fingerprint covers


def parse(text: str, is_signed_in: bool = False) -> Request | None:
    """None for a notification: no method takes one, and JSON-RPC forbids a reply."""
    adds_tasks = is_signed_in and _ADDS_TASKS.search(text[:256])
    if over := excess(text.encode(), MAX_VALUES_OF_TASKS if adds_tasks else MAX_VALUES):
        raise RpcError(protocol.INVALID_REQUEST, f"The message {over}.", None, _leading_id(text))
    try:
        # The standard library's decoder, because it keeps lone surrogates.
        message = json.loads(text, parse_constant=refuse_constant)
    except _NoNumberError as error:  # a Python client can send one, and would wait for its id
        raise RpcError(protocol.PARSE_ERROR, str(error), None, _leading_id(text)) from error
    except (ValueError, RecursionError) as error:
        raise RpcError(protocol.PARSE_ERROR, f"That is not JSON: {error}") from error
    if not isinstance(message, dict):
        raise RpcError(protocol.INVALID_REQUEST, "A request is one JSON object.")
    request_id = message.get("id")
    if not _is_id(request_id):
        raise RpcError(protocol.INVALID_REQUEST, "`id` must be a number or a short string.")
    known_keys = message.keys() <= {"jsonrpc", "id", "method", "params"}
    if (
        message.get("jsonrpc") != "2.0"
        or not isinstance(message.get("method"), str)
        or not known_keys
    ):
        problem = 'A request has `jsonrpc: "2.0"`, `id`, `method`, `params`, and nothing else.'
        raise RpcError(protocol.INVALID_REQUEST, problem, request_id=request_id)
    return (
        Request(request_id, message["method"], message.get("params", {}))
        if "id" in message
        else None
    )


def _is_id(value: object) -> bool:
    if isinstance(value, str):
        return len(value) <= 256 and not _SURROGATE.search(value)
    if isinstance(value, int | float):
        return not isinstance(value, bool) and abs(value) < 2**63
    return value is None


def _leading_id(text: str) -> RequestId:
    found = _LEADING_ID.match(text[:256])
    return json.loads(found.group(1)) if found else None


class _NoNumberError(ValueError):
    pass


def refuse_constant(name: str) -> NoReturn:
    raise _NoNumberError(f"That is not JSON: {name} is not a number that it can hold.")


def excess(data: bytes, max_values: int) -> str | None:
    """Measures the message with byte operations alone, before anything is built from it."""
    if len(data) > MAX_MESSAGE_BYTES:
        return "is larger than 16 MiB"
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = b"".join(unescaped.split(b'"', 4 * max_values)[::2])
    brackets = structure.translate(None, _NOT_BRACKETS)
    depth = 0
    for bracket in brackets[: 2 * max_values]:
        depth += 1 if bracket in b"[{" else -1
        if depth > MAX_DEPTH:
            return f"nests deeper than {MAX_DEPTH} levels"
    if structure.count(b",") + len(brackets) // 2 > max_values:
        return f"holds more than {max_values} values"
    return None


def repaired(value: object) -> object:
    """The value with U+FFFD for each lone surrogate, which could be neither stored nor sent."""
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, list):
        return [repaired(each) for each in value]
    if isinstance(value, dict):
        return {repaired(name): repaired(each) for name, each in value.items()}
    return value


def result(request_id: RequestId, value: object) -> str:
    return msgspec.json.encode({"jsonrpc": "2.0", "id": request_id, "result": value}).decode()


def notification(method: str, params: protocol.Notification) -> str:
    return msgspec.json.encode({"jsonrpc": "2.0", "method": method, "params": params}).decode()
