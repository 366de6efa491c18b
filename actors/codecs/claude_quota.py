"""The rate limits of a Claude plan, which Claude Code and claude-agent-acp tell of alike."""

from __future__ import annotations

from typing import Any

from moorage.actors.codecs import charges
from moorage.actors.codecs.conversation import ConversationWire
from moorage.actors.codecs.wire import Json
from moorage.events.model.spending import QuotaWindow

_MINUTES = {"five_hour": 5 * 60, "seven_day": 7 * 24 * 60}


def on_rate_limit(wire: ConversationWire[Any], info: Json) -> None:
    """`info` itself is about the window that binds. With paid extra use, it stops nothing."""
    is_rejected = info.get("status") == "rejected"
    binding = info.get("rateLimitType") or ("plan" if is_rejected else None)
    told = dict(info.get("unifiedWindows") or {})
    if binding:
        told = {binding: None} | told | {binding: info | told.get(binding, {})}
    is_stopped = is_rejected and not info.get("isUsingOverage")
    windows = [_window(wire, n, each, is_stopped and n == binding) for n, each in told.items()]
    charges.report_quota(wire, windows)
    if is_rejected:
        wire.link.resets_at = charges.date_ms(info.get("resetsAt"))


def _window(wire: ConversationWire[Any], name: str, told: Json, is_spent: bool) -> QuotaWindow:
    share = charges.amount(told.get("utilization"))
    return QuotaWindow(
        charges.name(wire, name),
        None if share is None else round(share * 100, 2),
        next((minutes for start, minutes in _MINUTES.items() if name.startswith(start)), None),
        charges.date_ms(told.get("resetsAt")),
        is_spent,
    )
