"""Operation ids and payload fingerprints, which make a mutation safe to repeat."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping

from moorage.events.model import refusals
from moorage.events.model.refusals import Refusal

MAX_AHEAD_MS = 5 * 60 * 1000
MAX_AGE_MS = 24 * 60 * 60 * 1000

_OPERATION_ID = re.compile(r"[0-9]{13}-[0-9a-f]{32}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_HASHED_AS = {
    "agentSession.respondToApproval": "agentSession.respondTo:approval",
    "agentSession.respondToQuestion": "agentSession.respondTo:question",
}


def canonical_json(value: object) -> bytes:
    text = json.dumps(_ordered(value), ensure_ascii=False, separators=(",", ":"))
    return _SURROGATE.sub(lambda lone: f"\\u{ord(lone.group()):04x}", text).encode()


def _ordered(value: object) -> object:
    if isinstance(value, Mapping):
        names = sorted(value, key=lambda name: name.encode("utf-16-be", "surrogatepass"))
        return {name: _ordered(value[name]) for name in names}
    if isinstance(value, list | tuple):
        return [_ordered(each) for each in value]
    return value


def digest(value: object) -> str:
    return hashlib.sha256(canonical_json(value)).hexdigest()


def fingerprint(
    method: str, session_id: str, fields: Mapping[str, object], expected_fence: int | None
) -> str:
    attaches = method == "agentSession.create" and "location" in fields
    if attaches or method == "agentSession.ensure":
        method, fields = "agentSession.attach", {**fields, "expectedRuntimeFence": expected_fence}
    method = _HASHED_AS.get(method, method)
    return digest({"method": method, "sessionId": session_id, "fields": fields})


def check_form(operation_id: str) -> Refusal | None:
    if _OPERATION_ID.fullmatch(operation_id):
        return None
    message = "clientOperationId must be 13 digits, a hyphen and 32 lower-case hex digits."
    return Refusal(refusals.INVALID, message)


def check_new(operation_id: str, now_ms: int) -> Refusal | None:
    """An id too old for the ledger to remember might have been done already."""
    age_ms = now_ms - _made_at(operation_id)
    if age_ms < -MAX_AHEAD_MS:
        message = "clientOperationId is over 5 minutes ahead of the host. Check both clocks."
        return Refusal(refusals.INVALID, message)
    if age_ms > MAX_AGE_MS:
        return Refusal(refusals.EXPIRED, "clientOperationId is over 24 hours old.")
    return None


def kept_until(operation_id: str, arrived_at: int) -> int:
    return max(_made_at(operation_id), arrived_at) + MAX_AGE_MS + MAX_AHEAD_MS


def _made_at(operation_id: str) -> int:
    return int(operation_id[:13])
