"""Each event in words: who did what."""

from __future__ import annotations

from moorage.events import facts, inputs
from moorage.events.facts import Commit, Event
from moorage.events.model.ids import short_id
from moorage.events.model.shapes import Approval, Resolution, ToolCall, text_of
from moorage.events.notices import PLACEMENT
from moorage.events.text.cutting import clip
from moorage.ops.cli.output import bare_command, duration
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


def client_of(given: inputs.Input) -> str | None:
    if isinstance(given, inputs.Mutation):
        return given.operation.client_id
    return given.client_id if isinstance(given, inputs.Command) else None


class Narrator:
    """Takes a log's events in order. Out of order it says less, but nothing false."""

    def __init__(self, identity: inputs.Identity, *, counts_turns: bool = True) -> None:
        self._epoch = identity.epoch
        self._counts_turns = counts_turns
        self.turns = 0
        self._subjects: dict[str, tuple[str, int]] = {}  # of open calls, prompts and messages

    def _remember(self, name: str, subject: str, at: int) -> None:
        self._subjects[name] = (clip(subject, SUBJECT_CHARS), at)
        if len(self._subjects) > THINGS_REMEMBERED:
            del self._subjects[next(iter(self._subjects))]

    def tell(self, event: Event, commit: Commit) -> Told:
        if isinstance(event, facts.TranscriptEvent):
            return self._work(event, commit)
        if isinstance(event, facts.TurnEvent):
            return self._turn(event)
        if isinstance(event, facts.ContextEvent):
            return _context(event)
        if isinstance(event, facts.DeliveryEvent):
            return self._delivery(event, commit.at)
        if isinstance(event, facts.PromptEvent):
            return self._prompt(event, commit)
        if isinstance(event, facts.ChildEvent):
            return _child(event)
        if isinstance(event, facts.PastEvent):
            return _past(event)
        if isinstance(event, facts.ReviewEvent | facts.DutyEvent):
            return review_narration.tell(event)
        if isinstance(event, facts.GoalEvent | facts.SettingsEvent | facts.CallEvent):
            return goal_narration.tell(event)
        if isinstance(event, facts.EpochChanged):
            self._epoch = event.epoch
        return _session(event)

    def _work(self, event: facts.TranscriptEvent, commit: Commit) -> Told:
        match event:
            case facts.TextAppended(role=role, text=text):
                return Told(
                    "agent", "text", f"{'thinks' if role == 'reasoning' else 'says'}: {text}"
                )
            case facts.OutputAppended(text=text):
                return Told("agent", "tool", f"output: {text}")
            case facts.ToolWritten(item_id, _, call, first) if call.state == "running":
                self._remember(item_id, subject := _subject(call), commit.at)
                return Told("agent", "tool", f"starts {subject}")
            case facts.ToolWritten(item_id, _, call, first):
                self._subjects.pop(item_id, None)
                subject = _subject(call) if first else clip(_subject(call), SUBJECT_CHARS)
                code = "" if call.exit_code is None else f" (exit {call.exit_code})"
                return Told(
                    "agent", "tool", f"{call.state}{code}: {subject}", call.state == "failed"
                )
            case facts.MessageWritten(body=body, streamed=False):
                verb = {"reasoning": "thinks", "user": "was told elsewhere"}.get(body.role, "says")
                return Told("agent", "text", f"{verb}: {body.text}")
            case facts.ToolAbandoned(item_id, lives_on):
                subject = self._subjects.get(item_id, ("a tool call", 0))[0]
                how = "outlasts its turn" if lives_on else "is cut off"
                return Told("host", "tool", f"{subject} {how}", not lives_on)
            case facts.NoteWritten(body=note) if note.presentation == "guardian-warning":
                return Told("host", "approval", None)  # the review's own events say as much
            case facts.NoteWritten(body=note) if note.presentation == PLACEMENT:
                return Told("host", "agent", None)  # likewise the agent's own events
            case facts.NoteWritten(body=note) if note.presentation != "cancel":
                return Told("agent", "text", f"notes: {note.text}", note.tone == "warning")
        return Told("agent", "text", None)

    def _turn(self, event: facts.TurnEvent) -> Told:
        self.turns += isinstance(event, facts.TurnStarted)
        name = f"turn {self.turns}" if self._counts_turns else "the turn"
        match event:
            case facts.TurnStarted():
                return Told("agent", "turn", f"starts {name}")
            case facts.TurnEnded(turn=turn) if turn.completed_at is None:
                return Told("host", "turn", f"finds {name} lost, with its end unknown", True)
            case facts.TurnEnded(turn=turn):
                took = _wait((turn.completed_at or 0) - (turn.started_at or 0))
                how = {"success": "completes", "failure": "fails"}.get(turn.outcome or "", "stops")
                more = f": {turn.error.message}" if turn.error else ""
                tokens = f", {turn.usage.total_tokens:,} tokens" if turn.usage else ""
                return Told("agent", "turn", f"{how} {name} after {took}{tokens}{more}", bool(more))
            case facts.InterruptRequested(enforced):
                return Told("person" if enforced else "host", "turn", f"interrupts {name}")
        return Told("agent", "turn", None)

    def _delivery(self, event: facts.DeliveryEvent, at: int) -> Told:
        ids = getattr(event, "message_ids", ())
        first = self._subjects.get(ids[0]) if ids else None
        which = f'"{first[0]}"' if first else "the message"
        which += f" and {len(ids) - 1} more" if len(ids) > 1 else ""
        match event:
            case facts.MessageQueued(message_id, blocks, queue):
                self._remember(message_id, clip(text_of(blocks), 30), at)
                party: Party = "person" if event.origin in (None, "task") else "host"
                return Told(
                    party, "message", f"{'queues' if queue else 'sends'}: {text_of(blocks)}"
                )
            case facts.AttemptBegan(fence=fence, steer_turn_id=steered):
                how = "steers the turn with" if steered else "hands over"
                return Told("host", "message", f"{how} {which} (fence {fence})")
            case facts.MessagesAccepted(recovered=recovered):
                return Told("agent", "message", f"{'had' if recovered else 'accepts'} {which}")
            case facts.MessagesRejected(reason=reason):
                return Told("host", "message", f"gives up on {which}: {reason}", True)
            case facts.MessagesMoved(shown="unknown"):
                return Told("host", "message", f"cannot tell whether {which} arrived", True)
            case facts.MessagesMoved(stage="waiting"):
                return Told(
                    "host", "message", f"will send {which} again: the agent does not have it"
                )
            case facts.LookupBegan():
                return Told("host", "message", f"looks for {which} in the agent's history")
            case facts.AttemptTimedOut():
                return Told("host", "message", "has had no reply from the agent in time", True)
        return Told("host", "message", None)

    def _prompt(self, event: facts.PromptEvent, commit: Commit) -> Told:
        if isinstance(event, facts.AnswerHandedOver):
            return Told("host", "approval", None)
        name = short_id(self._epoch, event.item_id)
        if isinstance(event, facts.PromptRaised):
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


