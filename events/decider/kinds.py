"""Each kind of stream, with its slices in the order in which they react."""

from __future__ import annotations

from typing import Any

from moorage.events.decider.agent_commands import rules as agent_commands
from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.answers import rules as answers
from moorage.events.decider.approval_rules import rules as approval_rules
from moorage.events.decider.approvals import rules as approvals
from moorage.events.decider.bisecting import rules as bisecting
from moorage.events.decider.branch import rules as branch
from moorage.events.decider.caps import rules as caps
from moorage.events.decider.checkpoints import rules as checkpoints
from moorage.events.decider.children import rules as children
from moorage.events.decider.cleanup import removals
from moorage.events.decider.cleanup import rules as cleanup
from moorage.events.decider.context import rules as context
from moorage.events.decider.context.types import UsageCounted
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.fallback import rules as fallback
from moorage.events.decider.goals import continuation
from moorage.events.decider.goals import rules as goals
from moorage.events.decider.guardian import as_reviewer, denials
from moorage.events.decider.guardian import rules as guardian
from moorage.events.decider.imports import rules as imports
from moorage.events.decider.injected_items import rules as injected_items
from moorage.events.decider.landing import line
from moorage.events.decider.landing import rules as landing
from moorage.events.decider.lifecycle import rules as lifecycle
from moorage.events.decider.lifecycle.types import HostStarted
from moorage.events.decider.loop import Kind, members
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.output import rules as output
from moorage.events.decider.output.types import OutputEvent, only_append
from moorage.events.decider.planning import rules as planning
from moorage.events.decider.pull_requests import rules as pull_requests
from moorage.events.decider.queue import host as queue_host
from moorage.events.decider.queue import rules as queue
from moorage.events.decider.retention import rules as retention
from moorage.events.decider.rewinding import rules as rewinding
from moorage.events.decider.schema import (
    CleanupCommit,
    CleanupState,
    Commit,
    LineCommit,
    LineState,
    QueueCommit,
    QueueState,
    State,
    TriggerCommit,
    TriggerState,
)
from moorage.events.decider.settings import rules as settings
from moorage.events.decider.setup import rules as setup
from moorage.events.decider.spending import rules as spending
from moorage.events.decider.spending.types import Spent
from moorage.events.decider.todos import rules as todos
from moorage.events.decider.tool_calls import rules as tool_calls
from moorage.events.decider.triggers import rules as triggers
from moorage.events.decider.triggers import schedules
from moorage.events.decider.turns import rules as turns
from moorage.events.decider.workspace import rules as workspace

SESSION = Kind(
    "session",
    state=State,
    commit=Commit,
    # What a dead agent left open is settled before `agent_process` may start the next one.
    slices=(
        turns.SLICE,
        checkpoints.SLICE,
        rewinding.SLICE,
        bisecting.SLICE,
        output.SLICE,
        approvals.SLICE,
        approval_rules.SLICE,
        context.SLICE,
        spending.SLICE,
        caps.SLICE,
        fallback.SLICE,
        imports.SLICE,
        injected_items.SLICE,
        guardian.SLICE,
        denials.SLICE,
        as_reviewer.SLICE,
        todos.SLICE,
        agent_commands.SLICE,
        settings.SLICE,
        planning.SLICE,
        answers.SLICE,
        goals.SLICE,
        continuation.SLICE,
        tool_calls.SLICE,
        delivery.SLICE,
        operations.SLICE,
        agent_process.SLICE,
        workspace.SLICE,
        setup.SLICE,
        branch.SLICE,
        landing.SLICE,
        pull_requests.SLICE,
        retention.SLICE,
        lifecycle.SLICE,
        queue.SLICE,
        children.SLICE,
        cleanup.SLICE,
    ),
    rules_version=3,
    state_version=12,
    frequent=(*members(OutputEvent), UsageCounted, Spent),
    quiet=only_append,
    passive={HostStarted: lambda state: state.goals.is_active},  # then it has set a goal's clock
)


QUEUE = Kind(
    "queue",
    state=QueueState,
    commit=QueueCommit,
    slices=(queue_host.SLICE, operations.SHOWN),
    rules_version=1,
    state_version=1,
)

CLEANUP = Kind(
    "cleanup",
    state=CleanupState,
    commit=CleanupCommit,
    slices=(removals.SLICE, operations.SHOWN),
    rules_version=1,
    state_version=1,
)

LINE = Kind(
    "line",
    state=LineState,
    commit=LineCommit,
    slices=(line.SLICE, operations.SHOWN),
    rules_version=1,
    state_version=1,
)

TRIGGER = Kind(
    "trigger",
    state=TriggerState,
    commit=TriggerCommit,
    slices=(triggers.SLICE, schedules.SLICE, operations.SHOWN),
    rules_version=1,
    state_version=1,
)

KINDS: dict[str, Kind[Any]] = {kind.name: kind for kind in (SESSION, QUEUE, LINE, CLEANUP, TRIGGER)}


def kind_of(address: str) -> Kind[Any]:
    """An address is a kind and a key, such as `cleanup:host`. A session's is its id."""
    name, colon, _ = address.partition(":")
    return KINDS[name] if colon else SESSION
