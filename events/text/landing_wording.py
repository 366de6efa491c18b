"""How a landing is put to people."""

from __future__ import annotations

from collections.abc import Sequence

from moorage.events.model.landing import Landing
from moorage.events.text.cutting import clip, one_line

NAMES_SHOWN, NAME_CHARS = 5, 200


def names(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - NAMES_SHOWN:,} more" * (len(paths) > NAMES_SHOWN)
    return ", ".join(clip(one_line(each), NAME_CHARS) for each in paths[:NAMES_SHOWN]) + more


def note(landing: Landing) -> str:
    """For the journal and the terminal."""
    where = f" on {landing.into}" if landing.into else ""
    if landing.state == "landed":
        commit = f" as {landing.commit[:10]}" if landing.commit else ""
        unchecked = landing.how == "merge" and not landing.check
        gone = names(landing.deleted_tests)
        return f"Landed{where}{commit}{', unchecked' * unchecked}." + (
            f" It deletes tests: {gone}" if gone else ""
        )
    lead = {
        "planned": f"It is to land{where} once its goal is complete.",
        "working": f"It is being landed{where}.",
        "held": "The landing waits, and goes on by itself.",
        "sentBack": f"Sent back to the agent (attempt {landing.attempts}).",
        "open": f"Its pull request is open: {landing.url}" if landing.url else "It is pushed.",
        "unchanged": "There is nothing to land.",
        "needsPerson": "Not landed.",
    }[landing.state]
    return f"{lead} {landing.reason or ''}".strip()
