"""A loopback server that answers the Responses API from a script. No language model is involved."""

from __future__ import annotations

import json
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]

# Codex picks the tools it offers by model name, and offers this one plain function calls.
MODEL_NAME = "gpt-5.5"
MAX_REQUEST_BYTES = 256 * 1024 * 1024


@dataclass(frozen=True)
class Say:
    """An assistant message. An iterable is streamed piece by piece, as it yields."""

    text: str | Iterable[str]
    phase: str | None = None


@dataclass(frozen=True)
class Think:
    summary: str


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Mapping[str, object]
    namespace: str | None = None


@dataclass(frozen=True)
class Patch:
    text: str


@dataclass(frozen=True)
class Fail:
    """Ends the response with an API error."""

    message: str
    code: str = "invalid_prompt"


Step = Say | Think | Call | Patch | Fail


def shell(command: str, *, ask: str | None = None, wait_ms: int = 10_000) -> Call:
    """A shell command. With `ask` it requests to leave the sandbox, which needs an approval."""
    arguments: Json = {"cmd": command, "yield_time_ms": wait_ms, "login": False}
    if ask is not None:
        arguments |= {"sandbox_permissions": "require_escalated", "justification": ask}
    return Call("exec_command", arguments)


def question(*asked: tuple[str, list[str]]) -> Call:
    questions = [
        {
            "id": f"q{number}",
            "header": "Question",
            "question": text,
            "options": [{"label": label, "description": label} for label in labels],
        }
        for number, (text, labels) in enumerate(asked)
    ]
    return Call("request_user_input", {"questions": questions})


@dataclass(frozen=True)
class Request:
    """One model request. It holds the whole conversation so far."""

    body: Json
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def user_texts(self) -> list[str]:
        """What people wrote, without the context that Codex adds in their role."""
        texts = (
            part.get("text", "")
            for item in self.body["input"]
            if item.get("role") == "user"
            for part in item["content"]
        )
        return [text for text in texts if text and not _is_agent_context(text)]

    @property
    def tool_outputs(self) -> list[str]:
        """The results of the calls made since the last user message."""
        outputs: list[str] = []
        for item in self.body["input"]:
            if item.get("role") == "user":
                outputs = []
            elif item.get("type", "").endswith("_call_output"):
                output = item["output"]
                outputs.append(output if isinstance(output, str) else json.dumps(output))
        return outputs


def _is_agent_context(text: str) -> bool:
    return text.startswith(("<environment_context", "<turn_aborted", "# AGENTS.md"))


Script = Callable[[Request], Iterable[Step]]


class ScriptedModel:
    """Serves `script` on a free loopback port for the length of a `with` block."""

    def __init__(self, script: Script) -> None:
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                size = int(self.headers.get("Content-Length", 0))
                if not self.path.endswith("/responses") or size > MAX_REQUEST_BYTES:
                    self.send_error(404)
                    return
                request = Request(json.loads(self.rfile.read(size)), dict(self.headers))
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                with suppress(ConnectionError):  # the agent hangs up when it is interrupted
                    for event in _response(script(request)):
                        data = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
                        self.wfile.write(data.encode())

            def log_message(self, format: str, *args: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def codex_config(self) -> str:
        """A Codex `config.toml` that uses this server and contacts nothing else."""
        return "".join(f"{line}\n" for line in self.codex_settings())

    def codex_settings(self) -> list[str]:
        port = self._server.server_address[1]
        return [
            f'model="{MODEL_NAME}"',
            'model_provider="scripted"',
            'model_providers.scripted.name="Scripted model"',
            f'model_providers.scripted.base_url="http://127.0.0.1:{port}/v1"',
            "model_providers.scripted.request_max_retries=0",
            "model_providers.scripted.stream_max_retries=0",
            "check_for_update_on_startup=false",
            "analytics.enabled=false",
            "features.plugins=false",
        ]


# Fixed, so that tests can state the sums they expect.
USAGE = {
    "input_tokens": 1000,
    "input_tokens_details": {"cached_tokens": 200},
    "output_tokens": 50,
    "output_tokens_details": {"reasoning_tokens": 10},
    "total_tokens": 1050,
}


def _response(steps: Iterable[Step]) -> Iterator[Json]:
    response_id = _new_id("resp")
    yield {"type": "response.created", "response": {"id": response_id}}
    for step in steps:
        if isinstance(step, Fail):
            error = {"code": step.code, "message": step.message}
            yield {"type": "response.failed", "response": {"id": response_id, "error": error}}
            return
        yield from _output(step)
    yield {"type": "response.completed", "response": {"id": response_id, "usage": USAGE}}


def _output(step: Say | Think | Call | Patch) -> Iterator[Json]:
    item: Json
    match step:
        case Say(text, phase):
            item = {"type": "message", "role": "assistant", "id": _new_id("msg"), "phase": phase}
            yield {"type": "response.output_item.added", "item": item | {"content": []}}
            pieces = []
            for piece in [text] if isinstance(text, str) else text:
                pieces.append(piece)
                yield {"type": "response.output_text.delta", "delta": piece}
            item["content"] = [{"type": "output_text", "text": "".join(pieces)}]
        case Think(summary):
            item = {"type": "reasoning", "id": _new_id("rs"), "summary": []}
            yield {"type": "response.output_item.added", "item": dict(item)}
            yield {
                "type": "response.reasoning_summary_text.delta",
                "delta": summary,
                "summary_index": 0,
            }
            item["summary"] = [{"type": "summary_text", "text": summary}]
        case Call(name, arguments, namespace):
            item = {"type": "function_call", "call_id": _new_id("call"), "name": name}
            item |= {"arguments": json.dumps(arguments), "namespace": namespace}
        case Patch(text):
            item = {"type": "custom_tool_call", "call_id": _new_id("call"), "name": "apply_patch"}
            item["input"] = f"*** Begin Patch\n{text}\n*** End Patch"
    yield {"type": "response.output_item.done", "item": item}


def _new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"
