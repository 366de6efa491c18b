"""What Codex says about why something did not happen, or happened otherwise."""

from __future__ import annotations

from moorage.actors.codecs import troubles
from moorage.actors.codecs.codex import spending, unreported
from moorage.actors.codecs.codex.wire import Wire
from moorage.actors.codecs.wire import Json
from moorage.events.model import observations as seen
from moorage.events.model.items import Status


def _warn(wire: Wire, text: object) -> None:
    note = Status(wire.reason(text), "provider-warning", "warning")
    wire.observe(seen.Noted(None, wire.link.turn_id, note))


def on_error(wire: Wire, params: Json) -> None:
    """Codex can retry an unreachable model for good, and people should see why nothing happens."""
    if params.get("willRetry") and (turn_id := wire.turn_of(params)):
        error = params["error"]
        text = wire.reason(f"{error.get('message')} {error.get('additionalDetails') or ''}")
        note = Status(text, "provider-retry", "warning")
        wire.observe(seen.Noted(f"host:retry-{turn_id}", turn_id, note))


def on_warning(wire: Wire, params: Json) -> None:
    if wire.link.turn_id:
        _warn(wire, params["message"])


def on_rerouted(wire: Wire, params: Json) -> None:
    spending.on_rerouted(wire, params)
    _warn(wire, troubles.other_model(params["fromModel"], params["toModel"], params.get("reason")))


def on_server_status(wire: Wire, params: Json) -> None:
    if params["status"] == "failed":
        wire.observe(troubles.server_failed(wire, params["name"], params.get("error")))


def on_hook(wire: Wire, params: Json) -> None:
    run = params["run"]
    if unreported.is_ours(run):
        unreported.on_hook(wire, params)
        return
    said = " ".join(str(each["text"]) for each in run["entries"] if each["kind"] != "context")
    is_stopped = run["status"] in ("blocked", "stopped")
    if is_stopped and run["eventName"] == "userPromptSubmit" and not wire.is_foreign(params):
        wire.link.blocked = troubles.prompt_blocked(wire, said)
        _warn(wire, wire.link.blocked.message)
    elif said or run["status"] != "completed":
        _warn(wire, f"A {run['eventName']} hook ({run['status']}): {said}".removesuffix(": "))
