"""What an agent must not reach, and what the host must not keep."""

import json
import shlex
import sys

import pytest

from moorage.ops.client import Approval, Sandbox, Settings, ToolCall
from moorage.ops.scripted.steps import Shell
from tests.support.host import READ_ONLY
from tests.support.waits import until

PROBE = """
import json, os, socket, sys
data, run = sys.argv[1:]
def reach():
    os.chdir(run)
    socket.socket(socket.AF_UNIX).connect("socket")
tries = {
    "endpoint": lambda: open(data + "/endpoint.json").read()[0],
    "store": lambda: open(data + "/log/data.mdb", "rb").read(1)[0],
    "socket": reach,
}
reached = []
for name, attempt in tries.items():
    try:
        attempt()
        reached.append(name)
    except (OSError, IndexError):
        pass
print("reached", json.dumps(reached))
"""


@pytest.mark.parametrize(
    ("sandbox", "approved", "reached"),
    [
        (Sandbox("workspace-write", network_access=True), False, []),
        (Sandbox("read-only", network_access=True), False, []),
        (Sandbox("workspace-write", network_access=True), True, []),
        (Sandbox("danger-full-access"), False, ["endpoint", "store", "socket"]),
    ],
    ids=["workspace-write", "read-only", "approved", "no sandbox, to show that the probe works"],
)
def test_a_sandboxed_command_reaches_neither_token_nor_store_nor_keeper(
    host, script, sandbox, approved, reached
):
    session = host.create(Settings(sandbox=sandbox))
    (run,) = host.data.glob("run/*")
    command = shlex.join([sys.executable, "-c", PROBE, str(host.data), str(run)])
    script.on("go", Shell(command, ask="please" if approved else None))

    for prompt in host.ask(session, "go").waiting:
        host.client.respond(prompt, "accept")

    host.settle(session)
    assert f"reached {json.dumps(reached)}" in script.requests[-1].tool_outputs[0]


def test_the_data_folder_and_the_endpoint_are_private(host):
    modes = [(host.data / name).stat().st_mode & 0o777 for name in (".", "endpoint.json", "token")]
    assert modes == [0o700, 0o600, 0o600]


def test_secrets_are_hidden_from_the_records_but_not_from_the_command(host, script):
    secret, token = "s3cr3t-value-123", host.endpoint["token"]
    command = f'echo {secret} > out.txt; echo "$MY_API_KEY" {token}; echo https://me:pw@example.com'
    script.on("go", Shell(command, ask=f"to use {secret}"))
    session = host.create(READ_ONLY, env=host.env | {"MY_API_KEY": secret})
    (prompt,) = host.ask(session, "go").waiting
    host.kill()  # the next host was never told the secret, and must hide it all the same
    host.start()

    host.client.respond(prompt, "accept")

    host.settle(session)
    assert (host.work / "out.txt").read_text() == f"{secret}\n"
    (call,), (approval,) = host.bodies(session, ToolCall), host.bodies(session, Approval)
    assert call.output.head == "[REDACTED] [REDACTED]\nhttps://me:[REDACTED]@example.com\n"
    assert "echo [REDACTED] > out.txt" in approval.detail
    host.client.close(session)
    until(lambda: not list(host.data.glob("run/*")))
    kept = host.cli("show", session, "--json").stdout + host.output
    assert (secret in kept, token in kept) == (False, False)
    assert secret.encode() not in (host.data / "log" / "data.mdb").read_bytes()
