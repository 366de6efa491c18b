"""A session's files: what it has changed, and deleting it without losing that."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from moorage.actors.errors import LaunchError
from moorage.actors.machine import workspaces, worktrees
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime.shared import Runtime
from moorage.events.model import refusals
from moorage.events.model.items import ToolCall
from moorage.events.text.redaction import REDACTED
from moorage.ops import protocol
from moorage.ops.gateway.framing import named
from moorage.ops.gateway.mutations import Mutations
from moorage.storage import log, queries

_SIGNS = {"add": "+", "delete": "-"}


def diff(runtime: Runtime, session_id: str) -> protocol.Diff:
    """It blocks."""
    with runtime.store.read() as txn:
        since_ms = queries.need(txn, session_id).summary.session.created_at
        identity = log.load(txn, session_id.lower()).state.identity
    if identity.unplaced:
        raise LaunchError("The session has no directory yet.")
    found = runtime.machine(identity).do(workspaces.diff, identity, since_ms)
    text = "\n".join(_edits(runtime, session_id, identity.cwd)) if found is None else found
    data = os.fsencode(text)
    kept = data[: worktrees.MAX_DIFF_BYTES].decode(errors="replace")
    shown = kept.replace(runtime.token, REDACTED)  # nothing else, so that it can be applied
    source: Literal["git", "journal"] = "journal" if found is None else "git"
    return protocol.Diff(
        f"{shown}\n" if shown else "", source, len(data) > worktrees.MAX_DIFF_BYTES
    )


def _edits(runtime: Runtime, session_id: str, cwd: str) -> Iterator[str]:
    for item in queries.bare_items(runtime.store, session_id):
        call = item.body
        if isinstance(call, ToolCall) and (call.category, call.state) == ("edit", "completed"):
            listed = [{"path": path, "kind": "", "diff": "…"} for path in call.summary.paths or ()]
            for change in call.input.get("changes", listed):
                path, sign = change["path"].removeprefix(f"{cwd}/"), _SIGNS.get(change["kind"], "")
                yield f"--- a/{path}\n+++ b/{change.get('movePath', path).removeprefix(f'{cwd}/')}"
                yield from (sign + line for line in str(change["diff"] or "").splitlines())


async def delete(
    runtime: Runtime, mutations: Mutations, params: protocol.DeleteParams, client_id: str
) -> None:
    with runtime.store.read() as txn:
        session = queries.need(txn, params.session_id).summary.session
        own = queries.own_files(txn, session.session_id, session.worktree, session.clone)
    machine = runtime.placer.machine(session.node) if session.node else runtime.site
    if any(own) and not params.discard_changes:
        try:
            lost = await asyncio.to_thread(
                lambda: machine.do(workspaces.unsaved, session.settings, *own)
            )
        except HeldUpError:
            lost = f"Its files are on node {session.node}, which cannot be reached. Wait for it"
        if lost:
            raise named(refusals.CONFLICT, f"{lost}, or delete with --force to discard them.")
    await mutations.close(params.session_id, client_id, "delete")
    if any(own) and params.discard_changes:
        with suppress(HeldUpError):
            await asyncio.to_thread(
                lambda: machine.do(workspaces.remove, session.settings, *own, discard=True)
            )
