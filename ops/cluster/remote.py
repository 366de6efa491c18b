"""A node as a `Machine`, and a run on it."""

from __future__ import annotations

import functools
import pickle
import socket
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, Concatenate, Protocol

from moorage.actors.machine.runs import Greeting
from moorage.actors.machine.site import P, Site, T


class Carrier(Protocol):
    def carry(self, verb: str, node: str, call: bytes) -> tuple[socket.socket, Any]:
        """Raises HeldUpError if there is no reply."""


class RemoteMachine:
    def __init__(self, carrier: Carrier, name: str) -> None:
        self._carrier = carrier
        self.name = name

    @functools.cached_property
    def private_folder(self) -> Path:
        return self.do(_private_folder)

    def do(self, work: Callable[Concatenate[Site, P], T], /, *args: P.args, **more: P.kwargs) -> T:
        connection, result = self.open("do", (work, args, more))
        connection.close()
        return result  # type: ignore[no-any-return]

    def open(self, verb: str, call: object) -> tuple[socket.socket, Any]:
        connection, (result, error) = self._carrier.carry(verb, self.name, pickle.dumps(call))
        if error:
            connection.close()
            raise error
        return connection, result

    def run(self, name: str) -> RemoteRun:
        return RemoteRun(self, name)


class RemoteRun:
    def __init__(self, machine: RemoteMachine, name: str) -> None:
        self._machine = machine
        self._name = name

    def _call(self, method: str, *arguments: object) -> Any:
        return self._machine.do(_of_run, self._name, method, *arguments)

    @functools.cached_property
    def bridge(self) -> tuple[str, ...]:
        return self._machine.do(_bridge, self._name)

    def was_started(self) -> bool:
        return bool(self._call("was_started"))

    def is_kept(self) -> bool:
        return bool(self._call("is_kept"))

    def attach(self, offset: int) -> tuple[socket.socket, Greeting, bytes]:
        call = (_of_run, (self._name, "attach", offset), dict[str, object]())
        connection, (greeting, rest) = self._machine.open("open", call)
        return connection, greeting, rest

    def identify(self, pid: int) -> tuple[int, float] | None:
        found: tuple[int, float] | None = self._call("identify", pid)
        return found

    def read_left_behind(self, offset: int) -> bytes:
        return bytes(self._call("read_left_behind", offset))

    def end(self, agent: tuple[int, float] | None) -> str | None:
        doubt: str | None = self._call("end", agent)
        return doubt

    def remove(self) -> None:
        """The next sweep of its node does that, so that no session waits for a node."""


def _private_folder(site: Site) -> Path:
    return site.private_folder


def _of_run(site: Site, name: str, method: str, *arguments: object) -> Any:
    return getattr(site.run(name), method)(*arguments)


def _bridge(site: Site, name: str) -> tuple[str, ...]:
    return site.run(name).bridge


def runs(site: Site) -> set[str]:
    return {folder.name for folder in site.runs.glob("*")}


def discard(site: Site, names: Collection[str]) -> set[str]:
    """Returns those of which something may still be running."""
    return {name for name in names if not site.discard(name)}


def last_good_config(runs: Path) -> Path:
    return runs.with_suffix(".last-good")


def tidy(site: Site) -> None:
    last_good_config(site.runs).unlink(missing_ok=True)
    with suppress(OSError):
        site.runs.rmdir()
