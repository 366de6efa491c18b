"""What the agent and the person are told in plan mode."""

from __future__ import annotations

from moorage.events.model.items import PENDING, Approval, Option
from moorage.events.text.wording import FROM_HOST

MAX_PLAN_CHARS = 64 * 1024
PLAN_FIRST = (
    f"{FROM_HOST} The user wants a plan before any change, so your sandbox is read-only for now. "
    "Look at whatever you need, and do not try to write. End your turn with the whole plan as your "
    "last message: what you would change, where, and how you would check it."
)
GO_AHEAD = f"{FROM_HOST} The user has approved your plan, and you can write again. Carry it out."
_OPTIONS = (Option("accept", "Go ahead"), Option("decline", "Keep planning"))


def request(plan: str) -> Approval:
    if len(plan) > MAX_PLAN_CHARS:
        plan = f"{plan[:MAX_PLAN_CHARS]}\n\n[The plan goes on. All of it is in the conversation.]"
    return Approval("Go ahead with this plan?", plan, _OPTIONS, PENDING, is_plan=True)
