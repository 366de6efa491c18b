"""Compacting and clearing an agent's context."""

from __future__ import annotations

from moorage.events.model.items import ContextCommand
from moorage.events.model.results import CommandOutcome
from moorage.ops.protocol.base import MutationParams, MutationResult, session_method


class CommandParams(MutationParams, frozen=True):
    command: ContextCommand


COMMAND = session_method("conversationCommand", CommandParams, MutationResult[CommandOutcome])
