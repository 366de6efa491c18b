"""Each event in words: who did what."""

from __future__ import annotations

from moorage.events.decider.agent_process.types import (
    AgentDelayed,
    AgentEnded,
    AgentLaunched,
    AgentPlaced,
    AgentReady,
    AgentSpawned,
    AgentStopRequested,
    AgentUnproved,
    BackoffElapsed,
    ProcessEvent,
    RestartsAbandoned,
    SubagentsStopRequested,
)
from moorage.events.decider.approvals.types import AnswerHandedOver, ApprovalEvent, PromptRaised
from moorage.events.decider.context.types import (
    CommandEnded,
    CommandQueued,
    ContextEvent,
    ContextWasReset,
    UsageCounted,
)
from moorage.events.decider.delivery.types import (
    AttemptBegan,
    AttemptTimedOut,
    DeliveryEvent,
    LookupBegan,
    MessageQueued,
    MessagesAccepted,
    MessagesMoved,
    MessagesRejected,
)
from moorage.events.decider.goals.types import GoalEvent
from moorage.events.decider.guardian.types import DutyEvent, ReviewEvent
from moorage.events.decider.imports.types import HandedOff, ImportEnded, ImportEvent, ImportQueued
from moorage.events.decider.injected_items.types import ItemsRecorded
from moorage.events.decider.lifecycle.types import (
    ArchivedSet,
    BranchChosen,
    DeletionRequested,
    EpochChanged,
    HoldSet,
    HostReturned,
    LifecycleEvent,
    OptionSet,
    SessionCreated,
    TitleSet,
)
from moorage.events.decider.operations.types import OperationEvent
from moorage.events.decider.output.types import (
    MessageWritten,
    NoteWritten,
    OutputAppended,
    OutputEvent,
    TextAppended,
    ToolAbandoned,
    ToolWritten,
)
from moorage.events.decider.schema import Command, Commit, Event, Input, Mutation
from moorage.events.decider.settings.types import SettingsEvent
from moorage.events.decider.tool_calls.types import CallEvent
from moorage.events.decider.turns.types import InterruptRequested, TurnEnded, TurnEvent, TurnStarted
from moorage.events.model.identity import Identity
from moorage.events.model.ids import short_id
from moorage.events.model.items import Approval, Resolution, ToolCall, text_of
from moorage.events.model.operation import OperationOpened, OperationSettled
from moorage.events.text.cutting import clip
from moorage.events.text.wording import PLACEMENT, bare_command, duration
from moorage.ops.replay import goal_narration, review_narration
from moorage.ops.replay.told import Party, Told

THINGS_REMEMBERED = 1024
SUBJECT_CHARS = 80

_ANSWERS = {
    "accept": "allows",
    "acceptForSession": "allows for this session",
    "decline": "denies",
    "cancel": "denies and stops",
}
_OUTAGES = {
    "stop": "is back after a restart",
    "crash": "is back after a crash",
    "fault": "restarts the session after a fault in it",
}


def client_of(given: Input) -> str | None:
    if isinstance(given, Mutation):
        return given.operation.client_id
    return given.client_id if isinstance(given, Command) else None


