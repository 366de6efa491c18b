"""The driver's watch on one node: it keeps a relay there, and knows whether that answers."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import ray
from ray.exceptions import ActorDiedError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from moorage.events.text.cutting import clip
from moorage.ops.cluster.messages import Introduction, Member, NodeState, release
from moorage.ops.cluster.relay import Relay

HELLO_EVERY_S = 1
HELLO_TIMEOUT_S = 10
FIRST_HELLO_TIMEOUT_S = 30
UNUSABLE_RETRY_S = 15
MAX_CALLS_AT_ONCE = 10_000  # each attached agent keeps one open

RELEASE = release()
_DRIVER = secrets.token_hex(8)
_RELAY: Any = ray.remote(Relay)


class NodeWatch:
    def __init__(self, member: Member, host: Introduction) -> None:
        self.member = member
        self._host = host
        self._relay: Any = None
        self._users: set[asyncio.Task[Any]] = set()
        self._watching = asyncio.create_task(self._watch()) if member.cpus else None
        if self._watching is None:  # it takes no agents, like a head should
            self._become("up")

    def _become(self, state: NodeState, trouble: str | None = None) -> None:
        self.member = self.member._replace(state=state, trouble=trouble)
        for task in self._users if state != "up" else ():
            task.cancel()

    @contextmanager
    def relay(self) -> Iterator[Any]:
        """The task that holds it is cancelled when it stops answering."""
        task = asyncio.current_task()
        assert task is not None
        if self.member.state != "up" or self._relay is None:
            raise ConnectionError(self.member.state)
        self._users.add(task)
        try:
            yield self._relay
        finally:
            self._users.discard(task)

    def _find_or_start(self) -> Any:
        return _RELAY.options(
            name=f"relay-{self.member.id}",
            lifetime="detached",
            get_if_exists=True,
            num_cpus=0,
            max_concurrency=MAX_CALLS_AT_ONCE,
            scheduling_strategy=NodeAffinitySchedulingStrategy(self.member.id, soft=False),
        ).remote(self._host)

    async def _watch(self) -> None:
        was_refused = False
        while True:
            refusal = await self._stay_in_touch()
            # The first may be a relay from before an upgrade, or one that was just dying.
            if refusal and was_refused:
                self._become("unusable", clip(refusal, 300))
                await asyncio.sleep(UNUSABLE_RETRY_S)
            elif not refusal:
                self._become("lost", "Its relay does not answer.")
                await asyncio.sleep(HELLO_EVERY_S / 4)
            was_refused = refusal is not None

    async def _stay_in_touch(self) -> str | None:
        """Until the relay stops answering. Returns why, if it could not be used at all."""
        timeout_s = FIRST_HELLO_TIMEOUT_S
        try:
            self._relay = await asyncio.to_thread(self._find_or_start)
            while True:
                async with asyncio.timeout(timeout_s):
                    theirs = await self._relay.hello.remote(_DRIVER)
                if theirs != RELEASE:
                    await asyncio.to_thread(ray.kill, self._relay)
                    return "It has another release of Moorage than the host. Install the same."
                timeout_s = HELLO_TIMEOUT_S
                async with asyncio.timeout(timeout_s):
                    self._become("up", await self._relay.trouble.remote())
                await asyncio.sleep(HELLO_EVERY_S)
        except ActorDiedError as error:
            cause = str(error).strip().rpartition("\n")[2]
            return f"Its relay did not start: {cause}" if error.actor_init_failed else None
        except (RayError, TimeoutError, ValueError):
            return None

    async def close(self) -> None:
        """Returns once the relay is dead, or does not answer."""
        if self._watching:
            self._watching.cancel()
        was_up = self.member.state == "up"
        self._become("lost", "Ray has lost it.")
        with suppress(RayError, TimeoutError, ValueError):
            relay = self._relay or await asyncio.to_thread(ray.get_actor, f"relay-{self.member.id}")
            await asyncio.to_thread(ray.kill, relay)
            async with asyncio.timeout(HELLO_TIMEOUT_S):
                while was_up:
                    await relay.hello.remote(_DRIVER)
