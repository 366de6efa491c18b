"""What the agent and the person are told of an answer's schema."""

from __future__ import annotations

from moorage.events.decider.agent_process.briefing import json_only
from moorage.events.text.cutting import quoted
from moorage.events.text.wording import FROM_HOST


def correction(schema: str, fault: str) -> str:
    """The fault repeats parts of the answer, so it is quoted."""
    return (
        f"{FROM_HOST} Your answer was refused. The validator said: {quoted(fault)}\n"
        f"Do no more work, and give the answer again. {json_only(schema)}"
    )


def misfit(fault: str) -> str:
    return f"The answer does not fit the schema: {fault}"
