"""What a session has changed in its files."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Literal

from moorage.actors.errors import LaunchError
from moorage.actors.machine import workspaces, worktrees
from moorage.actors.runtime.shared import Runtime
from moorage.events.model.items import ToolCall
from moorage.events.text.redaction import REDACTED
from moorage.ops import protocol
from moorage.ops.gateway.handler import Handler
from moorage.ops.gateway.offloading import in_thread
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


HANDLERS = (
    Handler(
        protocol.DIFF, "read", lambda call, params: in_thread(diff, call.runtime, params.session_id)
    ),
)
