"""Trusting a project's own commands."""

from __future__ import annotations

import logging

from moorage.actors.runtime import trust
from moorage.events.model.projects import Project
from moorage.ops import protocol
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.offloading import in_thread

logger = logging.getLogger(__name__)


async def accept(call: Call, params: protocol.TrustParams) -> Project:
    project = await in_thread(trust.accept_at, call.runtime.site.private_folder, params.directory)
    logger.info("A project's commands are trusted by %r.", call.client_id)
    return project


HANDLERS = (Handler(protocol.TRUST, "console", accept),)
