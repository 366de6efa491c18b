"""Runs `opencode serve`, and carries its HTTP API on standard input and output.

It is the keeper's child, so the event stream stays open while no host is there: OpenCode replays
no event, and never stores a delta. Like the keeper it uses the standard library alone, and imports
all of it now.

In:   {id, method, path, body?, timeout, after?, apart?, private?}
Out:  {id, status, body}, with status 0 if there was no reply;  {type, properties} for an event.

Requests are made in order. One that is `apart`, or waits for `after` seconds, holds up no other.
A line that starts with {"quiet": NAME} is not to be kept: it may hold a secret, or half of one.
"""

from __future__ import annotations

import base64
import contextlib
import encodings.idna  # noqa: F401  (or the first connection would import it)
import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from typing import Any

HOST = "127.0.0.1"
PASSWORD_VARIABLE, USER_VARIABLE = "OPENCODE_SERVER_PASSWORD", "OPENCODE_SERVER_USERNAME"
END_PATIENCE_S = 2
FORWARDED = ("session.", "message.", "permission.", "question.")
NOT_FORWARDED = ("session.updated", "session.diff", "session.idle")

_printing = threading.Lock()


def emit(frame: dict[str, Any]) -> None:
    line = json.dumps(frame, separators=(",", ":")).encode() + b"\n"
    with _printing:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


def call(port: int, method: str, path: str, body: object, timeout_s: float | None) -> Any:
    login = f"{os.environ.get(USER_VARIABLE, 'opencode')}:{os.environ[PASSWORD_VARIABLE]}"
    headers = {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
    headers["Content-Type"] = "application/json"
    connection = http.client.HTTPConnection(HOST, port, timeout=timeout_s)
    connection.request(method, path, None if body is None else json.dumps(body), headers)
    return connection.getresponse()


def answer(port: int, request: dict[str, Any]) -> None:
    time.sleep(request.get("after", 0))
    reply = {"quiet": "private reply"} if request.get("private") else {}
    method, path, timeout_s = request["method"], request["path"], request["timeout"]
    try:
        with call(port, method, path, request.get("body"), timeout_s) as response:
            status, data = response.status, response.read()
        body = json.loads(data) if data else None
    except (OSError, ValueError, http.client.HTTPException) as error:
        status, body = 0, {"message": f"{type(error).__name__}: {error}"}
    emit({**reply, "id": request["id"], "status": status, "body": body})


def serve_requests(port: int, server: subprocess.Popen[bytes]) -> None:
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if request.get("apart") or request.get("after"):
            threading.Thread(target=answer, args=(port, request), daemon=True).start()
        else:
            answer(port, request)
    server.terminate()


def forward(event: dict[str, Any]) -> None:
    kind, properties = event["type"], event.get("properties") or {}
    if not kind.startswith(FORWARDED) or kind in NOT_FORWARDED:
        return
    # An error carries the model server's whole response, with its cookies.
    error = properties.get("error") or (properties.get("info") or {}).get("error") or {}
    for name in ("responseHeaders", "responseBody", "metadata"):
        (error.get("data") or {}).pop(name, None)
    state = (properties.get("part") or {}).get("state") or {}
    grows = state.get("status") == "running" and (state.get("metadata") or {}).get("output")
    quiet = {"quiet": kind} if grows or kind.endswith(".delta") else {}
    emit({**quiet, "type": kind, "properties": properties})


def relay(port: int, server: subprocess.Popen[bytes]) -> None:
    assert server.stdout is not None
    listening = next((line for line in server.stdout if b"listening on" in line), None)
    if listening is None:
        return
    if not listening.strip().endswith(f"//{HOST}:{port}".encode()):
        raise OSError(f"it is not where it was told to be: {listening.decode().strip()}")
    threading.Thread(target=lambda: all(server.stdout or ()), daemon=True).start()
    with call(port, "GET", "/global/event", None, None) as stream:
        if stream.status != 200:
            raise OSError(f"its event stream answered {stream.status}")
        stream.readline()  # its greeting, after which no event is missed
        threading.Thread(target=serve_requests, args=(port, server), daemon=True).start()
        for line in stream:
            if line.startswith(b"data:"):
                with contextlib.suppress(ValueError, LookupError, AttributeError, TypeError):
                    forward(json.loads(line[5:].decode(errors="replace"))["payload"])


def main() -> None:
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]  # with port 0, OpenCode would take 4096
    command = [*sys.argv[1:], "serve", "--hostname", HOST, "--port", str(port)]
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    cause = "its event stream ended"
    try:
        relay(port, server)
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = str(error)
    try:
        status = server.wait(END_PATIENCE_S)
    except subprocess.TimeoutExpired:
        # Events would be lost from here on. The keeper ends the server, and the host resumes it.
        print(f"OpenCode cannot be followed: {cause}.", file=sys.stderr, flush=True)
        status = 1
    with _printing:
        if status < 0:
            with contextlib.suppress(OSError):
                signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
        os._exit(status)


if __name__ == "__main__":
    main()
