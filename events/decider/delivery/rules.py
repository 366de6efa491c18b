"""Getting each message to the agent once. Only this slice starts turns.

    waiting ──▶ sent ──▶ accepted or rejected
       ▲         ├─▶ steered ──▶ accepted, on its echo
       │         ▼      ▼
       └─────── doubtful ──▶ accepted if the agent's history has it; unconfirmed if that is unread

A message goes out again only after a refusal, or after the history has shown it absent. One that
an agent accepts before it saves it stays `unsaved` until the agent says otherwise, or the turn
ends. It is doubtful if the agent dies first.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.agent_process.briefing import launch_context
from moorage.events.decider.delivery import show
from moorage.events.decider.delivery.messages import evolve, ids_of
from moorage.events.decider.delivery.types import (
    LAPSED,
    Attempt,
    AttemptBegan,
    AttemptEnded,
    AttemptTimedOut,
    DeliveryResumed,
    Lapse,
    Lookup,
    LookupBegan,
    LookupEnded,
    MessageQueued,
    MessagesAccepted,
    MessagesMoved,
    MessagesRejected,
    Outgoing,
    Send,
    Stage,
    Withdraw,
)
from moorage.events.decider.lifecycle import rules as lifecycle
from moorage.events.decider.lifecycle.types import Create
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.schema import Draft, State
from moorage.events.decider.turns import rules as turns
from moorage.events.decider.turns.types import (
    SteeringRefused,
)
from moorage.events.model import effects, refusals
from moorage.events.model import observations as seen
from moorage.events.model.edits import message_item_id
from moorage.events.model.items import (
    Block,
    Delegation,
    ImageBlock,
    Origin,
    TextBlock,
    text_of,
)
from moorage.events.model.operation import Operation
from moorage.events.model.places import own_start
from moorage.events.model.refusals import Refusal
from moorage.events.model.results import TakenBack
from moorage.events.model.slice import Slice
from moorage.events.text.wording import WITHDRAWN

MAX_UNDELIVERED = 256
MAX_BUSY_REFUSALS = 8
# With the launch context this stays below the 2**20 characters that agents take in one input.
MAX_CHARS_PER_TURN = 700_000


def send(draft: Draft, command: Send) -> Refusal | None:
    if command.model and (refusal := lifecycle.choose(draft, "model", command.model)):
        return refusal
    if refusal := enqueue(draft, command):
        return refusal
    operations.begin(draft, command.operation, "send")
    return None


def _send_first_prompt(draft: Draft, command: Create) -> None:
    if command.prompt:
        delegate(draft, command.operation, *command.prompt)


def enqueue(draft: Draft, command: Send) -> Refusal | None:
    operation, blocks = command.operation, command.blocks
    if refusal := make_room(draft, blocks):
        return refusal
    if command.delegation:
        delegate(draft, operation, command.delegation, text_of(blocks))
        return None
    fence = draft.state.process.fence
    queued = MessageQueued(operation.id, blocks, command.queue, fence, operation.fingerprint)
    queued = replace(queued, code_review=command.code_review, command=command.command)
    draft.emit(replace(queued, sent_by=operation.sender))
    return None


def tell(
    draft: Draft,
    message_id: str,
    text: str,
    origin: Origin = "host",
    *,
    lapses: Lapse | None = None,
    queue: bool = False,
) -> None:
    """Input that no client wrote. It steers the running turn, or else starts one."""
    fence, blocks = draft.state.process.fence, (TextBlock(text),)
    draft.emit(MessageQueued(message_id, blocks, queue, fence, "", origin, lapses))


def delegate(draft: Draft, operation: Operation, delegation: Delegation, envelope: str) -> None:
    blocks, fence = (TextBlock(envelope),), draft.state.process.fence
    queued = MessageQueued(operation.id, blocks, False, fence, "", "task")
    draft.emit(replace(queued, delegation=delegation, sent_by=operation.sender))


def make_room(draft: Draft, blocks: tuple[Block, ...] = ()) -> Refusal | None:
    if len(draft.state.undelivered) >= MAX_UNDELIVERED:
        message = f"{MAX_UNDELIVERED} messages are already waiting for this agent."
        return Refusal(refusals.CAPACITY, message, retryable=True)
    if not draft.state.lifecycle.can.images and any(isinstance(b, ImageBlock) for b in blocks):
        return Refusal(refusals.INVALID, f"{draft.state.identity.agent} takes no images.")
    return lifecycle.release_hold(draft)


def observe(draft: Draft, observation: seen.DeliveryObservation) -> None:
    attempt, lookup = draft.state.delivery.attempt, draft.state.delivery.lookup
    match observation:
        case seen.Echoed(message_id, receipt):
            _accept(draft, message_id, receipt)
        case seen.Saved(message_id):
            _move(
                draft, (m for m in draft.state.outgoing("unsaved") if m.lead == message_id), "saved"
            )
        case seen.LookedUp(lookup_id, found, complete):
            if lookup and lookup.id == lookup_id:
                _conclude_lookup(draft, lookup, found, complete=complete)
        case _ if attempt is None or attempt.id != observation.attempt_id:
            pass
        case seen.StartAccepted(receipt=receipt, unsaved=unsaved):
            draft.emit(AttemptEnded())
            _accept(draft, attempt.message_ids[0], receipt, unsaved=unsaved)
            if receipt.turn_id:
                turns.begin(
                    draft, receipt.turn_id, "promised", message_item_id(attempt.message_ids[0])
                )
        case seen.SteerTaken():
            draft.emit(AttemptEnded())
            turn = draft.state.turns.open
            still_runs = turn is not None and turn.id == attempt.steer_turn_id
            _move(draft, draft.state.outgoing("sent"), "steered" if still_runs else "doubtful")
        case seen.AttemptRefused(why=why, reason=reason):
            _refused(draft, attempt, why, reason)


def _accept(
    draft: Draft,
    lead: str,
    receipt: seen.Receipt,
    *,
    looked_up: bool = False,
    unsaved: bool = False,
) -> None:
    group = [message for message in draft.state.delivery.messages if message.lead == lead]
    if not group:
        return
    ids, where = ids_of(group), (receipt.provider_item_id, receipt.turn_id)
    if looked_up and group[0].accepted:
        draft.emit(MessagesMoved(ids, "saved"))
    elif not group[0].accepted:
        unsaved |= draft.state.lifecycle.can.saves_late and not looked_up
        draft.emit(MessagesAccepted(ids, *where, looked_up and group[0].unknown, unsaved))


def _refused(draft: Draft, attempt: Attempt, why: seen.RefusedWhy, reason: str) -> None:
    sent = draft.state.outgoing("sent")
    if why == "rejected" or draft.state.delivery.busy_refusals >= MAX_BUSY_REFUSALS:
        draft.emit(AttemptEnded())
        _reject(draft, sent, reason)
        return
    draft.emit(AttemptEnded(busy=why == "busy"))
    _move(draft, sent, "waiting")
    turn = draft.state.turns.open
    if why != "busy" and turn and turn.id == attempt.steer_turn_id:
        draft.emit(SteeringRefused())
    if why != "unsteerable":
        turns.refresh(draft)


def _conclude_lookup(
    draft: Draft, lookup: Lookup, found: dict[str, seen.Receipt], *, complete: bool
) -> None:
    draft.emit(LookupEnded())
    for lead, receipt in found.items():
        _accept(draft, lead, receipt, looked_up=True)
    absent = [m for m in draft.state.outgoing("doubtful") if m.lead in lookup.message_ids]
    if complete:
        _move(draft, (m for m in absent if not m.accepted), "waiting", recovered=True)
        if forgotten := ids_of(m for m in absent if m.accepted):
            draft.emit(MessagesMoved(forgotten, "waiting", "pending", True))
    else:
        _move(draft, absent, "unconfirmed", unknown=True)


def _move(
    draft: Draft,
    messages: Iterable[Outgoing],
    stage: Stage,
    *,
    unknown: bool = False,
    recovered: bool = False,
) -> None:
    moved = list(messages)
    if unchanged := ids_of(m for m in moved if m.unknown == unknown):
        draft.emit(MessagesMoved(unchanged, stage))
    if changed := ids_of(m for m in moved if m.unknown != unknown):
        draft.emit(MessagesMoved(changed, stage, "unknown" if unknown else "pending", recovered))


def _reject(draft: Draft, messages: Iterable[Outgoing], reason: str) -> None:
    if ids := ids_of(messages):
        draft.emit(MessagesRejected(ids, reason))


def withdraw(draft: Draft, command: Withdraw) -> Refusal | None:
    own = [each for each in draft.state.outgoing("waiting") if each.id == command.message_id]
    if not own:
        return Refusal(refusals.INVALID, "That message is no longer queued, so it stands.")
    _reject(draft, own, WITHDRAWN)
    operations.done(draft, command.operation, TakenBack(own[0].blocks))
    return None


def withdraw_waiting(draft: Draft, reason: str) -> tuple[str, ...]:
    waiting = draft.state.outgoing("waiting")
    _reject(draft, waiting, reason)
    return ids_of(waiting)


def withdraw_all(draft: Draft, reason: str) -> None:
    _reject(draft, draft.state.undelivered, reason)


def react(draft: Draft) -> None:
    lapsed = (message for message in draft.state.outgoing("waiting") if message.lapsed)
    _reject(draft, lapsed, LAPSED)
    # No history shows whether a code review, or another of the agent's commands, was asked for.
    unprovable = (message for message in draft.state.outgoing("doubtful") if message.is_command)
    _move(draft, unprovable, "unconfirmed", unknown=True)
    state = draft.state
    if state.process.phase == "none":
        _move(draft, state.outgoing("sent", "steered"), "doubtful", unknown=True)
        if agent_process.has_given_up(state.process):
            _move(draft, draft.state.outgoing("doubtful"), "unconfirmed", unknown=True)
            _reject(
                draft, state.outgoing("waiting"), state.process.error or "The agent keeps dying."
            )
    elif state.process.phase == "ready" and is_free(state) and not state.bindings.is_under_way:
        if state.turns.open:
            _steer(draft)
        else:
            _start(draft)


def is_free(state: State) -> bool:
    delivery, command = state.delivery, state.context.command
    # Doubts are settled before a command runs, while the conversation that can settle them stands.
    blocked_by_command = command and (command.phase != "queued" or not state.outgoing("doubtful"))
    return not (delivery.attempt or delivery.lookup or delivery.paused or blocked_by_command)


def next_to_go(state: State) -> Outgoing | None:
    """The message that would steer the running turn, or else open one."""
    turn, waiting = state.turns.open, (m for m in state.outgoing("waiting") if not m.lapsed)
    if state.outgoing("doubtful"):
        return None
    if turn is None:
        return next(waiting, None)
    takes_input = turn.steerable and not turn.interrupt and state.lifecycle.can.steer
    is_known = turn.certainty in ("confirmed", "inferred")
    return next((m for m in waiting if not m.queue), None) if takes_input and is_known else None


def _steer(draft: Draft) -> None:
    state, turn, message = draft.state, draft.state.turns.open, next_to_go(draft.state)
    # A notice about the running turn is no reason to reload the conversation under it.
    if turn and message and (state.bindings.lets_input_go or message.lapses):
        _begin_attempt(draft, (message.id,), turn.id)


def _start(draft: Draft) -> None:
    if doubtful := draft.state.outgoing("doubtful"):
        leads = tuple(dict.fromkeys(message.lead or message.id for message in doubtful))
        draft.emit(LookupBegan(draft.new_id("lookup"), leads))
        return
    group: list[Outgoing] = []
    chars = 0
    for message in draft.state.outgoing("waiting"):
        chars += len(text_of(message.blocks))
        if chars > MAX_CHARS_PER_TURN or (group and (message.goes_alone or group[0].goes_alone)):
            break
        group.append(message)
    if group and not draft.gate("turn"):
        _begin_attempt(draft, ids_of(group), None)


def _begin_attempt(draft: Draft, message_ids: tuple[str, ...], steer_turn_id: str | None) -> None:
    state = draft.state
    with_context = bool(
        launch_context(state)
        and not state.delivery.context_delivered
        and not any(m.goes_alone for m in state.delivery.messages if m.id in message_ids)
        and not any(message.with_context for message in state.outgoing("steered"))
    )
    attempt_id = draft.new_id("attempt")
    fence = state.process.fence
    draft.emit(AttemptBegan(attempt_id, message_ids, fence, steer_turn_id, with_context))


def pending(state: State) -> Iterator[effects.Effect]:
    if state.process.phase != "ready":
        return
    delivery = state.delivery
    if attempt := delivery.attempt:
        if sent := state.outgoing("sent"):
            context = launch_context(state) if sent[0].with_context else None
            blocks = tuple(block for message in sent for block in message.blocks)
            model, effort = state.lifecycle.model, state.lifecycle.effort
            deliver = effects.Deliver(
                attempt.id, sent[0].id, blocks, attempt.steer_turn_id, context, model, effort
            )
            held = state.duty.action if state.duty else None
            deliver = replace(deliver, command=sent[0].command)
            if sent[0].code_review:
                since = own_start(state.identity.worktree, state.identity.clone)
                deliver = replace(deliver, review_since=since)
            yield replace(deliver, held=held, code_review=sent[0].code_review, tool=sent[0].tool)
        if not attempt.timed_out:
            yield effects.Timer(f"reply:{attempt.id}", "request")
        elif state.turns.open is None:
            yield effects.Timer(f"last-chance:{attempt.id}", "request")
    elif lookup := delivery.lookup:
        blocks_of = [
            tuple(block for m in delivery.messages if m.lead == lead for block in m.blocks)
            for lead in lookup.message_ids
        ]
        yield effects.LookUp(lookup.id, lookup.message_ids, tuple(blocks_of))
        yield effects.Timer(f"reply:{lookup.id}", "request")
    elif delivery.paused:
        factor = 2 ** (delivery.busy_refusals - 1)
        yield effects.Timer(f"resume:{state.process.fence}:{delivery.pauses}", "retry", factor)


def on_timer(draft: Draft, timer: effects.Timer) -> None:
    attempt, lookup = draft.state.delivery.attempt, draft.state.delivery.lookup
    if attempt and attempt.timed_out:
        # While the agent lives the request may be in its pipe, so its history proves nothing.
        agent_process.stop(draft, "fault", "The agent stopped answering.")
    elif attempt:
        draft.emit(AttemptTimedOut())
        _move(draft, draft.state.outgoing("sent"), "sent", unknown=True)
    elif lookup:
        _conclude_lookup(draft, lookup, {}, complete=False)
    else:
        draft.emit(DeliveryResumed())


SLICE = Slice[State](
    "delivery",
    evolve,
    inputs={Send: send, Withdraw: withdraw, seen.DeliveryObservation: observe},
    after={Create: _send_first_prompt},
    react=react,
    pending=pending,
    on_timer=on_timer,
    show=show.SHOW,
)
