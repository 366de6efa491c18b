"""Starting, steering, finding and ending Codex's turns."""

from __future__ import annotations

from moorage.actors.codecs import attachments, faults, proposals
from moorage.actors.codecs.codex import items, skills, spending, subagents, unreported
from moorage.actors.codecs.codex.wire import Call, Search, Wire
from moorage.actors.codecs.wire import (
    Json,
    digest,
    keep_newest,
    opaque_id,
    optional,
    required,
)
from moorage.events.model import effects
from moorage.events.model import observations as seen
from moorage.events.model.items import Block, ImageBlock, SkillBlock, TextBlock, TurnError, text_of
from moorage.events.model.session import Flag
from moorage.events.task_tools.tools import NAMESPACE

OVERLOADED = -32001
REVIEW = "review"
HISTORY_PAGE_ITEMS = 100
UNECHOED_OUTPUTS_KEPT = 256

NETWORK_NOTE = (
    "In this session `require_escalated` gives a command no network. For one that needs it, set "
    '`sandbox_permissions` to "with_additional_permissions", and `additional_permissions` to '
    '{"network": {"enabled": true}}. To have it for a whole turn, call request_permissions.'
)


def deliver(wire: Wire, effect: effects.Deliver) -> None:
    if effect.code_review and _own_review_is_guarded(wire):
        whole = {"type": "custom", "instructions": text_of(effect.blocks)}
        what = whole if effect.review_since else {"type": "uncommittedChanges"}
        target = {"target": what, "delivery": "inline"}
        wire.call_thread("review/start", target, Call("start", effect.id, REVIEW))
        return
    blocks = skills.blocks_of(effect.command) if effect.command else effect.blocks
    parts = [_input(block) for block in blocks]
    if effect.launch_context:
        parts.insert(0, _input(TextBlock(attachments.launch_context(effect.launch_context))))
    params: Json = {"input": parts, "clientUserMessageId": effect.message_id}
    call = Call("start", effect.id)
    if effect.tool:
        # As a tool's output it has no more than a tool's authority. Only `turn/start` takes one.
        text = text_of(effect.blocks)
        output = {"name": effect.tool, "namespace": NAMESPACE, "output": text}
        params, call = (
            {"input": [], "toolOutput": output},
            Call("output", effect.id, effect.steer_turn_id),
        )
        wire.link.outputs[f"{digest(text)[:32]} {effect.message_id}"] = effect.message_id
        keep_newest(wire.link.outputs, UNECHOED_OUTPUTS_KEPT)
        if effect.steer_turn_id:
            wire.call_thread("turn/start", params, call)
            return
    if effect.steer_turn_id:
        params["expectedTurnId"] = effect.steer_turn_id
        wire.call_thread("turn/steer", params, Call("steer", effect.id))
        return
    spending.use_model(wire, effect.model)
    params |= {"model": effect.model, "effort": effect.effort}
    params["summary"] = "auto" if wire.link.asks_for_summaries else None
    if wire.link.offers_network:
        params["additionalContext"] = {"sandbox": {"kind": "application", "value": NETWORK_NOTE}}
    if wire.link.reviews_for:
        # Codex picks the cache key itself, so ours can only go along as a label.
        labels = {"moorage_cache_key": proposals.cache_key(wire.link.reviews_for)}
        params |= {"turnTrigger": proposals.KIND, "responsesapiClientMetadata": labels}
    wire.call_thread("turn/start", params, call)


def _own_review_is_guarded(wire: Wire) -> bool:
    """Inside it Codex never asks. An MCP call that needs to fails or, with full access, runs."""
    settings = wire.link.settings
    runs_unasked = settings.sandbox.mode == "danger-full-access"
    return not (wire.link.required_tools or (runs_unasked and settings.approval_policy != "never"))


def interrupt(wire: Wire, turn_id: str) -> None:
    outer, inner = wire.link.inner_turn or (None, None)
    wire.call_thread("turn/interrupt", {"turnId": inner if outer == turn_id else turn_id})


def _input(block: Block) -> Json:
    if isinstance(block, TextBlock):
        return {"type": "text", "text": block.text}
    if isinstance(block, ImageBlock):
        local = {"type": "localImage", "path": block.path}
        return local if block.path else {"type": "image", "url": block.url}
    kind = "skill" if isinstance(block, SkillBlock) else "mention"
    return {"type": kind, "name": block.name, "path": block.path}


