"""A session's settings and options."""

from __future__ import annotations

import asyncio

from moorage.actors.runtime.requests import Reply
from moorage.events.decider.lifecycle.types import SetOption
from moorage.events.decider.settings.types import Configure
from moorage.events.model.conversation import Options
from moorage.events.model.operation import Operation
from moorage.events.model.settings import SettingsPatch
from moorage.ops import protocol
from moorage.ops.gateway import access, creation
from moorage.ops.gateway.commands import do
from moorage.ops.gateway.handler import Call, Handler
from moorage.ops.gateway.mutations import earlier, mutation, mutation_by
from moorage.ops.gateway.reads import read
from moorage.storage import log, queries
from moorage.storage.tables import Transaction


def set_option(operation: Operation, params: protocol.SetOptionParams) -> SetOption:
    return SetOption(operation, params.key, params.value)


async def configure(
    call: Call, key: str, operation: Operation, params: protocol.ConfigureParams
) -> Reply:
    await access.check_session(call, key, params.settings)
    checked = await asyncio.to_thread(_checked_change, call, key, params, operation)
    if not isinstance(checked, SettingsPatch):
        return checked
    return await do(call, key, Configure(operation, checked), params.launch_env)


def _checked_change(
    call: Call, key: str, params: protocol.ConfigureParams, operation: Operation
) -> SettingsPatch | Reply:
    with call.runtime.store.read() as txn:
        state = log.load(txn, key).state
    if not state.exists or state.duty:
        return params.settings  # the session says so itself
    checked = creation.checked_change(state.identity, params.settings, call.runtime)
    return (
        checked if isinstance(checked, SettingsPatch) else earlier(call, key, operation) or checked
    )


def options(txn: Transaction, params: protocol.SessionParams) -> Options:
    queries.need(txn, params.session_id)
    return log.load(txn, params.session_id.lower()).state.lifecycle.options


HANDLERS = (
    Handler(protocol.SET_OPTION, "run", mutation(set_option)),
    Handler(protocol.CONFIGURE, "run", mutation_by(configure)),
    Handler(protocol.OPTIONS, "read", read(options)),
)
