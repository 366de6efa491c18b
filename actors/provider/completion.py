"""Adding to an effect what the log does not hold, just before the agent's codec gets it."""

from __future__ import annotations

from msgspec.structs import replace

from moorage.actors.codecs.registry import CODECS
from moorage.actors.machine import agent_io, workspaces
from moorage.actors.machine.site import run_name
from moorage.actors.provider import held_actions
from moorage.actors.runtime.shared import Runtime
from moorage.events.model.effects import AgentEffect, Deliver, Open, Rebind, Reply
from moorage.events.model.identity import Identity


def completed(runtime: Runtime, identity: Identity, fence: int, effect: AgentEffect) -> AgentEffect:
    # A tool's reply may tell of a thread that has committed.
    if isinstance(effect, Deliver | Reply) and identity.worktree and identity.worktree.may_commit:
        runtime.machine(identity).do(workspaces.take_in, identity)
    if isinstance(effect, Deliver) and effect.held:
        return held_actions.unredacted(runtime.store, identity, effect)
    if isinstance(effect, Deliver) and identity.node:
        machine, name = runtime.machine(identity), run_name(identity.epoch, fence)
        return replace(effect, blocks=agent_io.with_images_sent(machine, name, effect.blocks))
    if isinstance(effect, Rebind):
        return replace(effect, opening=filled_in(runtime, fence, effect.opening))
    return filled_in(runtime, fence, effect) if isinstance(effect, Open) else effect


def filled_in(runtime: Runtime, fence: int, opening: Open) -> Open:
    host, machine = runtime.settings(), runtime.machine(opening.identity)
    if not opening.identity.settings.sandbox.is_open:
        opening = machine.do(agent_io.fitted, opening, host.sandbox.hide)
    identity = opening.identity
    if identity.is_reviewer:
        return opening
    if (own := identity.settings).command_env is None:
        identity = replace(identity, settings=replace(own, command_env=host.command_env))
    has_modes = CODECS[identity.provider].has_modes
    return replace(
        opening,
        identity=identity,
        asking_mode=machine.do(agent_io.asking_mode, identity) if has_modes else None,
        required_tools=host.guardian.required_tools,
        bridge=runtime.run(identity, fence).bridge,
    )
