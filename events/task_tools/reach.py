"""Which threads an agent's tools can read and change, under `thread_reach = "project"`."""

from __future__ import annotations

from typing import NamedTuple

from moorage.events.model.identity import OUTSIDE
from moorage.events.model.places import Clone


class Project(NamedTuple):
    """A repository, or a folder that is in none. Clones of one URL are one, on any machine."""

    machine: str | None
    name: str


class Standing(NamedTuple):
    """`top` is the session at the top of its tree, or OUTSIDE for a program that is none."""

    project: Project
    top: str
    is_from_outside: bool = False


def project(machine: str, repository: str, clone: Clone | None) -> Project:
    return Project(None, clone.url) if clone else Project(machine, repository)


def top(session_id: str, lineage: tuple[str, ...]) -> str:
    return (*lineage, session_id)[0].lower()


def may_change(caller: Standing, target: Standing) -> bool:
    """A program outside has no tree, so it gets all that such programs began in its project."""
    if caller.top == OUTSIDE:
        return target.is_from_outside and target.project == caller.project
    return target.top == caller.top


def may_read(caller: Standing, target: Standing) -> bool:
    return target.project == caller.project or may_change(caller, target)
