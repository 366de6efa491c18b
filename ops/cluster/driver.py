"""The host's child process that speaks to Ray.

Ray ends a driver whose cluster is gone, so the host must not be one. This also keeps Ray's threads
and its cost per call out of the host. Its standard input is the socket on which calls arrive.
"""

from __future__ import annotations

import asyncio
import logging
import os
import pickle
import socket
import sys
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError

from moorage.events.model.places import ANY_NODE, LOCAL
from moorage.ops.cluster.messages import LENGTH, Introduction, Member, Survey, Want, framed
from moorage.ops.cluster.node_watch import NodeWatch
from moorage.ops.cluster.relay import CHUNK_BYTES
from moorage.ops.cluster.reservations import Reservations

POLL_S = 0.02
_RANKS = {"up": 0, "starting": 1, "unusable": 2, "lost": 3}


def member_of(node: Mapping[str, Any]) -> Member:
    """Ray's default name for a node is its address, which may change."""
    address, resources = node["NodeManagerAddress"], node["Resources"]
    name = node["NodeManagerHostname"] if node["NodeName"] == address else node["NodeName"]
    return Member(
        node["NodeID"],
        f"{name}-node" if name in (LOCAL, ANY_NODE) else name,
        address,
        {label: value for label, value in node["Labels"].items() if label != "ray.io/node-id"},
        resources.get("CPU", 0),
        int(resources.get("memory", 0) / 2**20),
    )


class Driver:
    def __init__(self, host: Introduction) -> None:
        self._host = host
        self._reservations = Reservations(host.host_id)
        self._watches: dict[str, NodeWatch] = {}  # by id
        self._chosen: dict[str, NodeWatch] = {}  # by name
        self._tasks: set[asyncio.Task[None]] = set()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def serve(self, calls: socket.socket) -> None:
        await self._look_around()
        has_ended = asyncio.Event()

        def accept() -> None:
            mark, descriptors, _, _ = socket.recv_fds(calls, 1, 1)
            for descriptor in descriptors:
                self._spawn(self._answer(socket.socket(fileno=descriptor)))
            if not mark:
                has_ended.set()

        asyncio.get_running_loop().add_reader(calls, accept)
        await has_ended.wait()
        os._exit(0)

    async def _look_around(self) -> None:
        alive = {
            n["NodeID"]: member_of(n) for n in await asyncio.to_thread(ray.nodes) if n["Alive"]
        }
        for gone in self._watches.keys() - alive.keys():
            self._spawn(self._watches.pop(gone).close())
        for new in alive.keys() - self._watches.keys():
            self._watches[new] = NodeWatch(alive[new], self._host)
        self._choose()

    def _choose(self) -> None:
        """Ray lists a node twice for a while after it has been started again there."""
        kept, self._chosen = self._chosen.values(), {}
        for watch in sorted(
            self._watches.values(),
            key=lambda each: (not each.member.cpus, _RANKS[each.member.state], each not in kept),
        ):
            self._chosen.setdefault(watch.member.name, watch)

    async def _watch_of(self, node: str) -> NodeWatch:
        """Once it is known whether a relay answers there."""
        while node in self._chosen and self._chosen[node].member.state != "up":
            self._choose()
            if node in self._chosen and self._chosen[node].member.state != "starting":
                break
            await asyncio.sleep(POLL_S)
        if node not in self._chosen:
            raise ConnectionError(f"there is no node {node}")
        return self._chosen[node]

    async def _answer(self, connection: socket.socket) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=connection)
        try:
            (size,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
            match pickle.loads(await reader.readexactly(size)):
                case "survey", wants:
                    writer.write(framed(pickle.dumps(await self._survey(wants))))
                case ("leave",):
                    await asyncio.to_thread(self._reservations.keep, {}, {})
                    await asyncio.gather(*(watch.close() for watch in self._watches.values()))
                    writer.write(framed(pickle.dumps(None)))
                case "do", node, call:
                    with (await self._watch_of(node)).relay() as relay:
                        writer.write(framed(await relay.do.remote(call)))
                case "open", node, call:
                    with (await self._watch_of(node)).relay() as relay:
                        number, reply = await relay.open.remote(call)
                        writer.write(framed(reply))
                        if number is not None:
                            await self._carry(relay, number, reader, writer)
        except (OSError, EOFError, RayError) as error:
            logging.info("A call has failed: %r", error)
        finally:
            writer.close()

    async def _survey(self, wants: Mapping[str, Want]) -> Survey:
        await self._look_around()
        members = {name: watch.member for name, watch in self._chosen.items()}
        for watch in self._watches.values():
            own, first = watch.member, members[watch.member.name]
            if own.id != first.id and own.cpus and own.state == "up":
                trouble = f"{own.address} has the same name, and is not used. See --node-name."
                members[own.name] = first._replace(trouble=trouble)
        ids = {name: member.id for name, member in members.items()}
        return Survey(members, await asyncio.to_thread(self._reservations.keep, wants, ids))

    async def _carry(
        self, relay: Any, number: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """One call at a time each way, which keeps the order and passes back-pressure on."""

        async def to_host() -> None:
            with suppress(OSError, RayError):
                while data := await relay.read.remote(number):
                    writer.write(data)
                    await writer.drain()

        async def to_keeper() -> None:
            with suppress(OSError, RayError):
                while data := await reader.read(CHUNK_BYTES):
                    await relay.write.remote(number, data)

        ways = [self._spawn(to_host()), self._spawn(to_keeper())]
        try:
            await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for way in ways:
                way.cancel()
            relay.close.remote(number)


def main() -> None:
    address, *introduction = sys.argv[1:]
    host = Introduction(*introduction)
    try:
        namespace = f"moorage-{host.host_id}"
        ray.init(address, namespace=namespace, log_to_driver=False, logging_level=logging.WARNING)
    except Exception as error:
        sys.exit(" ".join(str(error).split()) or repr(error))
    asyncio.run(Driver(host).serve(socket.socket(fileno=0)))
