"""Which folders a sandbox opens and which it hides, on this machine. Every sandbox goes by this."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from moorage.actors.codecs import needs
from moorage.events.model.settings import Sandbox

# The usual homes of keys. The agents' own homes come on top.
KEYS = (
    *("~/.ssh", "~/.gnupg", "~/.password-store", "~/.local/share/keyrings"),
    *("~/.aws", "~/.azure", "~/.config/gcloud", "~/.kube", "~/.docker", "~/.vault-token"),
    *("~/.config/gh", "~/.config/glab-cli", "~/.git-credentials", "~/.config/git/credentials"),
    *("~/.netrc", "~/.npmrc", "~/.pypirc", "~/.cargo/credentials.toml", "~/.pgpass"),
    *("~/.terraform.d/credentials.tfrc.json", "~/.cache/huggingface/token", "~/.claude.json"),
)


def real(path: str | Path, env: Mapping[str, str]) -> Path:
    """`~` is the session's home."""
    text = str(path)
    if text == "~" or text.startswith("~/"):
        text = f"{env.get('HOME') or Path.home()}{text[1:]}"
    return Path(os.path.realpath(text))


def usual_keys(env: Mapping[str, str], own_home: str | None) -> list[str]:
    """An agent's commands need parts of its own home, so of that only the login is hidden."""
    own = own_home and real(own_home, env)
    homes = ((real(home, env), login) for home, login in needs.homes(env))
    return [*KEYS, *(str(home / login if home == own else home) for home, login in homes)]


def existing(named: Iterable[str], env: Mapping[str, str]) -> list[Path]:
    return outermost(filter(os.path.exists, sorted({real(each, env) for each in named})))


def outermost(paths: Iterable[Path]) -> list[Path]:
    given = dict.fromkeys(paths)
    return [path for path in given if given.keys().isdisjoint(path.parents)]


def writable(sandbox: Sandbox, cwd: str, private_folder: Path, hide: Sequence[Path]) -> list[Path]:
    """The named folders that may be opened, beside the workspace."""
    named = [Path(os.path.normpath(each)) for each in sandbox.writable_roots]
    opened = {Path(cwd), *named}
    # In the place of one that is inside another, the agent could have put a link.
    sound = (each for each in named if opened.isdisjoint(each.parents) or each == real(each, {}))
    roots = dict.fromkeys(real(each, {}) for each in sound if sandbox.mode == "workspace-write")
    return [each for each in roots if not (each.is_relative_to(private_folder) or each in hide)]


def holders(opened: Sequence[Path], kept: Iterable[Path]) -> Iterator[Path]:
    """The folders between a writable one and a path that is kept from the agent.

    Each must be a mount, which cannot be renamed. Otherwise the agent could move the data folder
    aside, and put one of its own in that place.
    """
    for path in kept:
        yield from (each for each in path.parents if not set(each.parents).isdisjoint(opened))


def listening_sockets() -> set[Path]:
    """A read-only mount does not keep a command from connecting to one, as to Docker's."""
    with open("/proc/net/unix", errors="surrogateescape") as table:
        names = {line.rstrip("\n").split(maxsplit=7)[-1] for line in table}
    found = {os.path.realpath(name) for name in names if name.startswith("/")}
    return {Path(name) for name in found if os.path.exists(name) and Path(name).is_socket()}
