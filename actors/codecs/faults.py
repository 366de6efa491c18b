"""What a failed turn says about trying again. Agents give little more than words to go by."""

from __future__ import annotations

import re

from moorage.events.model.items import TurnError
from moorage.events.model.observations import Limit
from moorage.events.model.reviews import Fault

MAX_RETRY_AFTER_MS = 3_600_000


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_CONTEXT_FULL = _any_of(r"context.?(window|length|overflow)", "prompt is too long")
_QUOTA = _any_of(r"usage.?limit", "quota", "billing", "credit balance")
_REFUSED = _any_of(r"\b40[0-4]\b", "authenticat", "unauthori[sz]ed", r"invalid.?request")
_LOGIN = _any_of(r"\b40[13]\b", "authenticat", "unauthori[sz]ed", r"api.?key", "not logged in")
_OVERLOADED = _any_of(r"\b(408|429|5\d\d)\b", "overloaded", r"rate.?limit", r"server.?error")
_BUSY = _any_of(r"\b(429|503|529)\b", "overloaded", r"rate.?limit")
_DOWN = _any_of(r"\b5\d\d\b", "overloaded", "unavailable", r"server.?error", "gateway")
_CUT_OFF = _any_of("agentExited", "connect", "timed? ?out", "socket", r"stream (closed|ended)")
_RETRY_AFTER = re.compile(r"(?i)(?:try again in|retry.after:?) (\d{1,9}(?:\.\d+)?) ?(ms)?")


def of(error: TurnError) -> Fault:
    words = f"{error.code} {error.message}"
    is_full = bool(_CONTEXT_FULL.search(words))
    is_lasting = is_full or _QUOTA.search(words) or _REFUSED.search(words)
    passing = not is_lasting and bool(_OVERLOADED.search(words) or _CUT_OFF.search(words))
    asked = _RETRY_AFTER.search(words)
    wait_ms = round(float(asked[1]) * (1 if asked[2] else 1000)) if asked else 0
    return Fault(error.message, passing, is_full, min(wait_ms, MAX_RETRY_AFTER_MS))


def of_long_wait(error: TurnError, until_ms: int) -> Limit:
    """For an agent that would have gone on by itself then. Its words give no HTTP status."""
    is_down = _DOWN.search(error.message) and not _QUOTA.search(error.message)
    return Limit("overload") if is_down else Limit("usage", until_ms, new_key=True)


def limit(
    error: TurnError | None, resume_at: int | None, *, is_at_limit: bool = False
) -> Limit | None:
    if error is None:
        return None
    words = f"{error.code} {error.message}"
    if is_at_limit or _QUOTA.search(words):
        return Limit("usage", resume_at, new_key=True)
    if _LOGIN.search(words):
        return Limit("login", new_key=True)
    if _BUSY.search(words) and not _REFUSED.search(words):
        return Limit("overload")
    return Limit("passing") if of(error).passing else None