class Narrator:
    """Takes a log's events in order. Out of order it says less, but nothing false."""

    def __init__(self, identity: Identity, *, counts_turns: bool = True) -> None:
        self._epoch = identity.epoch
        self._counts_turns = counts_turns
        self.turns = 0
        self._subjects: dict[str, tuple[str, int]] = {}  # of open calls, prompts and messages

    def _remember(self, name: str, subject: str, at: int) -> None:
        self._subjects[name] = (clip(subject, SUBJECT_CHARS), at)
        if len(self._subjects) > THINGS_REMEMBERED:
            del self._subjects[next(iter(self._subjects))]

    def tell(self, event: Event, commit: Commit) -> Told:
        if isinstance(event, OutputEvent):
            return self._work(event, commit)
        if isinstance(event, TurnEvent):
            return self._turn(event)
        if isinstance(event, ContextEvent):
            return _context(event)
        if isinstance(event, DeliveryEvent):
            return self._delivery(event, commit.at)
        if isinstance(event, ApprovalEvent):
            return self._prompt(event, commit)
        if isinstance(event, ProcessEvent):
            return _child(event)
        if isinstance(event, ImportEvent | ItemsRecorded):
            return _past(event)
        if isinstance(event, ReviewEvent | DutyEvent):
            return review_narration.tell(event)
        if isinstance(event, GoalEvent | SettingsEvent | CallEvent):
            return goal_narration.tell(event)
        if isinstance(event, EpochChanged):
            self._epoch = event.epoch
        return _session(event)

    def _work(self, event: OutputEvent, commit: Commit) -> Told:
        match event:
            case TextAppended(role=role, text=text):
                return Told(
                    "agent", "text", f"{'thinks' if role == 'reasoning' else 'says'}: {text}"
                )
            case OutputAppended(text=text):
                return Told("agent", "tool", f"output: {text}")
            case ToolWritten(item_id, _, call, first) if call.state == "running":
                self._remember(item_id, subject := _subject(call), commit.at)
                return Told("agent", "tool", f"starts {subject}")
            case ToolWritten(item_id, _, call, first):
                self._subjects.pop(item_id, None)
                subject = _subject(call) if first else clip(_subject(call), SUBJECT_CHARS)
                code = "" if call.exit_code is None else f" (exit {call.exit_code})"
                return Told(
                    "agent", "tool", f"{call.state}{code}: {subject}", call.state == "failed"
                )
            case MessageWritten(body=body, streamed=False):
                verb = {"reasoning": "thinks", "user": "was told elsewhere"}.get(body.role, "says")
                return Told("agent", "text", f"{verb}: {body.text}")
            case ToolAbandoned(item_id, lives_on):
                subject = self._subjects.get(item_id, ("a tool call", 0))[0]
                how = "outlasts its turn" if lives_on else "is cut off"
                return Told("host", "tool", f"{subject} {how}", not lives_on)
            case NoteWritten(body=note) if note.presentation == "guardian-warning":
                return Told("host", "approval", None)  # the review's own events say as much
            case NoteWritten(body=note) if note.presentation == PLACEMENT:
                return Told("host", "agent", None)  # likewise the agent's own events
            case NoteWritten(body=note) if note.presentation != "cancel":
                return Told("agent", "text", f"notes: {note.text}", note.tone == "warning")
        return Told("agent", "text", None)

    def _turn(self, event: TurnEvent) -> Told:
        self.turns += isinstance(event, TurnStarted)
        name = f"turn {self.turns}" if self._counts_turns else "the turn"
        match event:
            case TurnStarted():
                return Told("agent", "turn", f"starts {name}")
            case TurnEnded(turn=turn) if turn.completed_at is None:
                return Told("host", "turn", f"finds {name} lost, with its end unknown", True)
            case TurnEnded(turn=turn):
                took = _wait((turn.completed_at or 0) - (turn.started_at or 0))
                how = {"success": "completes", "failure": "fails"}.get(turn.outcome or "", "stops")
                more = f": {turn.error.message}" if turn.error else ""
                tokens = f", {turn.usage.total_tokens:,} tokens" if turn.usage else ""
                return Told("agent", "turn", f"{how} {name} after {took}{tokens}{more}", bool(more))
            case InterruptRequested(enforced):
                return Told("person" if enforced else "host", "turn", f"interrupts {name}")
        return Told("agent", "turn", None)

    def _delivery(self, event: DeliveryEvent, at: int) -> Told:
        ids = getattr(event, "message_ids", ())
        first = self._subjects.get(ids[0]) if ids else None
        which = f'"{first[0]}"' if first else "the message"
        which += f" and {len(ids) - 1} more" if len(ids) > 1 else ""
        match event:
            case MessageQueued(message_id, blocks, queue):
                self._remember(message_id, clip(text_of(blocks), 30), at)
                party: Party = "person" if event.origin in (None, "task") else "host"
                return Told(
                    party, "message", f"{'queues' if queue else 'sends'}: {text_of(blocks)}"
                )
            case AttemptBegan(fence=fence, steer_turn_id=steered):
                how = "steers the turn with" if steered else "hands over"
                return Told("host", "message", f"{how} {which} (fence {fence})")
            case MessagesAccepted(recovered=recovered):
                return Told("agent", "message", f"{'had' if recovered else 'accepts'} {which}")
            case MessagesRejected(reason=reason):
                return Told("host", "message", f"gives up on {which}: {reason}", True)
            case MessagesMoved(shown="unknown"):
                return Told("host", "message", f"cannot tell whether {which} arrived", True)
            case MessagesMoved(stage="waiting"):
                return Told(
                    "host", "message", f"will send {which} again: the agent does not have it"
                )
            case LookupBegan():
                return Told("host", "message", f"looks for {which} in the agent's history")
            case AttemptTimedOut():
                return Told("host", "message", "has had no reply from the agent in time", True)
        return Told("host", "message", None)

    def _prompt(self, event: ApprovalEvent, commit: Commit) -> Told:
        if isinstance(event, AnswerHandedOver):
            return Told("host", "approval", None)
        name = short_id(self._epoch, event.item_id)
        if isinstance(event, PromptRaised):
            body = event.body
            is_approval = isinstance(body, Approval)
            subject = (
                bare_command(body.detail or "") if isinstance(body, Approval) else body.question
            )
            self._remember(event.item_id, subject if is_approval else "", commit.at)
            title = f"{body.title} " if isinstance(body, Approval) else ""
            return Told("agent", "approval", f"asks {name}: {title}{subject}")
        asked, since = self._subjects.pop(event.item_id, (None, 0))
        waited = "" if asked is None else f" after {_wait(commit.at - since)}"
        party: Party = "person" if client_of(commit.input) else "host"
        party = "guardian" if event.resolution.resolved_by == "guardian" else party
        verb, answer = _answer(event.resolution, is_question=asked == "")
        said = answer or asked
        return Told(party, "approval", f"{verb} {name}{waited}{f': {said}' if said else ''}")


