"""Archiving a session with those below it, and bringing them back."""

from __future__ import annotations

from functools import partial

import msgspec

from moorage.events.decider.children.types import SetArchived
from moorage.events.model.results import Archived
from moorage.ops import protocol
from moorage.ops.gateway.commands import finish
from moorage.ops.gateway.handler import Call, Handler


async def set_archived(call: Call, params: protocol.SessionParams, *, archived: bool) -> Archived:
    done = await finish(call, params.session_id, lambda operation: SetArchived(operation, archived))
    return msgspec.convert(done, Archived)


HANDLERS = (
    Handler(protocol.ARCHIVE, "run", partial(set_archived, archived=True)),
    Handler(protocol.UNARCHIVE, "run", partial(set_archived, archived=False)),
)
