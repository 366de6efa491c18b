"""Anthropic's Messages API, with Claude Code's tools."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator

from moorage.ops.scripted import steps
from moorage.ops.scripted.steps import Call, Json, Request, Step, new_id

PIECE_CHARS, MAX_PIECES = 12, 64

_STEER = re.compile(r"while you were working:\n(.*?)\n\n", re.DOTALL)
_AGENT_CONTEXT = ("<system-reminder", "[Request interrupted", "<local-command", "<command-name")


def read(body: Json) -> Request:
    texts: list[str] = []
    outputs: list[str] = []
    for message in body["messages"]:
        content = message["content"]
        for block in [{"text": content}] if isinstance(content, str) else content:
            if block.get("type") == "tool_result":
                output = block.get("content", "")
                outputs.append(output if isinstance(output, str) else json.dumps(output))
            elif written := _written(message["role"], block.get("text") or ""):
                texts, outputs = texts + written, []
    return Request(body, texts, outputs)


def _written(role: str, text: str) -> list[str]:
    if steers := _STEER.findall(text) * (role != "assistant"):
        return steers
    is_typed = role == "user" and text and not text.startswith(_AGENT_CONTEXT)
    return [text.removesuffix("\n")] if is_typed else []


def _quota(quota: steps.Quota) -> steps.Refuse:
    told = {
        "status": "rejected" if quota.is_spent else "allowed",
        "representative-claim": "five_hour",
        "reset": quota.resets_at,
        "5h-reset": quota.resets_at,
        "5h-utilization": quota.used_percent / 100,
    }
    headers = {f"anthropic-ratelimit-unified-{name}": str(value) for name, value in told.items()}
    return steps.Refuse(429, "The limit is reached.", "rate_limit_error", headers)


def events(script: Iterable[Step], served: steps.Served) -> Iterator[Json]:
    used = served.used
    usage = {
        "input_tokens": used.input,
        "cache_read_input_tokens": used.cached_input,
        "cache_creation_input_tokens": used.cache_write,
        "cache_creation": {
            "ephemeral_5m_input_tokens": used.cache_write - used.hour_cache_write,
            "ephemeral_1h_input_tokens": used.hour_cache_write,
        },
        "output_tokens": 1,
    }
    message = {"id": new_id("msg"), "type": "message", "role": "assistant"}
    message["model"] = served.model
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    reason = "end_turn"
    for index, step in enumerate(map(_in_own_tools, script)):
        if isinstance(step, steps.Fail):
            error = {"type": "invalid_request_error", "message": step.message}
            yield {"type": "error", "error": error}
            return
        block, deltas = _block(step)
        reason = "tool_use" if isinstance(step, Call) else reason
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    written = {"output_tokens": used.output}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": written}
    yield {"type": "message_stop"}


def _in_own_tools(step: Step) -> Step:
    match step:
        case steps.Shell(command, None):
            return Call("Bash", {"command": command})
        case steps.Shell(command, ask):
            unconfined = {"description": ask, "dangerouslyDisableSandbox": True}
            return Call("Bash", {"command": command} | unconfined)
        case steps.Write(path, text):
            return Call("Write", {"file_path": path, "content": text})
        case steps.HostTool(name, arguments):
            return Call(name, arguments, "mcp__host")
        case steps.Ask():
            asked = [each | {"multiSelect": False} for each in step.listed()]
            return Call("AskUserQuestion", {"questions": asked})
    return step


def _block(step: Step) -> tuple[Json, Iterable[Json]]:
    match step:
        case steps.Say():
            pieces = ({"type": "text_delta", "text": piece} for piece in step.pieces())
            return {"type": "text", "text": ""}, pieces
        case steps.Think(summary):
            thought = {"type": "thinking_delta", "thinking": summary}
            signed = {"type": "signature_delta", "signature": "c2NyaXB0ZWQ="}
            return {"type": "thinking", "thinking": ""}, [thought, signed]
        case Call(name, arguments, namespace):
            name = f"{namespace}__{name}" if namespace else name
            block = {"type": "tool_use", "id": new_id("toolu"), "name": name, "input": {}}
            return block, _in_pieces(json.dumps(arguments))
    raise TypeError(f"This API has no {step}.")


def _in_pieces(text: str) -> Iterator[Json]:
    """As a real model sends a call's input, which an agent may pass on before it is whole."""
    size = max(PIECE_CHARS, len(text) // MAX_PIECES + 1)
    for start in range(0, len(text), size):
        yield {"type": "input_json_delta", "partial_json": text[start : start + size]}


API = steps.Api(read, events, quota=_quota)
