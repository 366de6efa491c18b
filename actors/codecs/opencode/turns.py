"""OpenCode's loop as turns: its status, its errors, its tokens and its compactions."""

from __future__ import annotations

from datetime import UTC, datetime

from moorage.actors.codecs import charges, faults
from moorage.actors.codecs.opencode import delivery, requests
from moorage.actors.codecs.opencode.wire import Call, Reply, Run, Wire
from moorage.actors.codecs.wire import Json, count, keep_newest, optional, required
from moorage.events.model import observations as seen
from moorage.events.model.effects import Compact
from moorage.events.model.items import TurnError
from moorage.events.model.spending import QuotaWindow, Tokens
from moorage.events.model.usage import ContextUse, Usage

MAX_OPEN_REPLIES = 256
LONG_WAIT_MS = 10 * 60_000
ABORTED = "MessageAbortedError"


def on_status(wire: Wire, event: Json) -> None:
    link, run, status = wire.link, wire.link.run, event["status"]
    if event["sessionID"] != link.id or run is None:
        return
    if status["type"] == "idle":
        # It also says so after an abort that found nothing to stop.
        run.idle = run.began
        _end_if_done(wire)
        return
    if link.stopping and not run.began:
        requests.stop_turn(wire)
    run.began, run.idle = True, False
    if status["type"] == "retry":
        wire.abandon_texts()
        retry = f"Retry {status.get('attempt')}"
        if 0 < (next_ms := count(status.get("next"))) < charges.LAST_DATE_MS:
            retry += f" is at {datetime.fromtimestamp(next_ms // 1000, UTC):%Y-%m-%d %H:%M:%S} UTC"
        wire.note_retry(f"The model failed: {status.get('message')}. {retry}.")
        if (
            wire.around.now_ms() + LONG_WAIT_MS < next_ms < charges.LAST_DATE_MS
            and not link.stopping
        ):
            _give_up(wire, run, str(status.get("message")), next_ms)


def _give_up(wire: Wire, run: Run, why: str, until_ms: int) -> None:
    """OpenCode would wait out a spent quota within the turn, where no other agent can take over."""
    error = TurnError(wire.reason(why), None)
    limit = faults.of_long_wait(error, until_ms)
    if limit.kind == "usage":
        charges.report_quota(wire, [QuotaWindow("retry", resets_at=until_ms, is_spent=True)])
    run.given_up = error, limit
    wire.call("POST", wire.own_path("abort"))


def _end_if_done(wire: Wire) -> None:
    """After an abort or an error it is idle once before its last message is complete."""
    link, run = wire.link, wire.link.run
    if run is None or not run.idle or not all(reply.foreign for reply in link.replies.values()):
        return
    if run.unanswered and not (run.error or run.aborted or run.given_up or link.stopping):
        # It was stored just as the loop ended. With no parts, this only starts the loop again.
        delivery.post(wire, run.unanswered, [])
        link.run = Run()
        return
    _end(wire, run)


def _end(wire: Wire, run: Run) -> None:
    link = wire.link
    for name in list(link.requests):
        wire.withdraw(name)
    wire.abandon_foreign_tools()
    link.run, link.denials, link.reasons, link.early = None, {}, {}, {}
    wire.observe(seen.Marked(wire.handle(), link.last_message_id))
    if run.given_up:
        wire.end_turn(run.given_up[0], limit=run.given_up[1])
    else:
        wire.end_turn(run.error, aborted=run.aborted)


def on_error(wire: Wire, event: Json) -> None:
    link, run, error = wire.link, wire.link.run, event.get("error") or {}
    if event.get("sessionID") != link.id:
        return
    delivery.check(wire, wire.complaint(error))
    if link.compacting:
        link.compaction_error = wire.complaint(error)
    elif run and error.get("name") == ABORTED:
        run.aborted = True
    elif run:
        run.error = run.error or TurnError(wire.complaint(error), optional(error.get("name"), str))
        if not run.began:
            _end(wire, run)


def on_message(wire: Wire, event: Json) -> None:
    link, info = wire.link, event["info"]
    own_id, foreign = required(info["id"], str), info["sessionID"] != link.id
    if info["role"] != "assistant":
        return
    if not info["time"].get("completed"):
        if own_id not in link.replies:
            link.replies[own_id] = Reply(foreign, bool(info.get("summary")))
            keep_newest(link.replies, MAX_OPEN_REPLIES)
            if not (foreign or link.compacting):
                link.last_message_id = own_id
                _request_began(wire, info)
    elif reply := link.replies.pop(own_id, None):
        _count(wire, info, reply)
        if info.get("error") and not foreign and link.run and not link.run.error:
            on_error(wire, {"sessionID": link.id, "error": info["error"]})
        _end_if_done(wire)


def _request_began(wire: Wire, info: Json) -> None:
    link = wire.link
    if link.run is None:
        link.run = Run(began=True)
        wire.begin_turn(info["id"])
    link.run.error = None  # it has got over it, as by compacting a context that was too long
    if info.get("parentID") == link.run.unanswered:
        link.run.unanswered = None


def _apart(tokens: Json) -> Tokens:
    cache = tokens.get("cache") or {}
    fresh, written, thought = (count(tokens.get(each)) for each in ("input", "output", "reasoning"))
    return Tokens(fresh, count(cache.get("read")), count(cache.get("write")), written + thought)


def read_tokens(tokens: Json) -> tuple[Usage, int]:
    """What one request used, and the size of the context after it."""
    used = charges.as_usage(_apart(tokens), count(tokens.get("reasoning")))
    return used, count(tokens["total"]) if "total" in tokens else used.total_tokens


def _count(wire: Wire, info: Json, reply: Reply) -> None:
    tokens, model = info.get("tokens") or {}, f"{info.get('providerID')}/{info.get('modelID')}"
    charges.charge(wire, model, _apart(tokens), info.get("cost"), is_one_request=True)
    added, size = read_tokens(tokens)
    window = wire.link.windows.get(model) or None
    is_context = size and not (reply.foreign or reply.is_summary)
    use = ContextUse(size, window, "estimated") if is_context else None
    wire.observe(seen.UsageAdded(added, use))


def compact(wire: Wire, effect: Compact) -> None:
    link = wire.link
    link.compacting, link.compacted, link.compaction_error = True, False, None
    model, path = delivery.model_of(wire, effect.model), wire.own_path("summarize")
    wire.call("POST", path, model, Call("compact"), apart=True, timeout=None)


def on_compacted(wire: Wire, event: Json) -> None:
    if event["sessionID"] == wire.link.id:
        wire.link.compacted = True
        if not wire.link.compacting:
            wire.observe(seen.Compacted())


def on_compact_reply(wire: Wire, call: Call, status: int, body: object) -> None:
    """Only now is its loop free again. The reply says nothing of success, and can pass events."""
    link = wire.link
    if status == 200 and not (link.compacted or link.compaction_error or call.ref):
        wire.call("GET", "/global/health", None, Call("compact", "again"), after=1)
        return
    link.compacting = False
    if link.compacted:
        wire.observe(seen.Compacted())
    else:
        said = link.compaction_error or (wire.complaint(body) if status != 200 else None)
        wire.observe(seen.CommandFailed(said or "OpenCode compacted nothing."))