def _context(event: facts.ContextEvent) -> Told:
    match event:
        case facts.CommandQueued(command=command, then=then):
            return Told("agent" if then else "person", "context", f"asks to {command} the context")
        case facts.CommandEnded(overdue=True):
            return Told("host", "context", "has had no confirmation in time", True)
        case facts.ContextWasReset(reset=reset):
            unasked = " by itself" if reset.trigger == "auto" else ""
            return Told("agent", "context", f"{reset.kind}s its context{unasked}")
    return Told("agent" if isinstance(event, facts.UsageCounted) else "host", "context", None)


def _child(event: facts.ChildEvent) -> Told:
    match event:
        case facts.ChildLaunched(fence):
            return Told("host", "agent", f"starts the agent at fence {fence}")
        case facts.ChildSpawned(pid):
            return Told("agent", "agent", f"runs as process {pid}")
        case facts.ChildReady(default=default):
            return Told("agent", "agent", f"is ready; its default model is {default.model}")
        case facts.SubagentsStopRequested():
            return Told("host", "agent", "stops the sub-agents")
        case facts.ChildStopRequested(reason, cause):
            more = f": {cause}" if cause else ""
            return Told("host", "agent", f"stops the agent ({reason}){more}", bool(cause))
        case facts.ChildDelayed(delay):
            text = f"waits for {delay.text}" if delay else "waits no longer"
            return Told("host", "agent", text, bool(delay and delay.kind == "node"))
        case facts.ChildPlaced(workplace):
            where = f"{workplace.cwd} on {workplace.location.execution_host_id}"
            return Told("host", "agent", f"places the session in {where}")
        case facts.ChildUnproved(cause):
            return Told("host", "agent", f"cannot prove the agent gone: {cause}", True)
        case facts.ChildEnded(error):
            return Told(
                "agent", "agent", f"is gone: {error}" if error else "has stopped", bool(error)
            )
        case facts.RestartsAbandoned():
            return Told("host", "agent", "gives up starting the agent", True)
        case facts.BackoffElapsed():
            return Told("host", "agent", "has waited before the next start")
    return Told("agent", "agent", None)


