"""The session as a whole: creating, naming, choosing a model, closing, archiving, deleting."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import asdict, replace

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.agent_process.types import (
    AgentDelayed,
    AgentEnded,
    AgentReady,
    CapabilitiesChanged,
    ConversationMarked,
)
from moorage.events.decider.approvals.types import PromptRaised, PromptSettled
from moorage.events.decider.caps.types import HaltTold
from moorage.events.decider.context.types import ContextWasReset
from moorage.events.decider.delivery.types import MessageQueued, MessagesMoved
from moorage.events.decider.fallback.types import AgentReplaced, Successor
from moorage.events.decider.goals.types import GoalChanged
from moorage.events.decider.imports.types import ImportEnded, ImportQueued, PastImported
from moorage.events.decider.injected_items.types import ItemsRecorded
from moorage.events.decider.landing.types import LandingEnded
from moorage.events.decider.lifecycle import show
from moorage.events.decider.lifecycle.admission import admit
from moorage.events.decider.lifecycle.types import (
    ArchivedSet,
    BranchChosen,
    Close,
    Create,
    DeletionRequested,
    Ensure,
    EpochChanged,
    HoldSet,
    HostReturned,
    HostStarted,
    HostStopping,
    Lifecycle,
    OptionSet,
    SessionCreated,
    SessionErased,
    SetOption,
    SetTitle,
    TitleSet,
    Unarchive,
)
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.queue.types import EndingSet, PrerequisiteMet, TaskAdded
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.settings.types import DefaultsChanged, SettingsChanged
from moorage.events.decider.turns.types import TurnEnded, TurnStarted
from moorage.events.decider.workspace.types import AgentPlaced, SessionMoved
from moorage.events.model import refusals
from moorage.events.model.conversation import (
    Branch,
    ForkPoint,
    OptionKey,
    ProviderHandle,
    conversation_id,
)
from moorage.events.model.identity import Identity
from moorage.events.model.items import Message, text_of
from moorage.events.model.refusals import Refusal
from moorage.events.model.results import OptionChosen
from moorage.events.model.settings import Sandbox
from moorage.events.model.slice import Slice
from moorage.events.model.stream import PARENT, TITLE, Restored, Row
from moorage.events.task_tools import delegation

PREVIEW_CHARS = 200
CLEARED_KEPT = 32
REVIEWER_TITLE, REVIEWER_PREVIEW = "Guardian review", "Approval review"

# What moves a session up the list. Unloading it or restarting the host does not.
NEWS = (
    SessionCreated,
    TitleSet,
    ArchivedSet,
    MessageQueued,
    TurnStarted,
    TurnEnded,
    PromptRaised,
    PromptSettled,
    ContextWasReset,
    PastImported,
    ItemsRecorded,
    GoalChanged,
    SettingsChanged,
    LandingEnded,
    EndingSet,
    HaltTold,
)


def create(draft: Draft, command: Create) -> Refusal | None:
    if refusal := release_hold(draft):
        return refusal
    epoch = (draft.state.lifecycle.identity or command.identity).epoch
    draft.emit(SessionCreated(replace(command.identity, epoch=epoch)))
    operations.begin(draft, command.operation, "create")
    if command.defaults != draft.state.bindings.defaults:
        draft.emit(DefaultsChanged(command.defaults))
    if command.title:
        draft.emit(TitleSet(command.title))
    if command.model:
        draft.emit(OptionSet("model", command.model))
    if command.effort:
        draft.emit(OptionSet("effort", command.effort))
    if copy := command.copy:
        draft.emit(BranchChosen(Branch(copy.point)))
        draft.emit(ImportQueued(draft.new_id("import"), copy.handle, copy=copy))
    return None


def ensure(draft: Draft, command: Ensure) -> Refusal | None:
    state, identity = draft.state, draft.state.identity
    compared = {
        "provider": command.provider == identity.provider,
        "agent": command.agent == identity.agent,
        "location": command.location == identity.location,
        "accountHome": command.account_home == identity.account_home,
        "providerHandle": _same_conversation(command.handle, state.lifecycle.handle),
    }
    if differing := [name for name, same in compared.items() if not same]:
        return Refusal(refusals.CONFLICT, f"The session has another {' and '.join(differing)}.")
    if state.process.phase == "stopping":
        return agent_process.STILL_STOPPING
    if refusal := release_hold(draft):
        return refusal
    operations.begin(draft, command.operation, "ensure")
    agent_process.stop(draft, "takeover")
    return None


def _same_conversation(one: ProviderHandle | None, other: ProviderHandle | None) -> bool:
    """A handle may also say how far its conversation has come, which moves with every turn."""
    if one is None or other is None or type(one) is not type(other):
        return False
    return conversation_id(one) == conversation_id(other)


def release_hold(draft: Draft) -> Refusal | None:
    """Lets a command that needs the agent have one."""
    state = draft.state
    if state.process.phase == "unproved":
        return refusals.ownership_unknown(state.process.error)
    if state.lifecycle.hold == "closing":
        return agent_process.STILL_STOPPING
    if state.lifecycle.hold == "shutdown":
        return refusals.SHUTTING_DOWN
    if state.lifecycle.hold == "closed":
        draft.emit(HoldSet(None))
    return None


def set_option(draft: Draft, command: SetOption) -> Refusal | None:
    if refusal := choose(draft, command.key, command.value):
        return refusal
    operations.done(draft, command.operation, OptionChosen(command.key, command.value))
    return None


def choose(draft: Draft, key: OptionKey, value: str) -> Refusal | None:
    own = draft.state.lifecycle
    if own.capabilities is None:  # no agent has said yet what it offers
        draft.emit(OptionSet(key, value))
        return None
    if refusal := check_option(own, key, value):
        return refusal
    draft.emit(OptionSet(key, value))
    if key == "model" and own.effort not in (None, *efforts_by_model(own)[value]):
        draft.emit(OptionSet("effort", None))
    return None


def efforts_by_model(own: Lifecycle) -> dict[str, list[str]]:
    efforts = {model.id: [effort.value for effort in model.efforts] for model in own.models}
    # The agent's own settings may name a model that its list lacks.
    efforts.setdefault(own.default.model, [])
    return efforts


def check_option(own: Lifecycle, key: OptionKey, value: str) -> Refusal | None:
    efforts = efforts_by_model(own)
    offered = list(efforts) if key == "model" else efforts.get(own.options.current.model, [])
    if value in offered:
        return None
    choices = f"Choose from: {', '.join(offered)}." if offered else "It offers none."
    return Refusal(refusals.INVALID, f"The agent does not offer the {key} {value!r}. {choices}")


def set_title(draft: Draft, command: SetTitle) -> None:
    title = command.title.strip() or None
    if title != draft.state.lifecycle.title:
        draft.emit(TitleSet(title))


def close(draft: Draft, command: Close) -> Refusal | None:
    state = draft.state
    if state.process.phase == "unproved":
        return refusals.ownership_unknown(state.process.error)
    if command.then == "archive" and not state.lifecycle.archived:
        draft.emit(ArchivedSet(True))
    begin_closing(draft, deletes=command.then == "delete")
    return None


def begin_closing(draft: Draft, *, deletes: bool = False, discard: bool = False) -> None:
    if deletes or draft.state.identity.settings.ephemeral:
        draft.emit(DeletionRequested(discard))
    draft.emit(HoldSet("closing"))
    agent_process.stop(draft, "close")


def unarchive(draft: Draft, _: Unarchive) -> None:
    if draft.state.lifecycle.archived:
        draft.emit(ArchivedSet(False))


def host_stopping(draft: Draft, _: HostStopping) -> None:
    if draft.state.lifecycle.identity is not None and draft.state.lifecycle.hold is None:
        draft.emit(HoldSet("shutdown"))
        agent_process.stop(draft, "shutdown")


def host_started(draft: Draft, given: HostStarted) -> None:
    if draft.state.process.phase != "none":
        draft.emit(HostReturned(given.after))
    if draft.state.lifecycle.hold == "shutdown":
        draft.emit(HoldSet(None))


def restored(draft: Draft, given: Restored) -> None:
    """Nothing that was under way goes on: it may all have been done since the backup."""
    draft.emit(EpochChanged(given.epoch))
    draft.emit(HoldSet("closing"))
    if message_ids := tuple(message.id for message in draft.state.undelivered):
        draft.emit(MessagesMoved(message_ids, "unconfirmed", "unknown"))
    if draft.state.process.phase != "none":
        draft.emit(AgentEnded(None, seen=False))


def has_wound_down(state: State) -> bool:
    """It has no agent, no operation that needs one, and no reviewer that only it can release."""
    is_asked = any(operation.kind != "workflow" for operation in state.operations)
    is_used = state.process.phase != "none" or is_asked or state.guardian.is_engaged
    return state.lifecycle.identity is not None and not is_used


def react(draft: Draft) -> None:
    if draft.state.lifecycle.hold == "closing" and has_wound_down(draft.state):
        draft.emit(HoldSet("closed"))


def index(state: State) -> Iterator[Row]:
    identity, title = state.lifecycle.identity, state.lifecycle.title
    if identity and identity.parent_session_id:
        yield Row(PARENT, identity.parent_session_id.lower())
    if title:
        yield Row(TITLE, title.casefold())


def evolve(own: Lifecycle, event: Event, at: int) -> Lifecycle:
    if isinstance(event, NEWS):
        own = replace(own, updated_at=max(at, own.updated_at))
    match event:
        case SessionCreated(identity):
            if identity.is_reviewer:
                own = replace(own, title=REVIEWER_TITLE, preview=REVIEWER_PREVIEW)
            return replace(own, identity=identity, created_at=own.created_at or at)
        case TaskAdded():
            return replace(own, had_to_wait=True)
        case PrerequisiteMet(done) if own.identity and (wanted := own.identity.unplaced):
            unplaced = replace(wanted, after=(*wanted.after, done))
            return replace(own, identity=replace(own.identity, unplaced=unplaced))
        case AgentDelayed() if own.identity and own.handle is None:
            return replace(own, had_to_wait=not own.identity.is_reviewer)
        case AgentPlaced(workplace) | SessionMoved(workplace) if own.identity:
            placed = replace(own.identity, **asdict(workplace), unplaced=None)
            return replace(own, identity=replace(placed, was_moved=type(event) is SessionMoved))
        case AgentReplaced(by=successor) if own.identity:
            return _taken_over(own, own.identity, successor)
        case TitleSet(title):
            return replace(own, title=title)
        case OptionSet(key, value):
            return replace(own, **{key: value})
        case ArchivedSet(archived, along_with):
            return replace(own, archived=archived, archived_with=along_with)
        case HoldSet(hold):
            return replace(own, hold=hold)
        case EpochChanged(epoch) if own.identity:
            # The files may have changed since the backup, so none are discarded unseen.
            return replace(own, identity=replace(own.identity, epoch=epoch), discards=False)
        case BranchChosen(branch):
            return replace(own, branch=branch, point=branch.source)
        case SettingsChanged(settings) if own.identity:
            return replace(own, identity=replace(own.identity, settings=settings))
        case TurnEnded(turn=turn) if own.handle and turn.outcome == "success":
            return replace(own, point=ForkPoint(own.handle, turn.turn_id, own.mark))
        case GoalChanged(goal=goal) if goal and not own.preview:
            return replace(own, preview=goal.objective[:PREVIEW_CHARS])
        case DeletionRequested(discard):
            return replace(own, deleting=True, discards=own.discards or discard)
        case SessionErased():
            return replace(own, erased=True)
        case AgentReady(handle, models, default, capabilities):
            models = own.models if models is None else models
            if own.branch:
                own = replace(_left(own), branch=None)
            ready = replace(own, handle=handle, adopting=None, capabilities=capabilities)
            return replace(ready, models=models, default=default)
        case CapabilitiesChanged(capabilities):
            return replace(own, capabilities=capabilities)
        case ConversationMarked(handle, mark):
            return replace(own, handle=handle, mark=mark)
        case ContextWasReset(handle=fresh) if fresh is not None:
            return replace(_left(own), handle=fresh, point=None)
        case ContextWasReset(turn_id=None) if own.handle:
            return replace(own, point=ForkPoint(own.handle, ""))
        case ImportQueued(handle=handle, copy=None):
            adopting = handle if own.handle is None else own.adopting
            return replace(own, adopting=adopting, point=ForkPoint(handle, ""))
        case ImportEnded(adopted=True) if own.adopting:
            return replace(own, handle=own.adopting, adopting=None)
        case PastImported(entries) if not own.preview:
            bodies = (entry.body for entry in entries)
            said = (
                body.text for body in bodies if isinstance(body, Message) and body.role == "user"
            )
            return replace(own, preview=next(said, "").strip()[:PREVIEW_CHARS])
        case MessageQueued(blocks=blocks) if not own.preview:
            sent = delegation.unwrap(text_of(blocks)) if event.delegation else None
            text = sent.input if sent else text_of(blocks)
            return replace(own, preview=text.strip()[:PREVIEW_CHARS])
    return own


def _taken_over(own: Lifecycle, identity: Identity, by: Successor) -> Lifecycle:
    """Nothing that the last agent offered holds for this one."""
    given = {name: value for name, value in asdict(by).items() if name != "model"}
    # With none on record, the grants in that agent's own settings would widen the sandbox.
    taken = replace(identity, **given, own_grants=Sandbox())
    fresh = replace(own, identity=taken, capabilities=None)
    return replace(fresh, models=(), default=Lifecycle().default, model=by.model, effort=None)


def _left(own: Lifecycle) -> Lifecycle:
    """With its conversation among the earlier ones."""
    left = (conversation_id(own.handle),) if own.handle else ()
    return replace(own, mark=None, cleared=(*own.cleared, *left)[-CLEARED_KEPT:])


SLICE = Slice[State](
    "lifecycle",
    evolve,
    inputs={
        Create: create,
        Ensure: ensure,
        SetOption: set_option,
        SetTitle: set_title,
        Close: close,
        Unarchive: unarchive,
        HostStopping: host_stopping,
        HostStarted: host_started,
        Restored: restored,
    },
    admit=admit,
    react=react,
    index=index,
    show=show.SHOW,
)
