"""What a script can have the model do. Each API spells a step in its own agent's tools."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

# Defaults, so that tests can state the sums. Input includes cached; output, reasoning.
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS, REASONING_TOKENS = 1000, 200, 50, 10


@dataclass(frozen=True)
class Say:
    """An assistant message. An iterable is streamed piece by piece, as it yields."""

    text: str | Iterable[str]
    phase: str | None = None

    def pieces(self) -> Iterable[str]:
        return [self.text] if isinstance(self.text, str) else self.text


@dataclass(frozen=True)
class Think:
    summary: str


@dataclass(frozen=True)
class Summary:
    """What a `Say` becomes where Codex has asked OpenAI's server to compact the conversation."""


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Mapping[str, object]
    namespace: str | None = None


@dataclass(frozen=True)
class HostTool:
    """A call of one of Moorage's own tools."""

    name: str
    arguments: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Shell:
    """With `ask` it requests to leave the sandbox, which needs an approval."""

    command: str
    ask: str | None = None
    wait_ms: int = 10_000


@dataclass(frozen=True)
class Write:
    """Creates a file."""

    path: str
    text: str


@dataclass(frozen=True)
class Patch:
    """In the format of Codex, which alone has this tool."""

    text: str


@dataclass(frozen=True)
class Code:
    """JavaScript that calls tools, which is how Codex's newer models call most of them."""

    text: str


@dataclass(frozen=True)
class Ask:
    questions: tuple[tuple[str, list[str]], ...]

    def listed(self) -> list[Json]:
        return [
            {
                "header": "Question",
                "question": text,
                "options": [{"label": label, "description": label} for label in labels],
            }
            for text, labels in self.questions
        ]


@dataclass(frozen=True)
class Fail:
    """Ends the response with an API error."""

    message: str
    code: str = "invalid_prompt"


@dataclass(frozen=True)
class Cut:
    """Drops the connection in the middle of the response."""


@dataclass(frozen=True)
class Refuse:
    """As a response's first step: an HTTP error in its place."""

    status: int
    message: str
    kind: str = "api_error"
    headers: Mapping[str, str] = field(default_factory=dict)
    details: Mapping[str, object] = field(default_factory=dict)  # more fields of the error


@dataclass(frozen=True)
class Used:
    """Before a response's other steps: what it is to cost, as in `[Used(output=900), Say("Hi")]`.

    The first four do not overlap. `reasoning` is a part of `output`, and `hour_cache_write` of
    `cache_write`. Only the APIs of Codex and Claude Code tell cache writes from other input.
    """

    input: int = INPUT_TOKENS - CACHED_TOKENS
    cached_input: int = CACHED_TOKENS
    cache_write: int = 0
    output: int = OUTPUT_TOKENS
    reasoning: int = REASONING_TOKENS
    hour_cache_write: int = 0

    @property
    def all_input(self) -> int:
        return self.input + self.cached_input + self.cache_write


@dataclass(frozen=True)
class Quota:
    """Before a response's other steps: how full the account's five-hour window is.

    At 100 percent the request is refused, as a plan at its limit does. `resets_at` is in seconds
    since 1970. Claude Code heeds this only on a plan's login: see `on_a_plan` in the tests.
    """

    used_percent: float
    resets_at: int

    @property
    def is_spent(self) -> bool:
        return self.used_percent >= 100


Tool = Call | HostTool | Shell | Write | Patch | Code | Ask
Step = Say | Think | Summary | Tool | Fail | Refuse | Cut | Used | Quota


def question(*asked: tuple[str, list[str]]) -> Ask:
    return Ask(asked)


@dataclass(frozen=True)
class Request:
    """One model request. It holds the whole conversation so far."""

    body: Json
    user_texts: list[str]  # what people wrote, without what the agent adds in their role
    tool_outputs: list[str]  # of the calls made since the last of those
    headers: Mapping[str, str] = field(default_factory=dict)  # by names in lower case

    @property
    def model(self) -> str:
        in_path = self.headers.get(":path", "").rpartition("/")[2].partition(":")[0]
        return str(self.body.get("model") or in_path)


@dataclass(frozen=True)
class Served:
    """The model that a request named, and what its response costs."""

    model: str
    used: Used


Script = Callable[[Request], Iterable[Step]]


def _retry_later(quota: Quota) -> Refuse:
    wait = {"Retry-After": str(max(0, round(quota.resets_at - time.time())))}
    return Refuse(429, "Rate limit reached.", "rate_limit_error", wait if quota.is_spent else {})


@dataclass(frozen=True)
class Api:
    """`spell` is for an agent whose tools differ from one model to another.

    `quota` gives the headers that tell of one, and the refusal for when it is spent.
    """

    read: Callable[[Json], Request]
    events: Callable[[Iterable[Step], Served], Iterator[Json]]
    spell: Callable[[Step, Request], Step] = lambda step, request: step
    quota: Callable[[Quota], Refuse] = _retry_later


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"
