"""`moorage bisect`."""

from __future__ import annotations

import signal
from contextlib import suppress

import msgspec

from moorage.events.decider.bisecting.searching import SKIP
from moorage.events.model.checkpoints import Bisection
from moorage.events.text.cutting import one_line
from moorage.events.text.wording import short_id
from moorage.ops.cli.commands.diff import show_diff
from moorage.ops.cli.display.plain import report, show, show_json, tell
from moorage.ops.cli.lookup import connect, find_session, launch_env
from moorage.ops.cli.target import Target
from moorage.ops.client import BlockingClient, RefusedError
from moorage.ops.errors import MoorageError


def stop(target: Target, name: str) -> None:
    with connect(target) as client:
        client.stop_bisecting(find_session(client, name).session_id)
    report(target, {}, "Stopped.")


def bisect(target: Target, name: str, command: str, timeout_s: float | None) -> int:
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        try:
            found = client.bisect(
                session_id,
                command,
                timeout_seconds=timeout_s,
                env=launch_env(target),
                on_progress=_Progress(),
            )
        except KeyboardInterrupt:
            client.stop_bisecting(session_id)
            return 128 + signal.SIGINT
        if found.error:
            raise MoorageError(found.error)
        _show(target, client, session_id, found)
    return int(found.turn is None)


class _Progress:
    def __init__(self) -> None:
        self._trials, self._doing = 0, ""

    def __call__(self, now: Bisection) -> None:
        for each in now.trials[self._trials :]:
            verdict = {0: "passes", SKIP: "is skipped"}.get(
                each.exit_code, f"fails (exit {each.exit_code})"
            )
            tell(f"Turn {each.turn} {verdict}.")
        if now.doing and now.doing != self._doing:
            tell(f"{now.doing.capitalize()}…")
        self._trials, self._doing = len(now.trials), now.doing or ""


def _show(target: Target, client: BlockingClient, session_id: str, found: Bisection) -> None:
    prompts = {each.turn: each.prompt for each in client.checkpoints(session_id)}
    prompt, diff, back = None, None, None
    if found.turn:
        prompt = prompts.get(found.turn)
        with suppress(RefusedError):  # the checkpoint before it may be missing
            diff = client.diff(session_id, turn=found.turn)
    if found.turn and found.last_good is not None:
        back = f"moorage rewind {short_id(session_id)} --to {found.last_good}"
    if target.json:
        show_json(
            msgspec.to_builtins(found)
            | {"prompt": prompt, "diff": diff and diff.diff, "rewind": back}
        )
        return
    show(_verdict(found))
    if prompt:
        show(f"Its prompt: {one_line(prompt)}")
    if output := next((each.output for each in found.trials if each.turn == found.turn), None):
        show(f"\n{output}")
    if diff:
        show("")
        show_diff(diff)
    if back:
        show(f"\nTo go back to before it: {back}")


def _verdict(found: Bisection) -> str:
    untried = ", ".join(map(str, found.undecided))
    if found.turn is None and found.last_good is None:
        return "Every checkpoint was skipped."
    if found.turn is None:
        rest = f" These could not be tried: {untried}." if untried else ""
        return f"The command passes after turn {found.last_good}, so no turn was found.{rest}"
    if found.turn == 0:
        return "The command fails already at the start, before any turn."
    doubt = f" It may have failed earlier, since these could not be tried: {untried}."
    return f"Turn {found.turn} is the first after which the command fails.{doubt * bool(untried)}"
