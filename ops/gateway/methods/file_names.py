"""Completing the name of one of a session's files."""

from __future__ import annotations

from moorage.actors.machine import file_names
from moorage.actors.runtime.shared import Runtime
from moorage.ops.gateway.handler import Handler
from moorage.ops.gateway.offloading import in_thread
from moorage.ops.protocol.file_names import FIND_FILES, FileNames, FindFilesParams
from moorage.storage import log, queries


def find(runtime: Runtime, params: FindFilesParams) -> FileNames:
    """It blocks."""
    with runtime.store.read() as txn:
        queries.need(txn, params.session_id)
        identity = log.load(txn, params.session_id.lower()).state.identity
    if identity.unplaced:
        return FileNames(())
    return FileNames(runtime.machine(identity).do(file_names.matching, identity, params.query))


HANDLERS = (Handler(FIND_FILES, "run", lambda call, params: in_thread(find, call.runtime, params)),)
