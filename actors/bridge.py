"""An MCP server on standard input and output, whose tools are the host's.

An agent starts it as `python -I -S bridge.py RUN_FOLDER`. Each call goes to the keeper, and so
waits for a host like any other frame. Like the keeper it uses the standard library alone.

With `hook` after the folder it is an agent's hook, and only passes on what it is told.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import socket
import sys
import threading
from typing import Any

SOCKET, DEFINITIONS = "tools", "tools.json"
STARTED = {"started": True}  # in place of a call, and with no reply
HOOK = "hook"
NEWEST_PROTOCOL = "2025-06-18"
MAX_CALL_BYTES = 512 * 1024
# Progress keeps an agent from giving up on a long wait.
PROGRESS_EVERY_S = 10

Json = dict[str, Any]

_printing = threading.Lock()
_open: dict[str, socket.socket] = {}


def emit(frame: Json) -> None:
    with _printing:
        sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", **frame}).encode() + b"\n")
        sys.stdout.buffer.flush()


def ask_host(connection: socket.socket, params: Json) -> Json:
    line = json.dumps(params).encode()
    if len(line) > MAX_CALL_BYTES:
        line = json.dumps({"name": str(params.get("name"))[:100], "arguments": []}).encode()
    token, reply, ticks = (params.get("_meta") or {}).get("progressToken"), b"", itertools.count(1)
    connection.settimeout(PROGRESS_EVERY_S)
    connection.connect(SOCKET)
    connection.sendall(line + b"\n")
    while not reply.endswith(b"\n"):
        try:
            if not (data := connection.recv(65536)):
                raise ConnectionResetError("the host hung up")
            reply += data
        except TimeoutError:
            if token is not None:
                progress = {"progressToken": token, "progress": next(ticks)}
                emit({"method": "notifications/progress", "params": progress})
    return dict(json.loads(reply)["result"])


def call(request_id: object, connection: socket.socket, params: Json) -> None:
    try:
        with connection:
            result = ask_host(connection, params)
    except OSError as error:
        said = f"The host cannot be reached: {error}"[:248]
        result = {"content": [{"type": "text", "text": said}], "isError": True}
    if _open.pop(repr(request_id), None):
        emit({"id": request_id, "result": result})


def announce(news: Json) -> None:
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PROGRESS_EVERY_S)
        connection.connect(SOCKET)
        connection.sendall(json.dumps(news).encode() + b"\n")


def serve(frame: Json, definitions: list[Json]) -> None:
    method, params = frame.get("method"), frame.get("params") or {}
    if method == "notifications/cancelled":
        if connection := _open.pop(repr(params.get("requestId")), None):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
    elif method is None or "id" not in frame:
        return
    elif method == "tools/call":
        connection = _open[repr(frame["id"])] = socket.socket(socket.AF_UNIX)
        threading.Thread(target=call, args=(frame["id"], connection, params), daemon=True).start()
    elif method == "initialize":
        announce(STARTED)  # so that the host knows of an agent that has not started its tools
        version = min(str(params.get("protocolVersion")), NEWEST_PROTOCOL)
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "moorage", "version": "1"}}
        emit({"id": frame["id"], "result": {"protocolVersion": version, **about}})
    elif method in ("tools/list", "ping"):
        emit({"id": frame["id"], "result": {"tools": definitions} if method != "ping" else {}})
    else:
        emit({"id": frame["id"], "error": {"code": -32601, "message": "Method not found"}})


def main() -> None:
    os.chdir(sys.argv[1])  # its path may be too long for a socket
    if sys.argv[2:] == [HOOK]:
        announce({HOOK: json.loads(sys.stdin.buffer.read())})
        return
    with open(DEFINITIONS, "rb") as file:
        definitions = json.load(file)
    for line in sys.stdin.buffer:
        with contextlib.suppress(ValueError, AttributeError, RecursionError):
            serve(json.loads(line), definitions)


if __name__ == "__main__":
    main()
