"""What a session is told while its agent cannot be started or reached."""

from __future__ import annotations

from moorage.events.model import observations as seen
from moorage.events.model.items import Status
from moorage.events.model.places import Delay
from moorage.events.text.wording import PLACEMENT

NOT_STARTED = seen.Gone("The agent was not started.")

Told = tuple[seen.Observation, ...]


def changed(before: Delay | None, now: Delay | None, node: str | None) -> Told:
    if now == before:
        return ()
    if now:
        return _notice(f"Waiting for {now.text}.", is_warning=now.kind == "node"), seen.Delayed(now)
    if before and before.kind == "node":
        return _notice(f"Node {node} is back.", is_warning=False), seen.Delayed(None)
    return (seen.Delayed(None),)


def unproved(node: str | None) -> seen.Unproved:
    return seen.Unproved(f"its node, {node}, cannot be reached.")


def given_up(node: str | None, ending: seen.Gone | None) -> Told:
    """`ending` is how the agent ended, if that was seen before its node was lost."""
    cause = f"Node {node} stayed away too long, so its agent was given up."
    notice = _notice(
        f"{cause} If it still runs, it is ended when the node is back.", is_warning=True
    )
    return notice, ending or seen.Gone(cause, seen=False)


def _notice(text: str, *, is_warning: bool) -> seen.Noted:
    return seen.Noted(None, None, Status(text, PLACEMENT, "warning" if is_warning else None))
