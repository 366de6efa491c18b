"""Trying the installed Codex: its version, its login and its sandbox."""

from __future__ import annotations

import json
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from moorage.actors.providers.codec import Finding
from moorage.actors.providers.codex import program
from moorage.actors.providers.codex.wire import Json
from moorage.events.bounds import one_line

TIMEOUT_S = 20
SANDBOX_ADVICE = "On Linux, install bubblewrap and allow unprivileged user namespaces."


def examine(command: Sequence[str], env: Mapping[str, str]) -> Iterator[Finding]:
    yield _version(command[0], env)
    try:
        with _app_server(command, env) as server:
            _call(server, "initialize", {"clientInfo": {"name": "moorage", "version": "1"}})
            account = _call(server, "account/read", {})
            if account.get("requiresOpenaiAuth") and not account.get("account"):
                yield Finding("codex login", False, "not logged in", f"Run: {command[0]} login")
            else:
                kind = (account.get("account") or {}).get("type")
                yield Finding(
                    "codex login",
                    True,
                    f"logged in ({kind})" if kind else "its model provider needs none",
                )
            yield _sandbox(server)
    except (OSError, ValueError) as error:
        yield Finding("codex", False, f"does not start: {error}", "Check its config.toml.")


def _version(path: str, env: Mapping[str, str]) -> Finding:
    found = program.version(path, env)
    oldest = ".".join(map(str, program.OLDEST_SUPPORTED))
    detail = f"{'.'.join(map(str, found)) if found else 'an unknown version'} at {path}"
    if found and found < program.OLDEST_SUPPORTED:
        return Finding("codex", False, detail, f"Upgrade it to {oldest} or later.")
    own = shutil.which("codex", path=env["PATH"])
    if own and (program.version(own, env) or ()) < program.OLDEST_SUPPORTED:
        return Finding("codex", True, detail, f"{own} is passed over: it is not {oldest} or later.")
    return Finding("codex", True, detail)


def _sandbox(server: subprocess.Popen[str]) -> Finding:
    params = {"command": ["/bin/sh", "-c", "exit 0"], "sandboxPolicy": {"type": "readOnly"}}
    try:
        ran = _call(server, "command/exec", params)
    except ValueError as error:
        ran = {"exitCode": 1, "stderr": str(error)}
    if ran.get("exitCode") == 0:
        return Finding("codex sandbox", True, "ran a command")
    return Finding("codex sandbox", False, one_line(str(ran.get("stderr")))[:300], SANDBOX_ADVICE)


@contextmanager
def _app_server(command: Sequence[str], env: Mapping[str, str]) -> Iterator[subprocess.Popen[str]]:
    with (
        tempfile.TemporaryDirectory() as empty,
        subprocess.Popen(
            [*command, "app-server"],
            cwd=empty,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            errors="replace",
        ) as server,
    ):
        watchdog = threading.Timer(TIMEOUT_S, server.kill)
        watchdog.daemon = True
        watchdog.start()
        yield server
    watchdog.cancel()


def _call(server: subprocess.Popen[str], method: str, params: Json) -> Json:
    assert server.stdin is not None
    assert server.stdout is not None
    print(
        json.dumps({"id": method, "method": method, "params": params}),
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
