"""What a stream still owes the outside world.

An effect's id is the same for as long as it is owed, and never comes back once it is not.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from moorage.events.model.agent_commands import PickedCommand
from moorage.events.model.base import Value
from moorage.events.model.conversation import Branch, ForkPoint, ProviderHandle
from moorage.events.model.identity import Identity
from moorage.events.model.items import Block
from moorage.events.model.operation import Once
from moorage.events.model.refusals import Refusal
from moorage.events.model.reviews import Held
from moorage.events.model.settings import Sandbox
from moorage.events.model.stream import ALARMS, Row


class Effect(msgspec.Struct, frozen=True):
    id: str


class Open(Effect, frozen=True):
    """Resume `handle`, or start a conversation. On a link that has one, the new one replaces it.

    `recall` asks for the conversation's earlier items. With `may_start_over` it holds no answer
    or is about to be cleared, so it is no loss if it cannot be resumed.

    The provider fills in `required_tools`, `bridge`, `hidden` and the host's command environment.
    `copied_from` is where a fork came from, while it has had no turn of its own.
    """

    identity: Identity
    handle: ProviderHandle | None
    mark: str | None = None
    recall: bool = False
    may_start_over: bool = False
    branch: Branch | None = None
    required_tools: tuple[str, ...] = ()
    bridge: tuple[str, ...] = ()
    copied_from: ForkPoint | None = None
    asking_mode: str | None = None  # of an ACP agent, if config.toml names one
    hidden: tuple[str, ...] = ()  # paths that its sandbox must hide, beside the data folder
    fixed: tuple[str, ...] = ()  # paths that it must keep from being written


class Rebind(Effect, frozen=True):
    """One step of bringing a loaded conversation in line with `opening`."""

    step: Literal["inspect", "detach", "resume", "acknowledge"]
    opening: Open


class Reply(Effect, frozen=True):
    request: str
    text: str
    failed: bool


class Stop(Effect, frozen=True):
    pass


class Deliver(Effect, frozen=True):
    """Start a turn with this input, or add it to the turn `steer_turn_id`.

    With `held`, the last block shows that action redacted, and the provider puts the whole for it.
    """

    message_id: str
    blocks: tuple[Block, ...]
    steer_turn_id: str | None
    launch_context: str | None
    model: str | None
    effort: str | None
    held: Held | None = None
    code_review: bool = False
    review_since: str | None = None  # a commit; with none, a review is of what is uncommitted
    tool: str | None = None  # with which another agent sent it
    command: PickedCommand | None = None  # to run in place of the words in `blocks`


class LookUp(Effect, frozen=True):
    """`blocks` holds what was sent under each id."""

    message_ids: tuple[str, ...]
    blocks: tuple[tuple[Block, ...], ...]


class Answer(Effect, frozen=True):
    """`option_id` is None for a question that nobody is there to answer."""

    request: str
    option_id: str | None
    reason: str | None = None


class Interrupt(Effect, frozen=True):
    turn_id: str


class StopSubagents(Effect, frozen=True):
    pass


class ReadStatus(Effect, frozen=True):
    """`about` names the turn that an idle answer may end, so that a late answer ends no other."""

    about: str | None


class Compact(Effect, frozen=True):
    model: str | None = None


TimerKind = Literal[
    "launch",
    "request",
    "cancel",
    "compact",
    "retry",
    "unload",
    "review",
    "millisecond",
    "overload",
    "recovery",
]


class Timer(Effect, frozen=True):
    """Fires after `factor` times the configured delay for its kind.

    With `since_ms` the time before a restart counts. Deadlines on the agent have none.
    """

    kind: TimerKind
    factor: int = 1
    since_ms: int | None = None


class TimerFired(Value, frozen=True, tag="timer_fired"):
    timer_id: str


class Alarm(Effect, frozen=True):
    """Fires once the wall clock has reached `at_ms`, whether or not its stream is loaded."""

    at_ms: int

    @property
    def row(self) -> Row:
        return Row(ALARMS, f"{self.at_ms:020} {self.id}")


class Result(Value, frozen=True):
    """What came of an effect. It goes to the slice that owes that."""

    effect_id: str


class Tell(Effect, frozen=True):
    """Sends a command to another stream, until the sender has committed its `Replied`."""

    address: str
    command: Once


class Replied(Result, frozen=True, tag="replied"):
    """`value` is the result of the command's operation, as JSON."""

    refusal: Refusal | None = None
    value: Any = None


class Run(Effect, frozen=True):
    """Runs a shell command once, under a keeper, with the machine, directory and environment of
    `identity`, and the variables in `env`.

    With no `timeout_s` or no `sandbox`, it has that of a goal's check. A `sandbox` of full access
    stands for the usual one with the network, or for none on a machine where none can start.
    With `caches` it can also write its project's package cache. With `streams`, its output comes
    as `Printed` while it runs.
    """

    identity: Identity
    command: str
    began_at: int
    timeout_s: float | None = None
    sandbox: Sandbox | None = None
    env: Mapping[str, str] = {}
    caches: bool = False
    streams: bool = False


class Printed(Result, frozen=True, tag="printed"):
    """Redacted output, from the character `start` on. A new host begins again at 0."""

    start: int
    text: str


class Ran(Result, frozen=True, tag="ran"):
    """The end of its output, redacted. `exit_code` is None if it did not run to its end."""

    exit_code: int | None
    output: str


# In the order in which an agent is given those that become owed together.
AgentEffect = (
    StopSubagents
    | Deliver
    | LookUp
    | Answer
    | Reply
    | ReadStatus
    | Interrupt
    | Compact
    | Open
    | Rebind
)
ProviderEffect = AgentEffect | Stop
