"""Claude Code's turns, which it may also start by itself, and the work that outlasts them."""

from __future__ import annotations

from moorage.actors.codecs import charges, claude_usage, proposals, troubles
from moorage.actors.codecs.claude import spending
from moorage.actors.codecs.claude.wire import Command, Wire
from moorage.actors.codecs.claude_usage import USAGE_LIMIT
from moorage.actors.codecs.wire import Json, count, optional, required
from moorage.events.model import observations as seen
from moorage.events.model.items import Status, TurnError
from moorage.events.model.usage import ContextUse, Usage, add, increase


def runs_command(wire: Wire) -> bool:
    return wire.link.command is not None and wire.link.command.started


def notice_turn(wire: Wire, frame: Json) -> None:
    """Finished background work starts a turn that no message asked for."""
    if wire.link.ready and wire.link.turn_id is None and not runs_command(wire):
        wire.begin_turn(required(frame["uuid"], str))


def interrupt(wire: Wire) -> None:
    link = wire.link
    link.stopping = True
    # What it still holds in its queue would run next. The host sends that again.
    wire.control("interrupt", {"cancel_queued": True})
    for task_id in (name for name, turn_id in link.tasks.items() if turn_id == link.turn_id):
        wire.control("stop_task", {"task_id": task_id})


def on_system(wire: Wire, frame: Json) -> None:
    link = wire.link
    match frame["subtype"]:
        case "init":
            link.api_model = optional(frame.get("model"), str) or ""
            spending.use_model(wire, link.api_model)
            notice_turn(wire, frame)
            servers = [str(each.get("name")) for each in frame.get("mcp_servers") or ()]
            wire.observations += proposals.misspelt(link.required_tools, servers)
            for server in frame.get("mcp_servers") or ():
                if (status := server.get("status")) in ("failed", "needs-auth"):
                    cause = server.get("error") or f"Claude Code says only: {status}."
                    wire.observe(troubles.server_failed(wire, server.get("name"), cause))
        case "informational":
            _on_information(wire, frame)
        case "model_refusal_fallback":
            text = troubles.other_model(
                frame["original_model"], frame["fallback_model"], "a refusal"
            )
            wire.note(Status(wire.reason(text), "provider-warning", "warning"))
        case "api_retry":
            status = f" ({frame['error_status']})" if frame.get("error_status") else ""
            tries = f"{frame.get('attempt')} of {frame.get('max_retries')}"
            tries += f", after {count(frame.get('retry_delay_ms')) / 1000:,.0f} s"
            wire.note_retry(f"The model failed with {frame.get('error')}{status}. Retry {tries}.")
        case "compact_boundary" if not frame.get("parent_tool_use_id"):
            link.context_tokens = 0
            if link.command and runs_command(wire):
                link.command.compacted = True
            else:
                wire.observe(seen.Compacted())
        case "background_tasks_changed":
            ids = [required(task["task_id"], str) for task in frame["tasks"]]
            link.tasks = {name: link.tasks.get(name, link.turn_id) for name in ids}
            of_agents = (task for task in frame["tasks"] if "agent" in str(task.get("task_type")))
            link.subagents = [task["task_id"] for task in of_agents]
            link.awaited |= bool(link.subagents)
            _report_background(wire)
        case "session_state_changed" if frame["state"] == "idle":
            link.awaited = False
            _report_background(wire)


def _on_information(wire: Wire, frame: Json) -> None:
    text, outcome = frame["content"], frame.get("prompt_submit_outcome") or {}
    if outcome.get("kind") == "blocked_by_hook":
        wire.link.blocked = troubles.prompt_blocked(wire, outcome.get("reason") or text)
        text = wire.link.blocked.message
    if frame.get("level") in ("warning", "error"):
        wire.note(Status(wire.reason(text), "provider-warning", "warning"))


def _report_background(wire: Wire) -> None:
    link = wire.link
    if not link.tasks and link.turn_id is None:
        wire.abandon_foreign_tools()
    wire.observe(seen.Background(bool(link.tasks), link.awaited))


def count_request(wire: Wire) -> None:
    link, counts = wire.link, spending.of_request(wire.link.request_usage)
    spending.on_request(wire, link.request_model, counts)
    added = charges.as_usage(counts.tokens)
    link.request_usage, link.counted = {}, add(link.counted, added)
    if added.total_tokens and not runs_command(wire):
        link.context_tokens = added.total_tokens
    wire.observe(seen.UsageAdded(added, _context(wire)))


def _context(wire: Wire) -> ContextUse | None:
    used, window = wire.link.context_tokens, wire.link.window
    return ContextUse(used, window, "reported" if window else "estimated") if used else None


def _count_the_rest(wire: Wire, result: Json) -> None:
    """The requests of sub-agents and of compactions do not stream."""
    link, total = wire.link, Usage()
    by_model = optional(result.get("model_usage_since_last_result"), dict) or {}
    for each in by_model.values():
        thought = count(each.get("thinkingTokens"))
        total = add(total, charges.as_usage(claude_usage.of_model(each).tokens, thought))
    spending.on_result(wire, by_model)
    own = (optional(result.get("modelUsage"), dict) or {}).get(link.api_model) or {}
    link.window = count(own.get("contextWindow")) or link.window
    wire.observe(seen.UsageAdded(increase(link.counted, total), _context(wire)))
    link.counted = Usage()


def on_result(wire: Wire, frame: Json) -> None:
    link = wire.link
    said = frame.get("result") or "; ".join(map(str, frame.get("errors") or ())) or "It failed."
    if not link.ready:
        wire.fail_opening(f"Claude Code did not open the conversation: {wire.reason(said)}")
        return
    _count_the_rest(wire, frame)
    if link.command and link.command.started:
        _end_command(wire, link.command, frame, wire.reason(said))
    elif link.turn_id:
        # A failure of the model has the subtype "success" too.
        is_spent = frame.get("api_error") == USAGE_LIMIT
        code = USAGE_LIMIT if is_spent else link.error_code
        error = TurnError(wire.reason(said), code) if frame.get("is_error") else None
        if (frame.get("prompt_ending") or {}).get("kind") == "blocked_by_hook":
            error = link.blocked or troubles.prompt_blocked(wire, said)
        wire.observe(seen.Marked(wire.handle()))
        wire.end_turn(error, aborted=str(frame.get("terminal_reason")).startswith("aborted"))
    link.block_id = link.error_code = link.blocked = None


def _end_command(wire: Wire, command: Command, result: Json, said: str) -> None:
    link = wire.link
    link.command = None
    if command.compacted:
        wire.observe(seen.Compacted())
    elif command.kind == "clear" and required(result["session_id"], str) != link.id:
        link.id, link.leaf, link.context_tokens = result["session_id"], None, 0
        wire.observe(seen.Cleared(wire.handle()))
    else:
        wire.observe(seen.CommandFailed(said))
