"""Who a secret belongs to: the host itself, a named key, or a browser."""

from __future__ import annotations

import asyncio
import hmac
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from starlette.requests import HTTPConnection

from moorage.events.keys.levels import HOSTS_TOKEN, Holder
from moorage.ops.gateway.offloading import in_thread
from moorage.ops.gateway.services import Services


class SignedIn(NamedTuple):
    holder: Holder
    is_revoked: Callable[[], bool]
    browser_key: str | None = None  # in trade for a one-time code


def bearer(peer: HTTPConnection) -> str:
    scheme, _, secret = peer.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def _is_hosts_token(services: Services, secret: str) -> bool:
    return hmac.compare_digest(secret.encode(), services.runtime.token.encode())


def may_read(services: Services, peer: HTTPConnection) -> bool:
    """For an HTTP route. It blocks."""
    secret = bearer(peer)
    return _is_hosts_token(services, secret) or services.keys.admit(secret) is not None


async def sign_in(
    services: Services, peer: HTTPConnection, given: str, label: str
) -> SignedIn | None:
    """A key or a code that is `given` outranks the header, which a proxy may have added."""
    return (
        await _by_secret(services, given)
        or await _as_browser(services, given, label)
        or await _by_secret(services, bearer(peer))
    )


async def _by_secret(services: Services, secret: str) -> SignedIn | None:
    keys = services.keys
    if _is_hosts_token(services, secret):
        return SignedIn(HOSTS_TOKEN, lambda: False)
    if keys.find(secret) and (key := await asyncio.to_thread(keys.admit, secret)):
        return SignedIn(Holder(key.level, "key", key.name), lambda: keys.find(secret) is None)
    return None


async def _as_browser(services: Services, secret: str, label: str) -> SignedIn | None:
    browsers = services.browsers
    with suppress(OSError):
        if secret and (found := await asyncio.to_thread(browsers.admit, secret, label)):
            browser, key = found
            holder = Holder(browser.level or "console", "browser", browser.id)
            return SignedIn(
                holder, lambda: all(each.id != browser.id for each in browsers.listed()), key
            )
    return None


async def revoke(services: Services, work: Callable[[], None]) -> None:
    """Does that on a thread, and then has each connection look whether it is still signed in."""
    revoking = asyncio.create_task(in_thread(work))
    try:
        await asyncio.shield(revoking)
    finally:  # whoever asked may have left before it is done
        revoking.add_done_callback(lambda _: _tell_connections(services))


def _tell_connections(services: Services) -> None:
    for tell in services.on_revoke:
        tell()
