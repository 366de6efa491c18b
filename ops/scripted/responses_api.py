"""OpenAI's Responses API, with Codex's tools."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from moorage.ops.scripted import steps
from moorage.ops.scripted.steps import Call, Json, Patch, Request, Step, new_id

_ONLY_IN_CODE = ("exec_command", "write_stdin", "request_permissions")
_AGENT_CONTEXT = ("<environment_context", "<turn_aborted", "# AGENTS.md")


def read(body: Json) -> Request:
    texts: list[str] = []
    outputs: list[str] = []
    for item in body["input"]:
        if item.get("role") == "user":
            written = (part.get("text", "") for part in item["content"])
            texts += [text for text in written if text and not text.startswith(_AGENT_CONTEXT)]
            outputs = []
        elif item.get("type") == "function_call_output" and not item.get("call_id"):
            texts, outputs = [*texts, item["output"]], []  # another agent's prompt
        elif item.get("type") == "agent_message" and "NEW_TASK" in item["content"][0]["text"]:
            texts, outputs = [*texts, item["content"][-1]["encrypted_content"]], []
        elif item.get("type", "").endswith("_call_output"):
            outputs.append(_output_text(item))
    return Request(body, texts, outputs)


def _output_text(item: Json) -> str:
    """Of code, what it printed, without the report on its run that comes first."""
    output = item["output"]
    if isinstance(output, str):
        return output
    is_code = item["type"] == "custom_tool_call_output"
    return "".join(part.get("text", "") for part in output[1:]) if is_code else json.dumps(output)


def spell(step: Step, request: Request) -> Step:
    """In code mode a model has the host's and the user's tools only through code."""
    step = in_own_tools(step)
    if (
        isinstance(step, steps.Say)
        and request.body["input"][-1].get("type") == "compaction_trigger"
    ):
        return steps.Summary()
    if not any(item.get("type") == "additional_tools" for item in request.body["input"]):
        return step
    match step:
        case Patch(text):
            return _code("apply_patch", _whole_patch(text))
        case Call(name, arguments, None) if name in _ONLY_IN_CODE:
            return _code(name, arguments)
        case Call(name, arguments, str(namespace)) if namespace.startswith(("host", "mcp__")):
            return _code(f"{namespace}__{name}", arguments)
    return step


def _code(tool: str, arguments: object) -> steps.Code:
    """It waits as long as an approval may take, where a model would ask again and again."""
    return steps.Code(
        '// @exec: {"yield_time_ms": 3600000}\n'
        f"const result = await tools.{tool}({json.dumps(arguments)}).catch(String);\n"
        "text(result.output ?? result.content?.map((part) => part.text).join('') ?? result);"
    )


def _whole_patch(text: str) -> str:
    return f"*** Begin Patch\n{text}\n*** End Patch"


def _usage(used: steps.Used) -> Json:
    cache = {"cached_tokens": used.cached_input, "cache_write_tokens": used.cache_write}
    return {
        "input_tokens": used.all_input,
        "input_tokens_details": cache,
        "output_tokens": used.output,
        "output_tokens_details": {"reasoning_tokens": used.reasoning},
        "total_tokens": used.all_input + used.output,
    }


def _quota(quota: steps.Quota) -> steps.Refuse:
    window = {"used-percent": quota.used_percent, "window-minutes": 300}
    window["reset-at"] = quota.resets_at
    headers = {f"x-codex-primary-{name}": str(value) for name, value in window.items()}
    details = {"resets_at": quota.resets_at, "plan_type": "plus"}
    return steps.Refuse(429, "The limit is reached.", "usage_limit_reached", headers, details)


def events(script: Iterable[Step], served: steps.Served) -> Iterator[Json]:
    response_id = new_id("resp")
    yield {"type": "response.created", "response": {"id": response_id}}
    for step in script:
        if isinstance(step, steps.Fail):
            error = {"code": step.code, "message": step.message}
            yield {"type": "response.failed", "response": {"id": response_id, "error": error}}
            return
        yield from _output(step)
    response = {"id": response_id, "usage": _usage(served.used)}
    yield {"type": "response.completed", "response": response}


def in_own_tools(step: Step) -> Step:
    match step:
        case steps.Shell(command, ask, wait_ms):
            arguments: Json = {"cmd": command, "yield_time_ms": wait_ms, "login": False}
            if ask is not None:
                arguments |= {"sandbox_permissions": "require_escalated", "justification": ask}
            return Call("exec_command", arguments)
        case steps.Write(path, text):
            added = "\n".join(f"+{line}" for line in text.splitlines())
            return Patch(f"*** Add File: {path}\n{added}")
        case steps.HostTool():
            return Call(step.name, step.arguments, "host")
        case steps.Ask():
            named = [each | {"id": f"q{number}"} for number, each in enumerate(step.listed())]
            return Call("request_user_input", {"questions": named})
    return step


def _output(step: Step) -> Iterator[Json]:
    item: Json
    match step:
        case steps.Say(phase=phase):
            item = {"type": "message", "role": "assistant", "id": new_id("msg"), "phase": phase}
            yield {"type": "response.output_item.added", "item": item | {"content": []}}
            pieces = []
            for piece in step.pieces():
                pieces.append(piece)
                yield {"type": "response.output_text.delta", "delta": piece}
            item["content"] = [{"type": "output_text", "text": "".join(pieces)}]
        case steps.Think(summary):
            item = {"type": "reasoning", "id": new_id("rs"), "summary": []}
            yield {"type": "response.output_item.added", "item": dict(item)}
            yield {
                "type": "response.reasoning_summary_text.delta",
                "delta": summary,
                "summary_index": 0,
            }
            item["summary"] = [{"type": "summary_text", "text": summary}]
        case steps.Summary():
            item = {"type": "compaction", "encrypted_content": "scripted"}
        case Call(name, arguments, namespace):
            item = {"type": "function_call", "call_id": new_id("call"), "name": name}
            item |= {"arguments": json.dumps(arguments), "namespace": namespace}
        case Patch(text):
            item = {"type": "custom_tool_call", "call_id": new_id("call"), "name": "apply_patch"}
            item["input"] = _whole_patch(text)
        case steps.Code(text):
            item = {"type": "custom_tool_call", "call_id": new_id("call"), "name": "exec"}
            item["input"] = text
        case _:
            raise TypeError(f"This API has no {step}.")
    yield {"type": "response.output_item.done", "item": item}


API = steps.Api(read, events, spell, _quota)
