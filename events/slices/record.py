"""The session as a whole: creating, naming, choosing a model, closing, archiving, deleting."""

from __future__ import annotations

from msgspec.structs import asdict, replace

from moorage.events import delegation, facts, inputs, refusals
from moorage.events.draft import Draft
from moorage.events.refusals import Refusal
from moorage.events.shapes import (
    Branch,
    ForkPoint,
    Message,
    OptionChosen,
    OptionKey,
    ProviderHandle,
    conversation_id,
    text_of,
)
from moorage.events.slices import child, operations
from moorage.events.state import Record

PREVIEW_CHARS = 200
CLEARED_KEPT = 32
REVIEWER_TITLE, REVIEWER_PREVIEW = "Guardian review", "Approval review"

# What moves a session up the list. Unloading it or restarting the host does not.
NEWS = (
    facts.SessionCreated,
    facts.TitleSet,
    facts.ArchivedSet,
    facts.MessageQueued,
    facts.TurnStarted,
    facts.TurnEnded,
    facts.PromptRaised,
    facts.PromptSettled,
    facts.ContextWasReset,
    facts.PastImported,
    facts.ItemsRecorded,
    facts.GoalChanged,
    facts.SettingsChanged,
)


def create(draft: Draft, command: inputs.Create) -> Refusal | None:
    if refusal := release_hold(draft):
        return refusal
    epoch = (draft.state.record.identity or command.identity).epoch
    draft.emit(facts.SessionCreated(replace(command.identity, epoch=epoch)))
    operations.begin(draft, command.operation, "create")
    if command.defaults != draft.state.bindings.defaults:
        draft.emit(facts.DefaultsChanged(command.defaults))
    if command.title:
        draft.emit(facts.TitleSet(command.title))
    if command.model:
        draft.emit(facts.OptionSet("model", command.model))
    if command.effort:
        draft.emit(facts.OptionSet("effort", command.effort))
    if copy := command.copy:
        draft.emit(facts.BranchChosen(Branch(copy.point)))
        draft.emit(facts.ImportQueued(draft.new_id("import"), copy.handle, copy=copy))
    return None


def ensure(draft: Draft, command: inputs.Ensure) -> Refusal | None:
    state, identity = draft.state, draft.state.identity
    compared = {
        "provider": command.provider == identity.provider,
        "agent": command.agent == identity.agent,
        "location": command.location == identity.location,
        "accountHome": command.account_home == identity.account_home,
        "providerHandle": _same_conversation(command.handle, state.record.handle),
    }
    if differing := [name for name, same in compared.items() if not same]:
        return Refusal(refusals.CONFLICT, f"The session has another {' and '.join(differing)}.")
    if state.child.phase == "stopping":
        return child.STILL_STOPPING
    if refusal := release_hold(draft):
        return refusal
    operations.begin(draft, command.operation, "ensure")
    child.stop(draft, "takeover")
    return None


def _same_conversation(one: ProviderHandle | None, other: ProviderHandle | None) -> bool:
    """A handle may also say how far its conversation has come, which moves with every turn."""
    if one is None or other is None or type(one) is not type(other):
        return False
    return conversation_id(one) == conversation_id(other)


def release_hold(draft: Draft) -> Refusal | None:
    """Lets a command that needs the agent have one."""
    state = draft.state
    if state.child.phase == "unproved":
        return refusals.ownership_unknown(state.child.error)
    if state.record.hold == "closing":
        return child.STILL_STOPPING
    if state.record.hold == "shutdown":
        return refusals.SHUTTING_DOWN
    if state.record.hold == "closed":
        draft.emit(facts.HoldSet(None))
    return None


def set_option(draft: Draft, command: inputs.SetOption) -> Refusal | None:
    if refusal := choose(draft, command.key, command.value):
        return refusal
    operations.done(draft, command.operation, OptionChosen(command.key, command.value))
    return None


def choose(draft: Draft, key: OptionKey, value: str) -> Refusal | None:
    record = draft.state.record
    if record.capabilities is None:  # no agent has said yet what it offers
        draft.emit(facts.OptionSet(key, value))
        return None
    if refusal := check_option(record, key, value):
        return refusal
    draft.emit(facts.OptionSet(key, value))
    if key == "model" and record.effort not in (None, *efforts_by_model(record)[value]):
        draft.emit(facts.OptionSet("effort", None))
    return None


def efforts_by_model(record: Record) -> dict[str, list[str]]:
    efforts = {model.id: [effort.value for effort in model.efforts] for model in record.models}
    # The agent's own settings may name a model that its list lacks.
    efforts.setdefault(record.default.model, [])
    return efforts


def check_option(record: Record, key: OptionKey, value: str) -> Refusal | None:
    efforts = efforts_by_model(record)
    offered = list(efforts) if key == "model" else efforts.get(record.options.current.model, [])
    if value in offered:
        return None
    choices = f"Choose from: {', '.join(offered)}." if offered else "It offers none."
    return Refusal(refusals.INVALID, f"The agent does not offer the {key} {value!r}. {choices}")


def set_title(draft: Draft, command: inputs.SetTitle) -> None:
    title = command.title.strip() or None
    if title != draft.state.record.title:
        draft.emit(facts.TitleSet(title))


