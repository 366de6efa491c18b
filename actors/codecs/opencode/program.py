"""Starting `opencode`, which left to itself has no password and runs commands unasked."""

from __future__ import annotations

import json
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress

from moorage.actors.codecs import attachments, programs, proposals
from moorage.actors.codecs.codec import Finding, Launch
from moorage.actors.codecs.opencode import relay, reviewer
from moorage.actors.codecs.wire import MALFORMED, Json
from moorage.events.model.conversation import conversation_id
from moorage.events.model.effects import Open
from moorage.events.task_tools.tools import NAMESPACE
from moorage.events.text.cutting import one_line

TESTED = (1, 19, 5)
RULES_VARIABLE = "OPENCODE_PERMISSION"
# The names of our rules end in a wildcard, so that they are added after the user's own of that
# name and do not replace them. A sub-agent, which gets no session's rules, obeys them too.
OURS = "*"
ASKED_FOR = ("bash", "edit", "webfetch")
_SECRET_FILES = ("token", "endpoint.json")


def locate(env: Mapping[str, str]) -> str:
    return programs.locate("opencode", env, [".opencode/bin"])


def required_patterns(required_tools: tuple[str, ...]) -> list[str]:
    return [
        proposals.plain_name(f"{server}_{tool}") if tool else f"{proposals.plain_name(server)}_*"
        for server, tool in proposals.servers_and_tools(required_tools)
    ]


def guarded(
    env: Mapping[str, str], opening: Open, private_folder: str, denied: tuple[str, ...] = ()
) -> dict[str, str]:
    rules: Json = {}
    with suppress(*MALFORMED):
        given = json.loads(env[RULES_VARIABLE]).items()
        rules = {name: rule for name, rule in given if name == OURS or not name.endswith(OURS)}
    if opening.identity.settings.approval_policy != "never":
        rules |= {f"{tool}{OURS}": "ask" for tool in ASKED_FOR}
    rules[f"{NAMESPACE}_{OURS}"] = "allow"
    rules |= {f"{each}{OURS}": "ask" for each in required_patterns(opening.required_tools)}
    rules |= {f"{tool}{OURS}": "deny" for tool in denied}
    rules[f"external_directory{OURS}"] = {f"{private_folder}/*": "deny"}
    # For a data folder inside the project, where files go by their path from its root.
    inside = {f"*{private_folder.rpartition('/')[2]}/{name}": "deny" for name in _SECRET_FILES}
    rules[f"read{OURS}"] = inside
    revision = attachments.revision_of(opening.identity.settings.instructions)
    return with_password(env) | revision | {RULES_VARIABLE: json.dumps(rules)}


def with_password(env: Mapping[str, str]) -> dict[str, str]:
    return {**env, relay.PASSWORD_VARIABLE: secrets.token_urlsafe(24)}


def launch(bare: Launch, opening: Open, private_folder: str) -> Launch:
    if opening.handle:
        programs.refuse_if_open(conversation_id(opening.handle), ("--session", "-s"))
    if opening.identity.is_reviewer:
        bare = reviewer.isolated(bare, opening.identity, private_folder)
    env = guarded(bare.env, opening, private_folder)
    return Launch((sys.executable, "-I", "-S", relay.__file__, *bare.command), env, cwd=bare.cwd)


def examine(name: str, bare: Launch) -> Iterator[Finding]:
    yield programs.version_finding(name, bare.command, bare.env, TESTED)
    listed = programs.ask([*bare.command, "models"], bare.env)
    if models := len(listed.stdout.split()) * (listed.returncode == 0):
        yield Finding(f"{name} login", True, f"{models} models are on offer")
    else:
        said = one_line(listed.stderr.decode(errors="replace"))[-300:]
        advice = f"Run: {bare.command[0]} auth login"
        yield Finding(f"{name} login", False, said or "no model is on offer", advice)