def _answer(resolution: Resolution, *, is_question: bool) -> tuple[str, str | None]:
    option = resolution.selected_option_id
    if option is None:
        return "drops" if resolution.state == "cancelled" else "declines", None
    return (
        ("answers", option) if is_question or option not in _ANSWERS else (_ANSWERS[option], None)
    )


def _wait(ms: int) -> str:
    return f"{max(0, ms) / 1000:.1f}s" if ms < 10_000 else duration(ms / 1000)


def _subject(call: ToolCall) -> str:
    command = call.input.get("command") if isinstance(call.input, dict) else None
    is_command = call.category == "command" and isinstance(command, str)
    return f"{call.summary.label} {bare_command(str(command)) if is_command else call.summary.body}"


def _context(event: ContextEvent) -> Told:
    match event:
        case CommandQueued(command=command, then=then):
            return Told("agent" if then else "person", "context", f"asks to {command} the context")
        case CommandEnded(overdue=True):
            return Told("host", "context", "has had no confirmation in time", True)
        case ContextWasReset(reset=reset):
            unasked = " by itself" if reset.trigger == "auto" else ""
            return Told("agent", "context", f"{reset.kind}s its context{unasked}")
    return Told("agent" if isinstance(event, UsageCounted) else "host", "context", None)


def _child(event: ProcessEvent) -> Told:
    match event:
        case AgentLaunched(fence):
            return Told("host", "agent", f"starts the agent at fence {fence}")
        case AgentSpawned(pid):
            return Told("agent", "agent", f"runs as process {pid}")
        case AgentReady(default=default):
            return Told("agent", "agent", f"is ready; its default model is {default.model}")
        case SubagentsStopRequested():
            return Told("host", "agent", "stops the sub-agents")
        case AgentStopRequested(reason, cause):
            more = f": {cause}" if cause else ""
            return Told("host", "agent", f"stops the agent ({reason}){more}", bool(cause))
        case AgentDelayed(delay):
            text = f"waits for {delay.text}" if delay else "waits no longer"
            return Told("host", "agent", text, bool(delay and delay.kind == "node"))
        case AgentPlaced(workplace):
            where = f"{workplace.cwd} on {workplace.location.execution_host_id}"
            return Told("host", "agent", f"places the session in {where}")
        case AgentUnproved(cause):
            return Told("host", "agent", f"cannot prove the agent gone: {cause}", True)
        case AgentEnded(error):
            return Told(
                "agent", "agent", f"is gone: {error}" if error else "has stopped", bool(error)
            )
        case RestartsAbandoned():
            return Told("host", "agent", "gives up starting the agent", True)
        case BackoffElapsed():
            return Told("host", "agent", "has waited before the next start")
    return Told("agent", "agent", None)


def _past(event: ImportEvent | ItemsRecorded) -> Told:
    match event:
        case ImportQueued(copy=copy) if copy:
            return Told("host", "session", f"copies the completed turns of {copy.session_id}")
        case ImportQueued(path=path):
            return Told("person", "session", f"imports {path or 'what was said elsewhere'}")
        case ImportEnded(report, error):
            how = f", and then failed: {error}" if error else ""
            return Told("host", "session", f"has imported {report.added:,} items{how}", bool(error))
        case ItemsRecorded(entries, outputs):
            return Told("person", "session", f"records {len(entries) + len(outputs)} items")
        case HandedOff():
            return Told(
                "person", "session", "hands the conversation off to the agent's own program"
            )
    return Told("host", "session", None)


def _session(event: LifecycleEvent | OperationEvent) -> Told:
    match event:
        case OperationOpened(kind="ensure"):
            return Told("person", "agent", "asks for a new agent process")
        case OperationSettled(refusal=refusal) if refusal:
            return Told("host", "session", f"refuses the request: {refusal.message}", True)
        case SessionCreated(identity):
            settings = identity.settings
            how = f"{settings.sandbox.mode}, approvals {settings.approval_policy}"
            how += ", by the Guardian" if settings.approvals_reviewer == "auto_review" else ""
            how += ", headless" if settings.headless else ""
            return Told("person", "session", f"creates the session in {identity.cwd} ({how})")
        case TitleSet(title):
            return Told("person", "session", f"sets the title: {title or ''}")
        case OptionSet(key, value):
            return Told("person", "session", f"sets the {key} to {value or 'the default'}")
        case ArchivedSet(archived):
            return Told("person", "session", f"{'' if archived else 'un'}archives the session")
        case DeletionRequested():
            return Told("person", "session", "deletes the session")
        case HoldSet("closing"):
            return Told("person", "session", "closes the session")
        case HoldSet("shutdown"):
            return Told("host", "session", "shuts down, and stops its agents")
        case BranchChosen(branch):
            how = "from a fork of the last turn that counts" if branch.source else "afresh"
            return Told("host", "session", f"will go on {how}")
        case EpochChanged():
            return Told("host", "session", "was restored from a backup", True)
        case HostReturned(after):
            return Told("host", "session", _OUTAGES[after], after != "stop")
    return Told("host", "session", None)
