"""What the codecs that speak JSON-RPC share."""

from __future__ import annotations

import functools
import json
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import msgspec

from moorage.actors.codecs.wire import Json

TRIAL_TIMEOUT_S = 20
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602

_LEADING_ID = re.compile(
    rb'\{(?:"(?:method|jsonrpc|quiet)": ?"[^"]*", ?)*"id": ?(0|[1-9]\d{0,17}|"[\w-]{1,64}")'
)


def identify(head: bytes) -> tuple[int | str | None, bool]:
    """From the start of a frame that cannot be read: its id, and whether it is a request."""
    if not (found := _LEADING_ID.match(head)):
        return None, False
    return msgspec.json.decode(found[1]), b'"method"' in head[: found.end() + len(', "method"')]


@contextmanager
def trial(command: Sequence[str], env: Mapping[str, str]) -> Iterator[Callable[[str, Json], Json]]:
    """Runs a program for `doctor`. The function that it yields raises ValueError on an error."""
    with (
        tempfile.TemporaryDirectory() as empty,
        subprocess.Popen(
            command,
            cwd=empty,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            errors="replace",
        ) as server,
    ):
        watchdog = threading.Timer(TRIAL_TIMEOUT_S, server.kill)
        watchdog.daemon = True
        watchdog.start()
        yield functools.partial(_call, server)
    watchdog.cancel()


def _call(server: subprocess.Popen[str], method: str, params: Json) -> Json:
    assert server.stdin is not None
    assert server.stdout is not None
    print(
        json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}),
        file=server.stdin,
        flush=True,
    )
    for line in server.stdout:
        frame = None
        with suppress(ValueError):
            frame = json.loads(line)
        if isinstance(frame, dict) and frame.get("id") == method:
            if "error" in frame:
                raise ValueError(frame["error"].get("message"))
            return dict(frame["result"])
    raise ValueError("it ended without an answer")
