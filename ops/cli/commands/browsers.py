"""`moorage open` and `moorage browsers`."""

from __future__ import annotations

import os
import sys
import time
import webbrowser
from typing import cast
from urllib.parse import urlsplit

import segno

from moorage.events.keys.levels import KeyLevel
from moorage.events.text.wording import ago
from moorage.ops.cli.autostart import ensure_running
from moorage.ops.cli.display import render
from moorage.ops.cli.display.plain import report, tell
from moorage.ops.cli.lookup import connect, find_session
from moorage.ops.cli.target import Target
from moorage.ops.client.channel import rpc_url
from moorage.ops.endpoint import data_folder
from moorage.ops.protocol import Browser

LOOPBACK = ("127.0.0.1", "localhost", "::1")
# Dark on light, whatever the terminal's own colours, since not every camera reads the reverse.
_QR_COLOURS, _RESET = "\x1b[97;40m", "\x1b[0m"


def open_console(target: Target, name: str | None, can: str | None, *, browser: bool) -> None:
    level = cast(KeyLevel | None, can)
    if not target.url:
        ensure_running(data_folder(target.data))
    with connect(target) as client:
        place = f"&session={find_session(client, name).session_id}" if name else ""
        invitation = client.invite_browser(level)
        link = _as_reached(invitation.url, target) + place
        report(target, {"url": link, "expiresAt": invitation.expires_at}, link)
        if target.json or not sys.stderr.isatty():
            return
        _draw(link)
        tell("The link signs in one browser, once, within 10 minutes.")
        if urlsplit(link).hostname in LOOPBACK:
            tell("A phone cannot reach this address. It needs a proxy, and public_url.")
        # With a link of its own, which leaves the one above for a phone.
        if browser and _has_desktop():
            webbrowser.open(_as_reached(client.invite_browser(level).url, target) + place)


def _as_reached(link: str, target: Target) -> str:
    """A host behind a tunnel does not know the address at which it is reached."""
    own = urlsplit(link)
    if not target.url or own.hostname not in LOOPBACK:
        return link
    used = urlsplit(rpc_url(target.url))
    return own._replace(scheme=used.scheme.replace("ws", "http"), netloc=used.netloc).geturl()


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a browser in this terminal."""
    names = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return sys.platform == "darwin" or any(map(os.environ.get, names))


def _draw(link: str) -> None:
    rows = [list(row) for row in segno.make(link, error="l").matrix_iter(border=2)]
    rows += [[0] * len(rows[0])] * (len(rows) % 2)
    for upper, lower in zip(rows[::2], rows[1::2], strict=True):
        line = "".join("█▀▄ "[2 * a + b] for a, b in zip(upper, lower, strict=True))
        print(f"{_QR_COLOURS}{line}{_RESET}", file=sys.stderr)


def browsers(target: Target, revoked: list[str]) -> None:
    with connect(target) as client:
        everyone = [each.id for each in client.browsers()]
        for browser_id in everyone if "all" in revoked else revoked:
            client.revoke_browser(browser_id)
        listed = client.browsers()
    if target.json or not listed:
        report(target, listed, "No browser is signed in. `moorage open` signs one in.")
        return

    def row(each: Browser) -> tuple[str, ...]:
        times = (ago(time.time() - at_ms / 1000) for at_ms in (each.created_at, each.last_seen_at))
        return each.id, *times, each.level or "console", each.name

    render.print_table(("ID", "SIGNED IN", "LAST OPENED", "CAN", "BROWSER"), list(map(row, listed)))
