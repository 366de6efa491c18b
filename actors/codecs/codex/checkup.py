"""Trying the installed Codex: its version, its login and its sandbox."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from moorage.actors.codecs import jsonrpc
from moorage.actors.codecs.codec import Finding, Launch
from moorage.actors.codecs.codex import program
from moorage.actors.codecs.wire import Json
from moorage.events.text.cutting import one_line

SANDBOX_ADVICE = "On Linux, install bubblewrap and allow unprivileged user namespaces."
_ALLOWS = re.compile(r"""decision\s*=\s*["']allow["']""")


def examine(name: str, bare: Launch) -> Iterator[Finding]:
    command, env = bare.command, bare.env
    yield _version(command[0], env)
    yield from _own_rules(Path(env.get("CODEX_HOME") or f"{env.get('HOME')}/.codex"))
    try:
        with jsonrpc.trial([*command, "app-server"], env) as call:
            call("initialize", {"clientInfo": {"name": "moorage", "version": "1"}})
            account = call("account/read", {})
            if account.get("requiresOpenaiAuth") and not account.get("account"):
                yield Finding("codex login", False, "not logged in", f"Run: {command[0]} login")
            else:
                kind = (account.get("account") or {}).get("type")
                yield Finding(
                    "codex login",
                    True,
                    f"logged in ({kind})" if kind else "its model provider needs none",
                )
            yield _sandbox(call)
    except (OSError, ValueError) as error:
        yield Finding("codex", False, f"does not start: {error}", "Check its config.toml.")


def _own_rules(home: Path) -> Iterator[Finding]:
    with suppress(OSError):
        texts = (file.read_text(errors="replace") for file in home.glob("rules/*.rules"))
        if count := sum(len(_ALLOWS.findall(text)) for text in texts):
            detail = f"{count} of your own allow a command, which here still stays in the sandbox"
            advice = "Give it what it needs with --network, --allow-host or --writable."
            yield Finding("codex rules", True, detail, advice, optional=True)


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


def _sandbox(call: Callable[[str, Json], Json]) -> Finding:
    params = {"command": ["/bin/sh", "-c", "exit 0"], "sandboxPolicy": {"type": "readOnly"}}
    try:
        ran = call("command/exec", params)
    except ValueError as error:
        ran = {"exitCode": 1, "stderr": str(error)}
    if ran.get("exitCode") == 0:
        return Finding("codex sandbox", True, "ran a command")
    return Finding("codex sandbox", False, one_line(str(ran.get("stderr")))[:300], SANDBOX_ADVICE)
