"""Which earlier event each event follows from.

A commit holds the input that caused it. What caused that input is named by the ids in the events,
so it is worked out here and not stored again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from moorage.events import facts, inputs
from moorage.events.facts import Commit, Event

# Asked of each earlier event, latest first. None ends the search: the event had no other cause.
Test = Callable[[Event], bool | None]


def chain(latest_first: Iterable[Commit], index: int) -> Iterator[tuple[Commit, int]]:
    """The event at `index` of the first commit, its cause, the cause of that, and so on."""
    test: Test | None = None
    for commit in latest_first:
        for at in range(len(commit.events) - 1 if test else index, -1, -1):
            found = test is None or test(commit.events[at])
            if found is None:
                return
            if found:
                yield commit, at
                if (test := _cause(commit.events[at], commit)) is None:
                    return


def _latest(*kinds: type[Event], since: type[Event] | None = None) -> Test:
    return lambda e: None if type(e) is since else isinstance(e, kinds)


def _cause(event: Event, commit: Commit) -> Test | None:
    if isinstance(event, facts.ChildEvent):
        return _of_child(event)
    if isinstance(event, facts.DeliveryEvent):
        return _of_delivery(event, commit)
    if isinstance(event, facts.TurnEvent):
        return _of_turn(event, commit)
    if isinstance(event, facts.TranscriptEvent | facts.PromptEvent):
        return _of_item(event, commit)
    if isinstance(event, facts.ReviewEvent):
        return _of_review(event)
    if isinstance(event, facts.GoalEvent | facts.SettingsEvent | facts.CallEvent):
        return _of_pursuit(event, commit)
    match event:
        case facts.OperationSettled(settled):
            return lambda e: isinstance(e, facts.OperationOpened) and e.operation.id == settled
        case facts.CommandBegan() | facts.CommandEnded():
            return _latest(facts.CommandQueued)
        case facts.ContextWasReset(reset=reset) if reset.trigger == "manual":
            return _latest(facts.CommandBegan)
        case facts.ContextWasReset() | facts.UsageCounted():
            return _open_turn()
        case facts.PastImported() | facts.ImportEnded():
            return _latest(facts.ImportQueued)
        case facts.HoldSet("closed"):
            return _latest(facts.HoldSet)
    return None


def _open_turn() -> Test:
    return _latest(facts.TurnStarted, since=facts.TurnEnded)


def _calls_for_a_child(event: Event) -> bool:
    if isinstance(event, facts.OperationOpened):
        return event.kind in ("create", "ensure")
    wants = facts.MessageQueued | facts.CommandQueued | facts.GoalChanged | facts.RecoveryBegan
    return isinstance(event, wants | facts.BackoffElapsed)


def _of_child(event: facts.ChildEvent) -> Test:
    match event:
        case facts.ChildLaunched() | facts.ChildStopRequested("takeover"):
            return _calls_for_a_child
        case facts.ChildStopRequested("close" | "shutdown"):
            return _latest(facts.HoldSet)
        case facts.ChildStopRequested("cancel"):
            asked = _latest(facts.SubagentsStopRequested)
            return lambda e: e == facts.InterruptRequested(True) or asked(e)
        case facts.SubagentsStopRequested():
            return _latest(facts.NoteWritten, facts.GoalChanged)
        case facts.ChildStopRequested("rebind"):
            return _latest(facts.RecoveryBegan)
        case facts.ChildStopRequested("unload"):
            return _latest(facts.TurnEnded, facts.ChildReady)
        case facts.ChildStopRequested():
            return _latest(facts.AttemptTimedOut, facts.CommandEnded, facts.ChildLaunched)
        case facts.ChildEnded() | facts.ChildUnproved():
            return _latest(facts.ChildStopRequested, since=facts.ChildLaunched)
        case facts.BackoffElapsed() | facts.RestartsAbandoned():
            return _latest(facts.ChildEnded)
    return _latest(facts.ChildLaunched)


def _ends_child(commit: Commit) -> bool:
    return any(isinstance(event, facts.ChildEnded) for event in commit.events)


def _of_delivery(event: facts.DeliveryEvent, commit: Commit) -> Test | None:
    match event:
        case facts.MessageQueued(origin="goal") | facts.MessageQueued(lapses="turn_end"):
            return _latest(facts.GoalChanged)
        case facts.MessageQueued(message_id) if message_id.startswith("compacted"):
            return _latest(facts.CommandEnded)
        case facts.MessageQueued(origin="host"):
            return _latest(facts.ReviewEnded, facts.DenialOverridden, facts.DutyBegan)
        case facts.MessageQueued():
            return None
        case facts.MessagesMoved() if isinstance(commit.input, inputs.Restored):
            return None
        case facts.MessagesMoved() | facts.MessagesRejected() if _ends_child(commit):
            return _latest(facts.ChildEnded)
        case facts.AttemptBegan(message_ids=ids):
            return _step_of(ids[0], facts.MessageQueued, facts.MessagesMoved)
        case facts.LookupBegan(message_ids=ids):
            return _step_of(ids[0], facts.MessagesMoved, facts.AttemptBegan)
        case facts.MessagesMoved(ids) | facts.MessagesAccepted(ids) | facts.MessagesRejected(ids):
            return _step_of(ids[0], facts.AttemptBegan, facts.LookupBegan)
        case facts.LookupEnded():
            return _latest(facts.LookupBegan)
    return _latest(facts.AttemptBegan)


def _step_of(message_id: str, *kinds: type[Event]) -> Test:
    def test(event: Event) -> bool:
        ids = getattr(event, "message_ids", None) or (getattr(event, "message_id", None),)
        return isinstance(event, kinds) and message_id in ids

    return test


def _of_turn(event: facts.TurnEvent, commit: Commit) -> Test | None:
    match event:
        case facts.TurnStarted(turn=turn) if turn.user_item_id:
            return _step_of(turn.user_item_id.removeprefix("host:"), facts.AttemptBegan)
        case facts.TurnStarted():
            return _latest(facts.AttemptBegan, facts.CommandBegan, since=facts.TurnEnded)
        case facts.InterruptRequested() if isinstance(commit.input, inputs.Assessed):
            return _latest(facts.BreakerTripped)
        case facts.InterruptRequested(enforced):
            return None if enforced else _latest(facts.CommandQueued, facts.RecoveryBegan)
        case facts.TurnEnded() if _ends_child(commit):
            return _latest(facts.ChildEnded)
        case facts.TurnEnded(turn=turn) if turn.outcome == "cancellation":
            return _stopped_it
    return _open_turn()


def _stopped_it(event: Event) -> bool | None:
    if isinstance(event, facts.PromptSettled):
        return event.resolution.selected_option_id == "cancel"
    stops = (facts.InterruptRequested, facts.ChildStopRequested)
    return _latest(*stops, since=facts.TurnStarted)(event)


def _of_item(event: facts.TranscriptEvent | facts.PromptEvent, commit: Commit) -> Test | None:
    match event:
        case facts.NoteWritten() if isinstance(commit.input, inputs.Command):
            return None
        case facts.NoteWritten(body=note) if note.presentation == "guardian-warning":
            return _latest(facts.ReviewEnded)
        case facts.PromptSettled() | facts.ToolAbandoned() if _ends_child(commit):
            return _latest(facts.ChildEnded)
        case facts.PromptSettled() if _uses_override(event, commit):
            return _latest(facts.OverrideUsed)
        case facts.PromptSettled(item_id):
            return _review_step(item_id)
        case facts.AnswerHandedOver():
            return lambda e: isinstance(e, facts.PromptSettled) and e.resolution.state == "resolved"
        case facts.PromptRaised(body=body) if tool := getattr(body, "tool_item_id", None):
            return _start_of(tool)
        case facts.ToolAbandoned(item_id):
            return _start_of(item_id)
        case facts.ToolWritten(item_id, first=False) | facts.OutputAppended(item_id):
            return _answer_or_start_of(item_id)
    turn_id = getattr(event, "turn_id", None)
    if turn_id is None:
        return None
    starts = (facts.TurnStarted, facts.TurnIdentified)
    return lambda e: isinstance(e, starts) and e.turn.turn_id == turn_id


def _uses_override(event: facts.PromptSettled, commit: Commit) -> bool:
    return isinstance(commit.events[commit.events.index(event) - 1], facts.OverrideUsed)


def _review_step(review_id: str) -> Test:
    """The latest that befell an approval: a step of its review, or else its being asked."""

    def test(event: Event) -> bool:
        if isinstance(event, facts.PromptRaised):
            return event.item_id == review_id
        if isinstance(event, facts.ReviewOpened):
            return event.review_id == review_id and event.subject is not None
        steps = facts.ReviewAttempted | facts.ReviewPaused | facts.ReviewEnded
        return isinstance(event, steps) and event.review_id == review_id

    return test


def _of_review(event: facts.ReviewEvent) -> Test | None:
    match event:
        case facts.ReviewOpened(subject=subject) if subject:
            return None
        case facts.BreakerTripped():
            return _latest(facts.ReviewEnded)
        case facts.OverrideUsed(item_id):
            return lambda e: isinstance(e, facts.DenialOverridden) and e.item_id == item_id
        case facts.DenialCounted(item_id) | facts.DenialOverridden(item_id):
            return _review_step(item_id)
        case facts.ReviewerRetired() | facts.ReviewerDismissed():
            return None
    return _review_step(event.review_id)


def _of_pursuit(
    event: facts.GoalEvent | facts.SettingsEvent | facts.CallEvent, commit: Commit
) -> Test | None:
    match event:
        case facts.GoalChanged() if isinstance(commit.input, inputs.Checked):
            return _latest(facts.CheckEnded)
        case facts.CheckBegan(call_key=""):
            return _latest(facts.ToolWritten)
        case facts.GoalChanged(by="agent") | facts.CheckBegan():
            return _latest(facts.CallOpened)
        case facts.GoalChanged(by="recovery") | facts.RecoveryStepped() | facts.RecoveryEnded():
            return _latest(facts.RecoveryBegan)
        case facts.GoalChanged(by="host") | facts.GoalRetryDue():
            return _latest(
                facts.TurnEnded, facts.UsageCounted, facts.ChildEnded, facts.RecoveryEnded
            )
        case facts.CheckEnded():
            return _latest(facts.CheckBegan)
        case facts.RecoveryBegan(settings=None):
            return _latest(facts.DefaultsChanged, facts.RecoveryEnded, facts.ChildReady)
        case facts.RecoveryBegan() | facts.SettingsChanged():
            return _latest(facts.ConfigureQueued)
        case facts.CallAnswered(key):
            return lambda e: isinstance(e, facts.CallOpened) and e.key == key
        case facts.CallOpened():
            return _open_turn()
    return None


def _start_of(item_id: str) -> Test:
    return lambda e: isinstance(e, facts.ToolWritten) and e.first and e.item_id == item_id


def _answer_or_start_of(item_id: str) -> Test:
    def test(event: Event) -> bool | None:
        if isinstance(event, facts.PromptSettled):
            return event.tool_item_id == item_id and event.resolution.state == "resolved"
        return _start_of(item_id)(event)

    return test
