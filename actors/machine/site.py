"""Where an agent runs: on the host's own machine, or on a node of a cluster.

Whatever touches an agent's files, programs or environment is a function that takes a `Site`. A
`Machine` runs such a function where they are.
"""

from __future__ import annotations

import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from moorage.actors.machine import ports, projects
from moorage.actors.machine.launcher import Launcher
from moorage.actors.machine.runs import Run, RunHandle
from moorage.events.model import refusals
from moorage.events.model.identity import Identity
from moorage.events.model.places import LOCAL, Delay

P = ParamSpec("P")
T = TypeVar("T")


class HeldUpError(Exception):
    """It may work later. An agent that is out of reach for `patience_s` is given up."""

    def __init__(self, delay: Delay, patience_s: float = math.inf) -> None:
        super().__init__(delay, patience_s)
        self.delay = delay
        self.patience_s = patience_s
        self.refusal = refusals.delayed(delay)

    def __str__(self) -> str:
        return self.refusal.message


class Machine(Protocol):
    """On a node, each call blocks and may raise HeldUpError, whether or not it was done."""

    @property
    def name(self) -> str: ...

    @property
    def private_folder(self) -> Path: ...

    def do(self, work: Callable[Concatenate[Site, P], T], /, *args: P.args, **more: P.kwargs) -> T:
        """`work` is a module's own function. It, its arguments and its result may be pickled."""

    def run(self, name: str) -> RunHandle: ...


class Placer(Protocol):
    def machine(self, node: str) -> Machine: ...

    def admit(self, identity: Identity) -> Machine:
        """The node that has room for its agent. Raises HeldUpError, or LaunchError if none will."""


@dataclass(frozen=True)
class Site:
    """This process's machine. Agents are denied `private_folder`, so worktrees are not in it."""

    launcher: Launcher
    private_folder: Path
    runs: Path
    worktree_root: Path
    name: str = LOCAL

    def do(self, work: Callable[Concatenate[Site, P], T], /, *args: P.args, **more: P.kwargs) -> T:
        return work(self, *args, **more)

    def run(self, name: str) -> Run:
        return Run(self.runs / name)

    def variables(self, identity: Identity) -> dict[str, str]:
        """What a session's agent and commands are told of their workspace."""
        port = ports.claim(self.private_folder / "ports", identity.epoch, self._has_runs)
        told = {"MOORAGE_SOURCE": projects.source_of(identity)}
        return told | ({"MOORAGE_PORT": str(port)} if port else {})

    def _has_runs(self, epoch: str) -> bool:
        return any(self.runs.glob(run_name(epoch, "*")))

    def scratch(self, name: str) -> Path:
        """For what a run makes and then moves among the worktrees."""
        return self.worktree_root / f".part-{name}"

    def discard(self, name: str) -> bool:
        """Ends a run and removes its files. False if something of it may still be running."""
        if self.run(name).end(None):
            return False
        shutil.rmtree(self.scratch(name), ignore_errors=True)
        self.run(name).remove()
        return True


def run_name(epoch: str, part: int | str) -> str:
    """`part` is an agent's fence, or names a command."""
    return f"{epoch}-{part}"
