"""Google's Gemini API, with Gemini CLI's tools."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from moorage.ops.scripted import steps
from moorage.ops.scripted.steps import Call, Json, Request, Step

_AGENT_CONTEXT = ("<session_context",)


def read(body: Json) -> Request:
    texts: list[str] = []
    outputs: list[str] = []
    for content in body["contents"]:
        for part in content["parts"] if content["role"] == "user" else ():
            if "functionResponse" in part:
                response = part["functionResponse"]["response"]
                outputs.append(response.get("output") or json.dumps(response))
            elif (text := part.get("text")) and not text.startswith(_AGENT_CONTEXT):
                texts, outputs = [*texts, text], []
    return Request(body, texts, outputs)


def _candidate(parts: list[Json], **more: str) -> Json:
    return {"candidates": [{"content": {"role": "model", "parts": parts}} | more]}


def _last(parts: list[Json], used: steps.Used) -> Json:
    """This API counts thoughts beside the answer, and not in it."""
    usage = {
        "promptTokenCount": used.all_input,
        "cachedContentTokenCount": used.cached_input,
        "candidatesTokenCount": used.output - used.reasoning,
        "thoughtsTokenCount": used.reasoning,
        "totalTokenCount": used.all_input + used.output,
    }
    return _candidate(parts, finishReason="STOP") | {"usageMetadata": usage}


def events(script: Iterable[Step], served: steps.Served) -> Iterator[Json]:
    for step in map(_in_own_tools, script):
        match step:
            case steps.Fail(message, code):
                yield {"error": {"code": 400, "message": message, "status": code}}
                return
            case steps.Say():
                yield from (_candidate([{"text": piece}]) for piece in step.pieces())
            case steps.Think(summary):
                yield _candidate([{"text": summary, "thought": True}])
            case Call(name, arguments, namespace):
                name = f"{namespace.replace('__', '_')}_{name}" if namespace else name
                yield _candidate([{"functionCall": {"name": name, "args": arguments}}])
            case _:
                raise TypeError(f"This API has no {step}.")
    yield _last([], served.used)


def whole(script: Iterable[Step], served: steps.Served) -> Json:
    """The answer to a request that is not streamed."""
    contents = (each["candidates"][0]["content"] for each in events(script, served))
    return _last([part for content in contents for part in content["parts"]], served.used)


def _in_own_tools(step: Step) -> Step:
    match step:
        case steps.Shell(command, ask):
            return Call("run_shell_command", {"command": command, "description": ask or "Run it"})
        case steps.Write(path, text):
            return Call("write_file", {"file_path": path, "content": text})
        case steps.HostTool(name, arguments):
            return Call(name, arguments, "mcp__host")
    return step


API = steps.Api(read, events)
