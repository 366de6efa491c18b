"""How deep threads nest, how many run under one root, and how often they are sent to."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from moorage.events.model.session import Session
from moorage.events.task_tools.tools import ToolError

Sent = tuple[tuple[float, str], ...]  # when each message was admitted, and under which root


class Limits(NamedTuple):
    depth: int
    running: int
    per_minute: int


def is_running(session: Session) -> bool:
    goal = session.goal
    is_at_work = session.status.type == "active" or bool(goal and goal.status == "active")
    return session.source != "guardian" and (is_at_work or session.pending_input > 0)


def running(root: str, under_it: Iterable[Session]) -> set[str]:
    return {each.session_id.lower() for each in under_it if is_running(each)} - {root}


def admit(
    limits: Limits,
    sent: Sent,
    now_s: float,
    root: str,
    *,
    depth: int = 0,
    beside: int | None = None,
) -> Sent:
    """Raises ToolError, or returns `sent` with this message.

    `depth` is that of a new thread. If one is set running, `beside` is how many others run.
    """
    if depth > limits.depth:
        raise ToolError(f"Threads nest at most {limits.depth} deep (max_thread_depth).")
    if beside is not None and beside >= (most := limits.running):
        raise ToolError(f"{most} threads are running already (max_running_threads). Wait for one.")
    recent = [(at_s, under) for at_s, under in sent if at_s > now_s - 60]
    if sum(under == root for _, under in recent) >= (most := limits.per_minute):
        raise ToolError(f"That is over {most} messages a minute (thread_messages_per_minute).")
    return (*recent, (now_s, root))
