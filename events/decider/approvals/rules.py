"""Approvals and questions: the first answer wins, is stored, and then goes to the agent once."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.agent_process.types import AgentEnded
from moorage.events.decider.approval_rules import rules as approval_rules
from moorage.events.decider.approvals import show
from moorage.events.decider.approvals.types import (
    HOSTS_OWN,
    AnswerHandedOver,
    OwedAnswer,
    Prompt,
    PromptRaised,
    Prompts,
    PromptSettled,
    Respond,
)
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.guardian import rules as guardian
from moorage.events.decider.guardian.types import ReviewAttempted, ReviewEnded
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.turns import rules as turns
from moorage.events.decider.turns.types import TurnIdentified
from moorage.events.model import effects, refusals
from moorage.events.model import observations as seen
from moorage.events.model.items import Approval, Question, Resolution, TextBlock
from moorage.events.model.refusals import Refusal
from moorage.events.model.results import Responded
from moorage.events.model.slice import Slice
from moorage.events.text.cutting import clip, quoted
from moorage.events.text.wording import ACTION_CHARS

MAX_FREE_TEXT_BYTES = 16 * 1024
MAX_UNAWAITED = 32
HOST = "host"


def respond(draft: Draft, command: Respond) -> Refusal | None:
    prompt = draft.state.approvals.find(command.item_id)
    if prompt is None and command.settled:
        message = f"That {command.kind} is already {_in_words(command.kind, command.settled)}."
        return Refusal(refusals.ALREADY_RESOLVED, message, resolution=command.settled)
    if prompt is None or isinstance(prompt.body, Approval) != (command.kind == "approval"):
        return Refusal(refusals.INVALID, f"There is no {command.kind} {command.item_id}.")
    if not prompt.asked_revision <= command.expected_revision <= prompt.revision:
        message = f"That {command.kind} has changed since you saw it. Read it again, and answer."
        return Refusal(refusals.STALE_REVISION, message, current_revision=prompt.revision)
    if refusal := _check_option(prompt, command):
        return refusal
    reason_id = None
    if command.reason:
        # As a message of the user's, it is in the journal and has the user's authority.
        blocks = (TextBlock(f"I am denying that request: {command.reason}"),)
        if refusal := delivery.enqueue(draft, Send(command.operation, blocks)):
            return refusal
        reason_id = command.operation.id
    elif isinstance(prompt.body, Question) and not prompt.body.blocking:
        blocks = (TextBlock(answer(prompt.body.question, command.option_id)),)
        if refusal := delivery.enqueue(draft, Send(command.operation, blocks)):
            return refusal
    guardian.abort(draft, prompt.item_id, "A person answered first.")
    prompt = draft.state.approvals.find(command.item_id) or prompt
    resolution = Resolution(
        "resolved", command.option_id, command.operation.client_id, draft.now_ms
    )
    tool_item_id = getattr(prompt.body, "tool_item_id", None)
    draft.emit(PromptSettled(prompt.item_id, resolution, reason_id, tool_item_id))
    result = Responded(prompt.item_id, prompt.revision + 1, resolution)
    operations.done(draft, command.operation, result)
    return None


def _in_words(kind: str, settled: Resolution) -> str:
    if settled.state != "resolved":
        return settled.state
    is_allowed = settled.selected_option_id in ("accept", "acceptForSession")
    how = "answered" if kind == "question" else "allowed" if is_allowed else "denied"
    return f"resolved: it was {how} by {settled.resolved_by}"


def drop_unawaited(draft: Draft, keep: int = 0) -> None:
    """Questions that the agent does not wait on, once a person has spoken or too many are open."""
    unawaited = [prompt for prompt in draft.state.approvals.open if not prompt.blocks]
    for prompt in unawaited[: max(0, len(unawaited) - keep)]:
        turns.cancel_prompt(draft, prompt.item_id)


def _drop_on_message(draft: Draft, command: Send) -> None:
    if command.delegation is None:
        drop_unawaited(draft)


def _check_option(prompt: Prompt, command: Respond) -> Refusal | None:
    offered = [option.id for option in prompt.body.options]
    if command.reason and command.option_id != "decline":
        return Refusal(refusals.INVALID, "Only a denial takes a reason.")
    if command.option_id in offered:
        return None
    if not (isinstance(prompt.body, Question) and prompt.body.free_text_question_id):
        return Refusal(refusals.INVALID, f"Answer with one of: {', '.join(offered)}.")
    if not command.option_id.strip() or len(command.option_id.encode()) > MAX_FREE_TEXT_BYTES:
        return Refusal(refusals.INVALID, "An answer must not be blank, nor longer than 16 KiB.")
    return None


def observe(draft: Draft, observation: seen.PromptObservation) -> None:
    prompts = draft.state.approvals
    match observation:
        case seen.Asked():
            _raise(draft, observation)
        case seen.Withdrawn(request):
            for prompt in prompts.open:
                if prompt.request == request:
                    turns.cancel_prompt(draft, prompt.item_id)
        case seen.AnswerSent(request):
            if any(answer.request == request for answer in prompts.answers):
                draft.emit(AnswerHandedOver(request))


def _raise(draft: Draft, asked: seen.Asked) -> None:
    turn_id = None if asked.foreign else turns.owner(draft, asked.turn_id, in_flight=False)
    item_id, is_late = draft.new_id("ask"), turn_id in draft.state.turns.ended_ids
    raised = PromptRaised(item_id, turn_id, asked.request, asked.body)
    if asked.ruling and approval_rules.applies(draft.state, asked) and not is_late:
        approval_rules.take_on(draft, replace(raised, terms=asked.terms), asked.ruling)
        return
    if guardian.applies(draft.state, asked) and not is_late:
        guardian.take_on(draft, replace(raised, terms=asked.terms))
        return
    draft.emit(raised)
    drop_unawaited(draft, keep=MAX_UNAWAITED)
    if is_late:
        turns.cancel_prompt(draft, item_id)
    elif draft.state.identity.settings.headless:
        option_id: str | None = "accept" if asked.elicitation else "decline"
        if isinstance(asked.body, Question):
            option_id = None
        resolution = Resolution("resolved", option_id, HOST, draft.now_ms)
        tool_item_id = getattr(asked.body, "tool_item_id", None)
        draft.emit(PromptSettled(item_id, resolution, None, tool_item_id))


def pending(state: State) -> Iterator[effects.Effect]:
    if state.process.phase != "ready":
        return
    ahead = [message.id for message in state.outgoing("sent") if not message.unknown]
    for answer in state.approvals.answers:
        if answer.after_message_id not in ahead:
            name = f"answer:{answer.request}"
            yield effects.Answer(name, answer.request, answer.option_id, answer.reason)


def evolve(prompts: Prompts, event: Event, at: int) -> Prompts:
    match event:
        case PromptRaised(item_id, turn_id, request, body, terms):
            raised = Prompt(item_id, turn_id, request, body, at, terms=terms)
            return replace(prompts, open=(*prompts.open, raised))
        case ReviewAttempted(item_id, review) | ReviewEnded(item_id, review):
            reviewed = tuple(
                replace(p, body=replace(p.body, review=review), revision=p.revision + 1)
                if p.item_id == item_id
                else p
                for p in prompts.open
            )
            return replace(prompts, open=reviewed)
        case PromptSettled(item_id, resolution, after_message_id, _, reason, refused):
            option_id = "decline" if refused else resolution.selected_option_id
            owed = tuple(
                OwedAnswer(prompt.request, option_id, after_message_id, reason)
                for prompt in prompts.blocking
                if prompt.item_id == item_id and (resolution.state == "resolved" or refused)
                if prompt.request != HOSTS_OWN
            )
            still_open = tuple(prompt for prompt in prompts.open if prompt.item_id != item_id)
            return Prompts(still_open, prompts.answers + owed)
        case AnswerHandedOver(request):
            return replace(
                prompts, answers=tuple(a for a in prompts.answers if a.request != request)
            )
        case AgentEnded():
            return replace(prompts, answers=())
        case TurnIdentified(turn=turn, item_ids=relabelled):
            renamed = tuple(
                replace(
                    p, turn_id=turn.turn_id, revision=p.revision + 1, asked_revision=p.revision + 1
                )
                if p.item_id in relabelled
                else p
                for p in prompts.open
            )
            return replace(prompts, open=renamed)
    return prompts


def answer(question: str, text: str) -> str:
    return f"To your question {quoted(clip(question, ACTION_CHARS))}: {text}"


SLICE = Slice[State](
    "approvals",
    evolve,
    inputs={Respond: respond, seen.PromptObservation: observe},
    before={Send: _drop_on_message},
    pending=pending,
    show=show.SHOW,
)
