"""A loopback server that answers four model APIs from a script. No language model is involved."""

from __future__ import annotations

import itertools
import json
import os
import socket
import struct
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import urlsplit

from moorage.ops.scripted import chat_api, gemini_api, messages_api, responses_api
from moorage.ops.scripted.steps import (
    Api,
    Cut,
    Json,
    Quota,
    Refuse,
    Request,
    Script,
    Served,
    Step,
    Used,
)

MAX_REQUEST_BYTES = 256 * 1024 * 1024
SERVED_KEPT = 1000

_APIS = {
    "/v1/responses": responses_api.API,
    "/v1/messages": messages_api.API,
    "/v1/chat/completions": chat_api.API,
    "/qwen/chat/completions": chat_api.QWEN_API,
    "streamGenerateContent": gemini_api.API,
    "generateContent": gemini_api.API,
}


class _Handler(BaseHTTPRequestHandler):
    model: ScriptedModel

    def do_POST(self) -> None:
        size = int(self.headers.get("Content-Length", 0))
        api = _APIS.get(urlsplit(self.path).path.rpartition(":")[2])  # Gemini's is MODEL:METHOD
        with suppress(ConnectionError):  # the agent hangs up when it is interrupted
            if api is None or size > MAX_REQUEST_BYTES:
                self.send_error(404)
            else:
                self._answer(api, json.loads(self.rfile.read(size)))

    def _answer(self, api: Api, body: Json) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        headers[":path"] = self.path
        request = replace(api.read(body), headers=headers)
        steps = (api.spell(step, request) for step in self.model.script(request))
        used, told, first = None, {}, next(steps, None)
        while isinstance(first, Used | Quota):
            if isinstance(first, Used):
                used, first = first, next(steps, None)
            else:
                refusal = api.quota(first)
                told, first = (
                    dict(refusal.headers),
                    refusal if first.is_spent else next(steps, None),
                )
        if isinstance(first, Refuse):
            self._refuse(first)
            return
        served = Served(request.model, used or self.model.usage_of(request))
        played = self._played(itertools.chain([first] if first else [], steps), served)
        self.send_response(200)
        for name, value in told.items():
            self.send_header(name, value)
        if self.path.endswith(":generateContent"):
            self.end_headers()
            self.wfile.write(json.dumps(gemini_api.whole(played, served)).encode())
            return
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api.events(played, served):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def _played(self, steps: Iterable[Step], served: Served) -> Iterator[Step]:
        """The record is made before the last event is sent, so that no agent is ahead of it."""
        yield from map(self._unless_cut, steps)
        self.model.served.append(served)

    def _unless_cut(self, step: Step) -> Step:
        if isinstance(step, Cut):
            # With a reset, since an orderly close is how a whole response ends too.
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.close(self.connection.detach())
            raise ConnectionAbortedError
        return step

    def _refuse(self, refusal: Refuse) -> None:
        error = {"type": refusal.kind, "message": refusal.message, **refusal.details}
        self.send_response(refusal.status)
        self.send_header("Content-Type", "application/json")
        for name, value in {"Retry-After": "0", **refusal.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps({"type": "error", "error": error}).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


class ScriptedModel:
    """Serves `script` on a free loopback port for the length of a `with` block.

    `served` has the latest requests that it answered to their end. A response with no `Used` step
    costs what `usage_of` says, which a test may replace.
    """

    def __init__(self, script: Script) -> None:
        self.script = script
        self.usage_of: Callable[[Request], Used] = lambda request: Used()
        self.served: deque[Served] = deque(maxlen=SERVED_KEPT)
        handler = type("Handler", (_Handler,), {"model": self})
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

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
        return [
            'model_provider="scripted"',
            'model_providers.scripted.name="Scripted model"',
            f'model_providers.scripted.base_url="{self.url}/v1"',
            "model_providers.scripted.request_max_retries=0",
            "model_providers.scripted.stream_max_retries=0",
            "check_for_update_on_startup=false",
            "analytics.enabled=false",
            "features.plugins=false",
        ]
