"""How a task tool waits. It is a generator, so that one thread serves every call."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from moorage.actors.runtime.requests import is_passing
from moorage.events.decider.schema import Command, Commit, Mutation
from moorage.events.model import refusals
from moorage.events.model.identity import Identity
from moorage.events.model.operation import OperationSettled
from moorage.events.model.refusals import Refusal
from moorage.events.task_tools.tools import ToolError
from moorage.storage import queries
from moorage.storage.ledger import Entered
from moorage.storage.store import Store

T = TypeVar("T")

RETRY_S = 0.25
RECHECK_S = 2


class Ask(NamedTuple):
    """Of a session."""

    key: str
    command: Command
    launch_env: Mapping[str, str] | None = None
    to_the_end: bool = False  # of its operation


class Pause(NamedTuple):
    """Until a watched session commits, or for so long."""

    seconds: float


class Offload(NamedTuple):
    """To a thread of its own."""

    work: Callable[[], object]


# After an Ask or an Offload, it is sent a future that is done.
Work = Generator[Ask | Pause | Offload, Any, T]


@dataclass(frozen=True)
class Caller:
    """`key` is None for a program outside Moorage, whose identity is made up.

    Such a program has a `sender` if it signed in with a named key.
    """

    identity: Identity
    key: str | None
    launch_env: Mapping[str, str] | None = None
    sender: str | None = None


@dataclass
class Job:
    """One call. `key` is the same for a repeat of it."""

    caller: Caller
    key: str
    opened_at: int
    watched: set[str] = field(default_factory=set)
    refused: dict[str, Refusal] = field(default_factory=dict)  # by operation
    starts_under: str | None = None  # the root of a thread that it is about to set running

    def hear(self, commit: Commit) -> None:
        for event in commit.events:
            if isinstance(event, OperationSettled) and event.refusal:
                self.refused[event.operation_id] = event.refusal


def offload(work: Callable[[], T]) -> Work[T]:
    """For what may block. Other jobs go on meanwhile, so what was read before may be stale."""
    done: Future[T] = yield Offload(work)
    return done.result()


def ask(
    key: str, command: Command, env: Mapping[str, str] | None = None, *, to_the_end: bool = False
) -> Work[object]:
    while True:
        reply = (yield Ask(key.lower(), command, env, to_the_end)).result()
        if not isinstance(reply, Refusal):
            return reply
        if not is_passing(reply):
            raise ToolError(reply.message)
        yield Pause(RETRY_S)


def mutate(
    store: Store, job: Job, key: str, command: Mutation, env: Mapping[str, str] | None
) -> Work[None]:
    """Returns once its result is on record."""
    job.watched.add(key.lower())
    entered = yield from ask(key, command, env)
    assert isinstance(entered, Entered)
    is_late = entered.replayed
    while True:
        with store.read() as txn:
            outcome = queries.outcome(txn, entered)
        if isinstance(outcome, queries.Outcome):
            return
        # One that is refused late leaves the ledger, so only its event, soon to come, says why.
        if refusal := job.refused.get(entered.operation_id) or (outcome if is_late else None):
            if refusal != refusals.SHUTTING_DOWN:
                raise ToolError(refusal.message)
            job.refused.clear()
            return (yield from mutate(store, job, key, command, env))
        is_late = outcome is not None
        yield Pause(RECHECK_S)
