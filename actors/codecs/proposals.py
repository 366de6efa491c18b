"""The action behind an open approval, whole and unredacted, for rules and the Guardian.

It stays in the link, which is never logged or exported, and goes when the request is settled.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from moorage.actors.codecs.wire import LinkState, digest
from moorage.events.model.items import Status
from moorage.events.model.observations import Noted
from moorage.events.model.reviews import MAX_ACTION_BYTES, Action, Held, Terms
from moorage.events.model.rules import Wanted
from moorage.events.text.redaction import Redactor

# How a reviewer's requests tell the model's server what they are.
KIND, KIND_HEADER = "guardian", "x-openai-subagent"


class Proposal(LinkState):
    """`whole` is None for one that is too large to review. `shown` is there if it differs."""

    key: str
    whole: Action | None = None
    shown: Action | None = None
    wanted: Wanted | None = None

    def terms(self, *, required: bool = False, takes_reason: bool = False) -> Terms:
        return Terms(self.key, self.whole is None, required, takes_reason)


class _Request(msgspec.Struct):
    proposal: Proposal | None = None


class _Link(msgspec.Struct):
    """What every codec's link has in common."""

    requests: dict[str, _Request] = {}


def fits(value: object) -> bool:
    return len(msgspec.json.encode(value)) <= MAX_ACTION_BYTES


def propose(redactor: Redactor, action: Action) -> Proposal:
    key = digest(replace(action, justification=None))[:32]
    if not fits(action):
        return Proposal(key)
    shown = msgspec.convert(
        redactor.value(msgspec.json.decode(msgspec.json.encode(action))), Action
    )
    return Proposal(key, action, None if shown == action else shown)


def unknown(name: str) -> Proposal:
    """For an action of which only a part is at hand."""
    return Proposal(digest(name)[:32])


def find(link: bytes, held: Held) -> Proposal | None:
    decoded = msgspec.json.decode(link, type=_Link | None)
    request = decoded.requests.get(held.request) if decoded else None
    proposal = request.proposal if request else None
    return proposal if proposal and proposal.key == held.key else None


def servers_and_tools(required: Iterable[str]) -> list[tuple[str, str | None]]:
    """From `server/tool`, or `server` for all of its tools."""
    parts = (name.partition("/") for name in required)
    return [(server, tool or None) for server, _, tool in parts]


def misspelt(required: Iterable[str], servers: Collection[str]) -> Iterator[Noted]:
    """A server that an agent lacks is no fault, but one that it nearly has is."""
    for name in {server for server, _ in servers_and_tools(required)}.difference(servers):
        for meant in difflib.get_close_matches(name.lower(), servers, n=1, cutoff=0.75):
            text = f"required_tools names {name!r}, but the server is {meant!r}. It is not guarded."
            yield Noted(f"host:misspelt-{name}", None, Status(text, "guardian-warning", "warning"))


def plain_name(name: str) -> str:
    """As Claude Code and OpenCode spell a server's or a tool's name for the model."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def cache_key(parent_session_id: str | None) -> str:
    return f"{KIND}:{parent_session_id}"
