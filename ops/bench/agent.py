"""A scripted ACP agent whose chunks carry a number and a clock. It needs only the standard library.

Its prompts: `stream COUNT RATE`, where a rate of 0 is as fast as it can, and `ask`, for an approval
that carries one chunk. With `together` after the rate, it has `chorus.py` write its chunks.
"""

from __future__ import annotations

import json
import os
import re
import select
import socket
import sys
import time
from collections.abc import Callable
from typing import Any

CHUNK_CHARS = 32
CHORUS = "chorus"  # a socket in the working directory
LOOK_EVERY_CHUNKS = 256  # for a cancel, when it streams without a pause

_GREETING = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}, "authMethods": []}
_OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")
]


def chunk(number: int) -> str:
    return f"{number:010} {time.monotonic_ns():020};"


def _line(frame: dict[str, object]) -> bytes:
    return json.dumps({"jsonrpc": "2.0"} | frame).encode() + b"\n"


class Agent:
    def __init__(self, write: Callable[[bytes], object], wait: Callable[[float], object]) -> None:
        self._write = write
        self._wait = wait  # and meanwhile hands what arrives to `hear`
        self._session_id = ""
        self._prompt_id: object = None

    def _send(self, **frame: object) -> None:
        self._write(_line(frame))

    def _update(self, kind: str, **fields: object) -> bytes:
        params = {"sessionId": self._session_id, "update": {"sessionUpdate": kind} | fields}
        return _line({"method": "session/update", "params": params})

    def _end(self, reason: str) -> None:
        if self._prompt_id is not None:
            # OpenHands waits 2 s for this.
            self._write(self._update("usage_update", used=1000, size=100_000))
            self._send(id=self._prompt_id, result={"stopReason": reason})
        self._prompt_id = None

    def hear(self, frame: dict[str, Any]) -> None:
        params = frame.get("params") or {}
        match frame.get("method"):
            case None:
                self._end("end_turn")
            case "session/cancel":
                self._end("cancelled")
            case "initialize":
                self._send(id=frame["id"], result=_GREETING)
            case "session/new" | "session/load":
                self._session_id = params.get("sessionId") or os.urandom(8).hex()
                self._send(id=frame["id"], result={"sessionId": self._session_id})
            case "session/prompt":
                self._prompt_id = frame["id"]
                self._act(" ".join(part.get("text", "") for part in params["prompt"]))
            case _ if "id" in frame:
                self._send(id=frame["id"], result={})

    def _act(self, prompt: str) -> None:
        if found := re.search(r"stream (\d+) (\d+)( together)?", prompt):
            (self._hand_over if found[3] else self._stream)(int(found[1]), int(found[2]))
            return
        call = {"toolCallId": "c", "title": "Ask", "kind": "execute"}
        asked = {"toolCall": call | {"rawInput": {"command": chunk(0)}}, "options": _OPTIONS}
        params = asked | {"sessionId": self._session_id}
        self._send(id="ask", method="session/request_permission", params=params)

    def _around_a_chunk(self) -> list[bytes]:
        frame = self._update("agent_message_chunk", content={"type": "text", "text": "\0"})
        return frame.split(rb"\u0000")

    def _hand_over(self, count: int, rate: int) -> None:
        wanted = [*(each.decode() for each in self._around_a_chunk()), count, rate]
        with socket.socket(socket.AF_UNIX) as chorus:
            chorus.connect(CHORUS)
            socket.send_fds(chorus, [json.dumps(wanted).encode()], [1])
            chorus.recv(1)
        self._end("end_turn")

    def _stream(self, count: int, rate: int) -> None:
        began, own_id = time.monotonic(), self._prompt_id
        before, after = self._around_a_chunk()
        for number in range(count):
            if number and (rate or number % LOOK_EVERY_CHUNKS == 0):
                self._wait(max(0, began + number / rate - time.monotonic()) if rate else 0)
            if self._prompt_id != own_id:
                return
            self._write(before + chunk(number).encode() + after)
        self._end("end_turn")


def main() -> None:
    unread = bytearray()

    def write(line: bytes) -> None:
        while line:
            line = line[os.write(1, line) :]

    def wait(timeout_s: float | None) -> None:
        if b"\n" not in unread and select.select([0], [], [], timeout_s)[0]:
            unread.extend(os.read(0, 65536) or sys.exit())
        if (end := unread.find(b"\n")) >= 0:
            line = bytes(unread[:end])
            del unread[: end + 1]
            agent.hear(json.loads(line))

    agent = Agent(write, wait)
    while True:
        wait(None)


if __name__ == "__main__":
    main()
