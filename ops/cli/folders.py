"""Which sessions belong to the folder that a command is run in."""

from __future__ import annotations

import os
from collections.abc import Iterable

from moorage.events.model.session import Session


def of_this_folder(sessions: Iterable[Session]) -> list[Session]:
    """Those that work here, or in a worktree or clone that was made from here."""
    here = os.path.realpath(os.curdir)
    return [each for each in sessions if here in map(os.path.realpath, _folders_of(each))]


def _folders_of(session: Session) -> list[str]:
    found = [session.cwd, session.clone.url] if session.clone else [session.cwd]
    if tree := session.worktree:
        found.append((tree.source or tree.repository) + session.cwd.removeprefix(tree.path))
    return [each for each in found if os.path.isabs(each)]


def newest_here(sessions: Iterable[Session]) -> Session | None:
    """By when it was made, so that it stays the same while others work. No thread counts."""
    own = of_this_folder(each for each in sessions if each.source == "client")
    return max(own, key=lambda each: each.created_at, default=None)
