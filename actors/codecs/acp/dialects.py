"""Where the agents that Moorage is tested on differ, by the name that each gives itself."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Dialect:
    asking_modes: tuple[str, ...] = ()  # the one to set, then any that allow less
    command_marks: tuple[str, ...] = ("/",)  # what a prompt must not start with
    # Its readings of the context are the sizes of its model requests, and so stand in for a count.
    reads_each_request: bool = False


UNKNOWN = Dialect()
OPENCODE = Dialect()  # it is made to ask as it is launched
GEMINI = Dialect(("default", "plan"), command_marks=("/", "$"), reads_each_request=True)
QWEN = Dialect(("default", "plan"))
CLAUDE = Dialect(("default", "plan"), reads_each_request=True)
CODEX = Dialect(("workspace-write", "read-only"), reads_each_request=True)

BY_NAME = {
    "OpenCode": OPENCODE,
    "gemini-cli": GEMINI,
    "qwen-code": QWEN,
    "@agentclientprotocol/claude-agent-acp": CLAUDE,
    "@agentclientprotocol/codex-acp": CODEX,
}
