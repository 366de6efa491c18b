"""The chat-completions API, with OpenCode's tools or Qwen Code's."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from moorage.ops.scripted import steps
from moorage.ops.scripted.steps import Call, Json, Request, Step, new_id

_AGENT_CONTEXT = ("<system-reminder",)


def read(body: Json) -> Request:
    texts: list[str] = []
    outputs: list[str] = []
    for message in body["messages"]:
        content = message.get("content") or ""
        if message["role"] == "user":
            parts = [{"text": content}] if isinstance(content, str) else content
            written = (part.get("text") for part in parts)
            if typed := [each for each in written if each and not each.startswith(_AGENT_CONTEXT)]:
                texts, outputs = texts + typed, []
        elif message["role"] == "tool":
            outputs.append(content if isinstance(content, str) else json.dumps(content))
    return Request(body, texts, outputs)


def _usage(used: steps.Used) -> Json:
    return {
        "prompt_tokens": used.all_input,
        "prompt_tokens_details": {"cached_tokens": used.cached_input},
        "completion_tokens": used.output,
        "completion_tokens_details": {"reasoning_tokens": used.reasoning},
        "total_tokens": used.all_input + used.output,
    }


def events(
    in_own_tools: Callable[[Step], Step], script: Iterable[Step], served: steps.Served
) -> Iterator[Json]:
    head = {"id": new_id("chat"), "object": "chat.completion.chunk", "model": served.model}

    def chunk(delta: Json, reason: str | None = None) -> Json:
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    calls = 0
    yield chunk({"role": "assistant"})
    for step in map(in_own_tools, script):
        match step:
            case steps.Fail(message, code):
                yield {"error": {"message": message, "code": code}}
                return
            case steps.Say():
                yield from (chunk({"content": piece}) for piece in step.pieces())
            case steps.Think(summary):
                yield chunk({"reasoning_content": summary})
            case Call(name, arguments):
                function = {"name": name, "arguments": json.dumps(arguments)}
                call = {"index": calls, "id": new_id("call"), "type": "function"}
                yield chunk({"tool_calls": [call | {"function": function}]})
                calls += 1
            case _:
                raise TypeError(f"This API has no {step}.")
    yield chunk({}, "tool_calls" if calls else "stop") | {"usage": _usage(served.used)}


def _in_opencodes_tools(step: Step) -> Step:
    match step:
        case steps.Shell(command, ask):
            return Call("bash", {"command": command, "description": ask or "Run a command"})
        case steps.Write(path, text):
            return Call("write", {"filePath": path, "content": text})
        case steps.HostTool(name, arguments):
            return Call(f"host_{name}", arguments)
        case steps.Ask():
            return Call("question", {"questions": step.listed()})
    return step


def _in_qwens_tools(step: Step) -> Step:
    match step:
        case steps.Shell(command, ask):
            return Call("run_shell_command", {"command": command, "description": ask or "Run it"})
        case steps.Write(path, text):
            return Call("write_file", {"file_path": path, "content": text})
        case steps.HostTool(name, arguments):
            return Call(f"mcp__host__{name}", arguments)
        case steps.Ask():
            return Call("ask_user_question", {"questions": step.listed()})
        case Call(name, arguments, str(namespace)):
            return Call(f"{namespace}__{name}", arguments)
    return step


API = steps.Api(read, partial(events, _in_opencodes_tools))
QWEN_API = steps.Api(read, partial(events, _in_qwens_tools))
