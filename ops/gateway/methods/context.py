"""Compacting and clearing an agent's context."""

from __future__ import annotations

from moorage.events.decider.context.types import ResetContext
from moorage.ops import protocol
from moorage.ops.gateway.handler import Handler
from moorage.ops.gateway.mutations import mutation

HANDLERS = (
    Handler(protocol.COMMAND, "run", mutation(lambda op, params: ResetContext(op, params.command))),
)