def _past(event: facts.PastEvent) -> Told:
    match event:
        case facts.ImportQueued(copy=copy) if copy:
            return Told("host", "session", f"copies the completed turns of {copy.session_id}")
        case facts.ImportQueued(path=path):
            return Told("person", "session", f"imports {path or 'what was said elsewhere'}")
        case facts.ImportEnded(report, error):
            how = f", and then failed: {error}" if error else ""
            return Told("host", "session", f"has imported {report.added:,} items{how}", bool(error))
        case facts.ItemsRecorded(entries, outputs):
            return Told("person", "session", f"records {len(entries) + len(outputs)} items")
        case facts.HandedOff():
            return Told(
                "person", "session", "hands the conversation off to the agent's own program"
            )
    return Told("host", "session", None)


def _session(event: facts.RecordEvent | facts.OperationEvent) -> Told:
    match event:
        case facts.OperationOpened(kind="ensure"):
            return Told("person", "agent", "asks for a new agent process")
        case facts.OperationSettled(refusal=refusal) if refusal:
            return Told("host", "session", f"refuses the request: {refusal.message}", True)
        case facts.SessionCreated(identity):
            settings = identity.settings
            how = f"{settings.sandbox.mode}, approvals {settings.approval_policy}"
            how += ", by the Guardian" if settings.approvals_reviewer == "auto_review" else ""
            how += ", headless" if settings.headless else ""
            return Told("person", "session", f"creates the session in {identity.cwd} ({how})")
        case facts.TitleSet(title):
            return Told("person", "session", f"sets the title: {title or ''}")
        case facts.OptionSet(key, value):
            return Told("person", "session", f"sets the {key} to {value or 'the default'}")
        case facts.ArchivedSet(archived):
            return Told("person", "session", f"{'' if archived else 'un'}archives the session")
        case facts.DeletionRequested():
            return Told("person", "session", "deletes the session")
        case facts.HoldSet("closing"):
            return Told("person", "session", "closes the session")
        case facts.HoldSet("shutdown"):
            return Told("host", "session", "shuts down, and stops its agents")
        case facts.BranchChosen(branch):
            how = "from a fork of the last turn that counts" if branch.source else "afresh"
            return Told("host", "session", f"will go on {how}")
        case facts.EpochChanged():
            return Told("host", "session", "was restored from a backup", True)
        case facts.HostReturned(after):
            return Told("host", "session", _OUTAGES[after], after != "stop")
    return Told("host", "session", None)
