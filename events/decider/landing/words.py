"""What a landing says to the agent and to people. Names and output are others' text."""

from __future__ import annotations

from collections.abc import Sequence

from moorage.events.decider.landing.types import Course, Ending, Merge
from moorage.events.decider.schema import State
from moorage.events.model.effects import Ran
from moorage.events.text.cutting import clip, one_line, quoted
from moorage.events.text.landing_wording import names
from moorage.events.text.wording import FROM_HOST

TITLE_CHARS, LAST_LINE_CHARS, OUTPUT_CHARS = 72, 200, 6000
NAMES_TOLD = 100

_THEN = "Your work is landed again when you have finished."


def title(state: State) -> str:
    text = (state.lifecycle.title or state.lifecycle.preview).replace("\0", "").strip()
    return clip(one_line(text.partition("\n")[0]), TITLE_CHARS) or "Land an agent's work"


def conflict(into: str, target: str, paths: Sequence[str]) -> Ending:
    advice = (
        f"{FROM_HOST} Your work cannot land on the branch {quoted(into)}, which has changed "
        f"meanwhile. These files conflict: {quoted(paths[:NAMES_TOLD])}\n\n"
        f"Run `git merge {target}`, resolve the conflicts so that both sides' changes are kept, "
        f"and commit. {_THEN}"
    )
    return Ending("sentBack", f"It conflicts with {into} in {names(paths)}.", advice=advice)


def unfinished(what: str) -> Ending:
    advice = f"{FROM_HOST} Your work cannot land, since you left {what}. Finish that. {_THEN}"
    return Ending("sentBack", f"The agent left {what}.", advice=advice)


def _how(ran: Ran) -> str:
    last = clip(one_line(ran.output.strip().rpartition("\n")[2]), LAST_LINE_CHARS)
    how = "no exit code" if ran.exit_code is None else f"exit {ran.exit_code}"
    return f"({how}): {last}" if last else f"({how})."


def failed(course: Course, merge: Merge, ran: Ran, *, is_setup: bool) -> Ending:
    what, command = ("set-up", course.setup) if is_setup else ("check", course.check)
    report = {"command": command, "exitCode": ran.exit_code, "output": ran.output[-OUTPUT_CHARS:]}
    advice = (
        f"{FROM_HOST} Your work cannot land on the branch {quoted(course.into)}. Merged with it "
        f"in a fresh checkout, it fails the {what}, which the branch alone passes: "
        f"{quoted(report)}\n\nRun `git merge {merge.target}` to get the same files, and mend the "
        f"cause. Files that git ignores do not land. {_THEN}"
    )
    reason = f"Merged with {course.into}, it fails the {what} {_how(ran)}"
    return Ending("sentBack", reason, check_passed=False, advice=advice)


def broken(course: Course, merge: Merge, ran: Ran, *, is_setup: bool) -> Ending:
    what = "set-up" if is_setup else "check"
    reason = f"The target {course.into} is broken: it fails the {what} by itself {_how(ran)}"
    return Ending("held", reason, check_passed=False, broken=merge.target)


def protected(paths: Sequence[str]) -> Ending:
    reason = f"It changes protected files, so it waits for a person's `land`: {names(paths)}"
    return Ending("needsPerson", reason)
