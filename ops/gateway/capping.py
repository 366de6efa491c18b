"""Which caps a request may set, and what it takes for one to be kept."""

from __future__ import annotations

from collections.abc import Iterable

from moorage.actors.codecs.registry import CODECS
from moorage.actors.errors import LaunchError
from moorage.actors.runtime import halts
from moorage.actors.runtime.shared import Runtime
from moorage.events.keys.levels import Need
from moorage.events.model import envelope
from moorage.events.model.caps import CapsWanted, Pot
from moorage.events.model.identity import Identity
from moorage.events.model.stream import BATCH, HALTED
from moorage.events.model.tasks import TaskBatch
from moorage.events.text import money
from moorage.ops.gateway import access
from moorage.ops.gateway.handler import Call
from moorage.ops.protocol.queue import AddTasksParams, NewTask
from moorage.storage import book, index, tasks
from moorage.storage.tables import Transaction


def need_to_set(txn: Transaction, pot: Pot, usd: float | None) -> Need | None:
    """A key that an agent may hold can set a cap or lower it, and no more."""
    before = book.cap_row(txn, pot).usd
    is_wider = before is not None and (usd is None or usd > before)
    return Need("console", "Raising a cap on spending") if is_wider else None


def charged_as(provider: str, model: str | None) -> list[str]:
    """The name that a chosen model's charges will have, if that is known before its agent runs."""
    return [model] if model and CODECS[provider].charges_by_chosen_name else []


def check_priced(runtime: Runtime, models: Iterable[str]) -> None:
    """It blocks, and raises LaunchError."""
    if model := halts.unpriced(models, runtime.settings()):
        cause = f"The model {model} has no price, so no cap can be kept."
        raise LaunchError(f"{cause} {money.lines_to_add(model)}")


def check_tasks(
    runtime: Runtime, given: Iterable[tuple[NewTask, Identity]], *, is_capped: bool = False
) -> None:
    """It blocks, and raises LaunchError. With `is_capped`, they all share a cap."""
    chosen = set[tuple[str, str | None]]()
    for task, identity in given:
        if is_capped or task.max_cost is not None:
            chosen.add((identity.provider, task.model))
            chosen |= {(runtime.launcher.agent(f.agent).provider, f.model) for f in task.fallbacks}
    check_priced(runtime, sorted(name for each in chosen for name in charged_as(*each)))


def of_batch(call: Call, params: AddTasksParams, batch: TaskBatch) -> CapsWanted:
    """A batch that is still under way keeps its count. One that has ended starts another."""
    usd = params.backlog.max_cost if params.backlog else None
    with call.runtime.store.read() as txn:
        is_halted = any(index.texts(txn, HALTED, f"{Pot('batch', batch.id).name}-"))
        goes_on = is_halted or not tasks.is_over(txn, batch.id)
        earlier = index.find(txn, BATCH, batch.id)[-1:] if goes_on else []
        key = next((book.cap_row(txn, Pot("session", each)).batch for each in earlier), None)
        if key and usd is not None and (need := need_to_set(txn, Pot("batch", key), usd)):
            access.require(call, need)
    return CapsWanted(None, key or f"{batch.id}-{envelope.digest(params.request_id)[:8]}", usd)
