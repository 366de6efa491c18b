"""What a shell offers for a session, a request's id or an agent."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

import typer

from moorage.storage.folder import DataFolder

MAX_OFFERS = 200

Offers = Iterator[tuple[str, str]]


def _offering(
    find: Callable[[DataFolder], Offers],
) -> Callable[[typer.Context, str], list[tuple[str, str]]]:
    def offer(ctx: typer.Context, incomplete: str) -> list[tuple[str, str]]:
        from moorage.ops.endpoint import data_folder

        with suppress(Exception):  # a shell has no place for an error
            found = find(data_folder(ctx.params.get("data") or ctx.find_root().params.get("data")))
            # Some shells evaluate what they are offered, and an agent can write a title.
            return [
                (value, re.sub(r"[^\w.,]+", " ", about)[:60])
                for value, about in islice(found, MAX_OFFERS)
                if value.startswith(incomplete) and re.fullmatch(r"[\w-]+", value)
            ]
        return []

    return offer


@_offering
def sessions(folder: DataFolder) -> Offers:
    from moorage.events.text.wording import name_of, short_id
    from moorage.ops.cli.offline import Offline

    with Offline(folder) as store:
        found = store.sessions(limit=MAX_OFFERS) + store.sessions(archived=True, limit=MAX_OFFERS)
    return ((short_id(each.session_id), name_of(each)) for each in found)


@_offering
def prompts(folder: DataFolder) -> Offers:
    from moorage.events.text.wording import what_is_asked
    from moorage.ops.cli.offline import Offline

    with Offline(folder) as store:
        return ((each.id, what_is_asked(each.body)) for each in store.approvals())


@_offering
def agents(folder: DataFolder) -> Offers:
    from moorage.ops import config

    return ((name, "") for name in config.agents(config.load(folder.config)))
