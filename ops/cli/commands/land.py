"""`moorage land`."""

from __future__ import annotations

import signal

import msgspec

from moorage.events.model.landing import Landing
from moorage.events.text.landing_wording import note
from moorage.events.text.wording import short_id
from moorage.ops.cli.display.plain import show, show_json, tell
from moorage.ops.cli.lookup import connect, find_session
from moorage.ops.cli.outcome import COMPLETED, FAILED
from moorage.ops.cli.target import Target


def land(
    target: Target, name: str, into: str | None, check: str | None, *, squash: bool, pr: bool
) -> int:
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        try:
            landing = client.land(
                session_id,
                how="pr" if pr else None,
                into=into,
                check=check,
                squash=squash or None,
                on_progress=_Progress(),
            )
        except KeyboardInterrupt:
            tell(f"The landing goes on. To call it off: moorage cancel {short_id(session_id)}")
            return 128 + signal.SIGINT
    is_done = landing.state in ("landed", "open")
    if target.json:
        show_json({"sessionId": session_id, **msgspec.to_builtins(landing)})
    else:
        (show if is_done else tell)(note(landing))
    return COMPLETED if is_done else FAILED


class _Progress:
    def __init__(self) -> None:
        self._has_told = False

    def __call__(self, now: Landing) -> None:
        if now.into and now.check and not self._has_told:
            tell(f"Merging with {now.into}, and checking the result: {now.check}")
            self._has_told = True