def on_delivery_reply(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    if result is None:
        reason = wire.reason(error.get("message"))
        wire.observe(seen.AttemptRefused(call.ref, _why_refused(call, error), reason))
    elif call.kind == "steer":
        wire.observe(seen.SteerTaken(call.ref))
    else:
        turn_id = wire.link.own_turn_id = required(result["turn"]["id"], str)
        if turn_id != wire.link.last_turn_id:
            wire.link.turn_id = turn_id
        receipt = seen.Receipt(turn_id, wire.message_id(turn_id, 0))
        # Codex saves a message between this reply and its echo. A review has no echo.
        wire.observe(seen.StartAccepted(call.ref, receipt, unsaved=call.about != REVIEW))


def on_output_reply(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    """It joins whichever turn runs, or else starts one."""
    if result is None:
        wire.link.outputs = dict(list(wire.link.outputs.items())[:-1])
    if result is None and call.about and "ActiveTurn" in str(error.get("message")):
        wire.observe(seen.AttemptRefused(call.ref, "unsteerable", wire.reason(error["message"])))
    else:
        is_steer = result is not None and result["turn"]["id"] == call.about
        on_delivery_reply(wire, Call("steer" if is_steer else "start", call.ref), result, error)


def _why_refused(call: Call, error: Json) -> seen.RefusedWhy:
    """Nearly all of Codex's refusals share one code, so only their words tell them apart."""
    message = str(error.get("message"))
    if error.get("code") == OVERLOADED or (call.kind == "start" and "ActiveTurn" in message):
        return "busy"
    if call.kind == "steer" and message.startswith("cannot steer"):
        return "unsteerable"
    if call.kind == "steer" and message.startswith(("no active turn", "expected active turn")):
        return "turn_changed"
    return "rejected"


def look_up(wire: Wire, effect: effects.LookUp) -> None:
    sent = zip(effect.blocks, effect.message_ids, strict=True)
    texts = {message_id: digest(text_of(blocks))[:32] for blocks, message_id in sent}
    wire.link.outputs = {}
    wire.link.searches = {effect.id: Search(effect.message_ids, texts=texts)}
    _read_history(wire, effect.id, None)


def _read_history(wire: Wire, lookup_id: str, cursor: object) -> None:
    params = {"cursor": cursor, "limit": HISTORY_PAGE_ITEMS, "sortDirection": "asc"}
    wire.call_thread("thread/items/list", params, Call("history", lookup_id))


def on_history(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    if (search := wire.link.searches.get(call.ref)) is None:
        return
    for entry in result["data"] if result else ():
        item, turn_id = entry["item"], required(entry["turnId"], str)
        if turn_id != search.turn_id:
            search.turn_id, search.index = turn_id, 0
        if item["type"] == "userMessage" and item.get("clientId") in search.wanted:
            receipt = seen.Receipt(turn_id, wire.message_id(turn_id, search.index))
            search.found[item["clientId"]] = receipt
        elif item["type"] == "functionCallOutput" and item.get("namespace") == NAMESPACE:
            search.outputs.append((digest(item.get("output"))[:32], turn_id, item["id"]))
            search.outputs = [] if item["id"] == wire.link.mark.output else search.outputs
        search.index += item["type"] in ("userMessage", "agentMessage")
    if result and result.get("nextCursor") and len(search.found) < len(search.wanted):
        _read_history(wire, call.ref, result["nextCursor"])
    else:
        del wire.link.searches[call.ref]
        _match_outputs(wire, search)
        wire.observe(seen.LookedUp(call.ref, search.found, complete=result is not None))


def _match_outputs(wire: Wire, search: Search) -> None:
    """A tool's output bears no id of ours. It goes by its text, among those not accounted for."""
    for text, turn_id, own_id in search.outputs:
        sent = (name for name, each in search.texts.items() if each == text)
        if message_id := next((name for name in sent if name not in search.found), None):
            search.found[message_id] = seen.Receipt(turn_id, opaque_id(own_id))
        wire.link.mark.output = own_id
    if search.outputs:
        wire.keep_mark()


def read_status(wire: Wire, effect: effects.ReadStatus) -> None:
    wire.call_thread("thread/read", {}, Call("status", effect.id, effect.about))


def on_status(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    if result is None:
        wire.observe(seen.StatusRead(call.ref, call.about, None))
        return
    active, flags = _status(result["thread"]["status"])
    if active or call.about:
        params = {"limit": 1, "itemsView": "notLoaded"}
        wire.call_thread(
            "thread/turns/list", params, Call("latest", call.ref, call.about, active, flags)
        )
    else:
        wire.observe(seen.StatusRead(call.ref, call.about, active))


def on_latest_turn(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    latest = _ending(wire, result["data"][0]) if result and result["data"] else None
    wire.observe(seen.StatusRead(call.ref, call.about, call.active, call.flags, latest))


def _status(status: Json | str) -> tuple[bool, tuple[Flag, ...]]:
    if isinstance(status, str):
        return status == "active", ()
    known: tuple[Flag, ...] = ("waitingOnApproval", "waitingOnUserInput")
    flags = tuple(flag for flag in known if flag in (status.get("activeFlags") or ()))
    return status["type"] == "active", flags


def on_status_changed(wire: Wire, params: Json) -> None:
    wire.link.unloaded |= params["status"] in ("notLoaded", {"type": "notLoaded"})
    if wire.link.opening is None:
        wire.observe(seen.StatusChanged(*_status(params["status"])))


def on_started(wire: Wire, params: Json) -> None:
    link, turn_id = wire.link, required(params["turn"]["id"], str)
    if link.inner_turn and link.inner_turn[0] == params["turn"].get("rootTurnId"):
        link.inner_turn, turn_id = (link.inner_turn[0], turn_id), link.inner_turn[0]
    link.turn_id, link.stops_subagents = turn_id, False
    wire.observe(seen.TurnBegan(turn_id))


def on_completed(wire: Wire, params: Json) -> None:
    link, ended = wire.link, _ending(wire, params.get("turn") or {})
    turn_id = ended.turn_id or link.turn_id
    if turn_id == link.turn_id:
        link.turn_id, link.last_turn_id = None, turn_id
    spending.read_compaction(wire, params, is_last_try=True)
    items.forget_unfinished_text(wire, turn_id)
    unreported.flush(wire, params, is_over=True)
    if link.blocked and ended.status == "completed":
        ended = seen.TurnFinished(ended.turn_id, "failed", link.blocked)
    link.blocked = None
    wire.observe(ended)
    if ended.status == "interrupted":
        subagents.stop(wire)
        # An interrupt leaves the turn's commands running.
        wire.call_thread("thread/backgroundTerminals/list", {}, Call("terminals", turn_id or ""))


def _ending(wire: Wire, turn: Json) -> seen.TurnFinished:
    status = turn.get("status")
    if status not in ("completed", "interrupted", "failed"):
        status = None
    error = None
    if reported := optional(turn.get("error"), dict):
        info = reported.get("codexErrorInfo")
        code = next(iter(info), None) if isinstance(info, dict) else optional(info, str)
        error = TurnError(wire.reason(reported.get("message")), code)
    limit = faults.limit(error, wire.link.resets_at if wire.around.waits_out_limits else None)
    return seen.TurnFinished(optional(turn.get("id"), str), status, error, limit)


def on_terminals(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    thread = {"threadId": call.about or wire.link.thread_id}
    for terminal in result["data"] if result else ():
        entry = wire.link.items.get(wire.item_key(thread, terminal["itemId"]))
        if entry is None or entry.turn_id == call.ref:
            params = thread | {"processId": terminal["processId"]}
            wire.call("thread/backgroundTerminals/terminate", params)
    if result and result.get("nextCursor"):
        wire.call(
            "thread/backgroundTerminals/list", thread | {"cursor": result["nextCursor"]}, call
        )


def on_compact_reply(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    if result is None:
        wire.observe(seen.CommandFailed(wire.reason(error.get("message"))))


def on_usage(wire: Wire, params: Json) -> None:
    report = params["tokenUsage"]
    total, wire.link.blocked = spending.read_usage(report["total"]), None
    unreported.flush(wire, params)
    spending.on_usage(wire, params)
    latest = optional((report.get("last") or {}).get("totalTokens"), int) or 0
    wire.observe(seen.UsageReported(total, latest, optional(report.get("modelContextWindow"), int)))
