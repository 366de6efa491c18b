"""Only this input makes a command. The text of a message is never one, whatever it starts with."""

from __future__ import annotations

from moorage.events.decider.agent_commands.types import CommandsOffered, RunCommand
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.fallback.types import AgentReplaced
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.model import observations as seen
from moorage.events.model import refusals
from moorage.events.model.agent_commands import AgentCommand, PickedCommand
from moorage.events.model.items import TextBlock
from moorage.events.model.refusals import Refusal
from moorage.events.model.show import Show, Told
from moorage.events.model.slice import Slice


def observe(draft: Draft, listed: seen.CommandsListed) -> None:
    if listed.commands != draft.state.commands and not draft.state.identity.is_reviewer:
        draft.emit(CommandsOffered(listed.commands))


def run(draft: Draft, given: RunCommand) -> Refusal | None:
    own = next((each for each in draft.state.commands if each.name == given.name), None)
    if own is None:
        cause = f"{draft.state.identity.agent} offers no command {given.name!r} here."
        return Refusal(refusals.INVALID, f"{cause} Type / to see those that it does.")
    picked = PickedCommand(own.name, given.arguments.strip(), own.path)
    return draft.route(Send(given.operation, (TextBlock(picked.line),), queue=True, command=picked))


def evolve(own: tuple[AgentCommand, ...], event: Event, at: int) -> tuple[AgentCommand, ...]:
    if isinstance(event, CommandsOffered):
        return event.commands
    return () if isinstance(event, AgentReplaced) else own


SLICE = Slice[State](
    "commands",
    evolve,
    inputs={RunCommand: run, seen.CommandsListed: observe},
    show=Show(CommandsOffered, lambda event, story: Told("agent", "session", None)),
)
