"""`moorage wait`."""

from __future__ import annotations

import asyncio
import math
from contextlib import suppress

from moorage.events.text.wording import short_id
from moorage.ops.cli.display.plain import show, show_json, tell
from moorage.ops.cli.lookup import connect, find_session
from moorage.ops.cli.outcome import COMPLETED, FAILED, TIMED_OUT, UNFINISHED, as_json, verdict
from moorage.ops.cli.target import Target
from moorage.ops.client import Client, Settled
from moorage.ops.errors import MoorageError, UsageError

# Long enough to hear that a session is done already.
LAST_LOOK_S = 0.2


def check_timeout(timeout_s: float | None) -> None:
    if timeout_s is not None and math.isnan(timeout_s):
        raise UsageError("--timeout must be a number of seconds.")


def _still(target: Target, session_id: str) -> str:
    with suppress(MoorageError), connect(target) as client:
        status = client.describe(session_id).status
        if what := status.waiting_for.text if status.waiting_for else status.waiting_on:
            return f"It is still waiting for {what}."
    return "It is still at work."


def wait(target: Target, names: list[str], timeout_s: float | None) -> int:
    check_timeout(timeout_s)
    with connect(target) as client:
        session_ids = list(dict.fromkeys(find_session(client, name).session_id for name in names))
    results = asyncio.run(_wait_for_all(target, session_ids, timeout_s))
    codes = []
    for session_id, settled in results.items():
        code, why = verdict(settled) if settled else (TIMED_OUT, _still(target, session_id))
        codes.append(code)
        if why:
            tell(f"{short_id(session_id)}: {why}")
        is_answered = settled and settled.answer and (not why or settled.failure)
        if settled and settled.answer and is_answered and not target.json:
            show(
                settled.answer if len(results) == 1 else f"{short_id(session_id)}: {settled.answer}"
            )
    if target.json:
        listed = [as_json(*result) for result in results.items()]
        show_json(listed[0] if len(names) == 1 else listed)
    return next((code for code in (UNFINISHED, TIMED_OUT, FAILED) if code in codes), COMPLETED)


async def _wait_for_all(
    target: Target, session_ids: list[str], timeout_s: float | None
) -> dict[str, Settled | None]:
    """Returns early when any needs a person, since it would wait for good."""
    async with Client(target.data, url=target.url) as client:
        tasks = [asyncio.create_task(client.wait(session_id)) for session_id in session_ids]
        try:
            with suppress(TimeoutError):
                for next_done in asyncio.as_completed(tasks, timeout=timeout_s):
                    if (await next_done).waiting:
                        break
            await asyncio.wait(tasks, timeout=LAST_LOOK_S)
        finally:
            for task in tasks:
                task.cancel()
            ended = await asyncio.gather(*tasks, return_exceptions=True)
    settled = (each if isinstance(each, Settled) else None for each in ended)
    return dict(zip(session_ids, settled, strict=True))