def close(draft: Draft, command: inputs.Close) -> Refusal | None:
    state = draft.state
    if state.child.phase == "unproved":
        return refusals.ownership_unknown(state.child.error)
    if command.then == "archive" and not state.record.archived:
        draft.emit(facts.ArchivedSet(True))
    if command.then == "delete" or state.identity.settings.ephemeral:
        draft.emit(facts.DeletionRequested())
    draft.emit(facts.HoldSet("closing"))
    child.stop(draft, "close")
    return None


def unarchive(draft: Draft) -> None:
    if draft.state.record.archived:
        draft.emit(facts.ArchivedSet(False))


def host_stopping(draft: Draft) -> None:
    if draft.state.record.identity is not None and draft.state.record.hold is None:
        draft.emit(facts.HoldSet("shutdown"))
        child.stop(draft, "shutdown")


def host_started(draft: Draft, after: inputs.Outage) -> None:
    if draft.state.child.phase != "none":
        draft.emit(facts.HostReturned(after))
    if draft.state.record.hold == "shutdown":
        draft.emit(facts.HoldSet(None))


def restored(draft: Draft, epoch: str) -> None:
    """Nothing that was under way goes on: it may all have been done since the backup."""
    draft.emit(facts.EpochChanged(epoch))
    draft.emit(facts.HoldSet("closing"))
    if message_ids := tuple(message.id for message in draft.state.undelivered):
        draft.emit(facts.MessagesMoved(message_ids, "unconfirmed", "unknown"))
    if draft.state.child.phase != "none":
        draft.emit(facts.ChildEnded(None, seen=False))


def react(draft: Draft) -> None:
    state = draft.state
    if state.child.phase != "none" or state.operations or state.record.identity is None:
        return
    if state.guardian.is_engaged:  # nobody else would release its reviewers
        return
    if state.record.hold == "closing":
        draft.emit(facts.HoldSet("closed"))
    never_started = not state.exists and state.duty is None
    if (state.record.deleting or never_started) and not state.record.erased:
        draft.emit(facts.SessionErased())


def evolve(record: Record, event: facts.Event, at: int) -> Record:
    if isinstance(event, NEWS):
        record = replace(record, updated_at=max(at, record.updated_at))
    match event:
        case facts.SessionCreated(identity):
            if identity.is_reviewer:
                record = replace(record, title=REVIEWER_TITLE, preview=REVIEWER_PREVIEW)
            return replace(record, identity=identity, created_at=record.created_at or at)
        case facts.ChildDelayed() if record.identity and record.handle is None:
            return replace(record, had_to_wait=not record.identity.is_reviewer)
        case facts.ChildPlaced(workplace) if record.identity:
            placed = replace(record.identity, **asdict(workplace), unplaced=None)
            return replace(record, identity=placed)
        case facts.TitleSet(title):
            return replace(record, title=title)
        case facts.OptionSet(key, value):
            return replace(record, **{key: value})
        case facts.ArchivedSet(archived):
            return replace(record, archived=archived)
        case facts.HoldSet(hold):
            return replace(record, hold=hold)
        case facts.EpochChanged(epoch) if record.identity:
            return replace(record, identity=replace(record.identity, epoch=epoch))
        case facts.BranchChosen(branch):
            return replace(record, branch=branch, point=branch.source)
        case facts.SettingsChanged(settings) if record.identity:
            return replace(record, identity=replace(record.identity, settings=settings))
        case facts.TurnEnded(turn=turn) if record.handle and turn.outcome == "success":
            return replace(record, point=ForkPoint(record.handle, turn.turn_id, record.mark))
        case facts.GoalChanged(goal=goal) if goal and not record.preview:
            return replace(record, preview=goal.objective[:PREVIEW_CHARS])
        case facts.DeletionRequested():
            return replace(record, deleting=True)
        case facts.SessionErased():
            return replace(record, erased=True)
        case facts.ChildReady(handle, models, default, capabilities):
            models = record.models if models is None else models
            if record.branch:
                record = replace(_left(record), branch=None)
            ready = replace(record, handle=handle, adopting=None, capabilities=capabilities)
            return replace(ready, models=models, default=default)
        case facts.CapabilitiesChanged(capabilities):
            return replace(record, capabilities=capabilities)
        case facts.ConversationMarked(handle, mark):
            return replace(record, handle=handle, mark=mark)
        case facts.ContextWasReset(handle=fresh) if fresh is not None:
            return replace(_left(record), handle=fresh, point=None)
        case facts.ContextWasReset(turn_id=None) if record.handle:
            return replace(record, point=ForkPoint(record.handle, ""))
        case facts.ImportQueued(handle=handle, copy=None):
            adopting = handle if record.handle is None else record.adopting
            return replace(record, adopting=adopting, point=ForkPoint(handle, ""))
        case facts.ImportEnded(adopted=True) if record.adopting:
            return replace(record, handle=record.adopting, adopting=None)
        case facts.PastImported(entries) if not record.preview:
            bodies = (entry.body for entry in entries)
            said = (
                body.text for body in bodies if isinstance(body, Message) and body.role == "user"
            )
            return replace(record, preview=next(said, "").strip()[:PREVIEW_CHARS])
        case facts.MessageQueued(blocks=blocks) if not record.preview:
            sent = delegation.unwrap(text_of(blocks)) if event.delegation else None
            text = sent.input if sent else text_of(blocks)
            return replace(record, preview=text.strip()[:PREVIEW_CHARS])
    return record


def _left(record: Record) -> Record:
    """With its conversation among the earlier ones."""
    own = (conversation_id(record.handle),) if record.handle else ()
    return replace(record, mark=None, cleared=(*record.cleared, *own)[-CLEARED_KEPT:])
