"""What a session has changed in its files."""

from __future__ import annotations

import os
from collections.abc import Iterator

from moorage.actors.errors import LaunchError
from moorage.actors.machine.checkpoints.diffs import LIMITS
from moorage.actors.runtime.shared import Runtime
from moorage.actors.session import changes
from moorage.events.model.items import ToolCall
from moorage.events.text.redaction import REDACTED
from moorage.ops import protocol
from moorage.ops.gateway.handler import Handler
from moorage.ops.gateway.offloading import in_thread
from moorage.storage import queries

_SIGNS = {"add": "+", "delete": "-"}


def diff(runtime: Runtime, params: protocol.CompareParams) -> protocol.Diff:
    """It blocks."""
    found = changes.difference(runtime, params.session_id, params.turn, params.form)
    if found is None:
        return _from_journal(runtime, params)
    if params.form == "text":
        text, is_cut = _readable(runtime, found.patch)
        return protocol.Diff(text, "git", is_cut, missing=found.missing)
    patch = _without_token(runtime, changes.whole(found.patch))
    return protocol.Diff("", "git", False, patch, found.files, found.missing)


def _without_token(runtime: Runtime, patch: bytes) -> bytes:
    """Nothing else is redacted, so that it can be applied."""
    return patch.replace(runtime.token.encode(), REDACTED.encode())


def _readable(runtime: Runtime, patch: bytes) -> tuple[str, bool]:
    kept = _without_token(runtime, patch)[: LIMITS["text"]].decode(errors="replace")
    return kept, len(patch) > LIMITS["text"]


def _from_journal(runtime: Runtime, params: protocol.CompareParams) -> protocol.Diff:
    if params.form == "stat":
        raise LaunchError("Lines are counted only in a git repository. Leave out --stat.")
    with runtime.store.read() as txn:
        cwd = queries.need(txn, params.session_id).summary.session.cwd
    lines = "".join(f"{line}\n" for line in _edits(runtime, params.session_id, cwd))
    text, is_cut = _readable(runtime, os.fsencode(lines))
    return protocol.Diff(text, "journal", is_cut)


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
        protocol.DIFF,
        "read",
        lambda call, params: in_thread(
            diff, call.runtime, protocol.CompareParams(params.session_id)
        ),
    ),
    Handler(protocol.COMPARE, "read", lambda call, params: in_thread(diff, call.runtime, params)),
)
