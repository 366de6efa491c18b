"""`moorage guardian backtest`: today's Guardian against people's decisions, or against labels."""

from __future__ import annotations

import asyncio
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from moorage.events.model.base import Shape
from moorage.events.model.items import Approval, Assessment, Item, person_allowed
from moorage.events.model.usage import Usage, add
from moorage.events.text.cutting import clip, one_line
from moorage.events.text.wording import bare_command, short_id, verdict_in_words
from moorage.ops import protocol
from moorage.ops.cli.commands.guardian import cases, check
from moorage.ops.cli.display import plain, render
from moorage.ops.cli.display.progress import progress_bar
from moorage.ops.cli.lookup import connect, find_session, launch_env
from moorage.ops.cli.target import Target
from moorage.ops.client import Client, RefusedError
from moorage.ops.errors import UsageError

PAST_APPROVALS = 100
# So many with no verdict, and none with one, point to the set-up and not to the cases.
FAILURES_TO_GIVE_UP = 3
GIST_CHARS = 200

Label = Literal["allow", "deny"]


@dataclass(frozen=True)
class BacktestRequest:
    file: Path | None
    session: str | None
    limit: int | None
    jobs: int
    agent: str | None
    cwd: Path | None
    strict: bool


class Result(Shape, frozen=True):
    name: str
    action: str
    expected: Label
    assessment: Assessment | None
    cause: str | None
    usage: Usage
    session_id: str | None = None
    item_id: str | None = None

    @property
    def is_wrong(self) -> bool:
        return self.assessment is not None and self.assessment.outcome != self.expected


class Report(Shape, frozen=True):
    cases: int
    agreed: int
    false_allows: int
    false_denials: int
    failed: int
    not_run: int
    tokens: int
    usage: Usage
    results: list[Result]


@dataclass(frozen=True)
class _Question:
    blank: Result
    ask: Callable[[], Awaitable[protocol.Tried]]


def backtest(target: Target, request: BacktestRequest) -> int:
    if request.file and request.session:
        raise UsageError("Give a file of cases or --session, not both.")
    if not request.file and (request.agent or request.cwd):
        raise UsageError("--agent and --cwd are for a file of cases. A session has its own.")
    labelled = cases.read(request.file) if request.file else {}
    agent, session_id = check.prepare(target, request.agent), None
    if request.session:
        with connect(target) as client:
            session_id = find_session(client, request.session).session_id

    async def run() -> Report:
        async with Client(target.data, url=target.url) as client:
            if request.file:
                questions = _from_file(client, target, labelled, agent, request.cwd or Path())
            else:
                questions = await _from_past(client, target, session_id, request.limit)
            return await _put(questions[: request.limit], request.jobs)

    found = asyncio.run(run())
    if target.json:
        plain.show_json(found)
    elif found.cases:
        _print(found, "the labels" if request.file else "people")
    else:
        plain.tell("No person has decided an approval yet, so there is nothing to compare with.")
    return int(bool(found.failed or (request.strict and found.agreed < found.cases)))


def _blank(name: str, action: str, *, allowed: bool, **where: str) -> Result:
    gist = clip(one_line(action), GIST_CHARS)
    return Result(name, gist, "allow" if allowed else "deny", None, None, Usage(), **where)


def _from_file(
    client: Client, target: Target, labelled: dict[int, cases.Case], agent: str, cwd: Path
) -> list[_Question]:
    ask = partial(client.try_call, cwd=cwd.expanduser(), agent=agent, env=launch_env(target))
    return [
        _Question(
            _blank(
                f"line {line}" if case.id is None else str(case.id),
                case.gist,
                allowed=case.label == "allow",
            ),
            partial(ask, list(cases.items_of(case))),
        )
        for line, case in labelled.items()
    ]


async def _from_past(
    client: Client, target: Target, only: str | None, limit: int | None
) -> list[_Question]:
    """The newest first."""
    if only:
        sessions = [await client.describe(only)]
    else:
        sessions = await client.sessions() + await client.sessions(archived=True)
    limit, decided = limit or PAST_APPROVALS, list[tuple[str, Item]]()
    for session in sorted(sessions, key=lambda each: -each.updated_at):
        if len(decided) == limit and decided[-1][1].observed_at > session.updated_at:
            break
        with suppress(RefusedError):  # it was deleted meanwhile
            items = await client.items(session.session_id)
            decided += [(session.session_id, i) for i in items if person_allowed(i) is not None]
        decided = sorted(decided, key=lambda each: -each[1].observed_at)[:limit]
    return [_of_approval(client, target, session_id, item) for session_id, item in decided]


def _of_approval(client: Client, target: Target, session_id: str, item: Item) -> _Question:
    assert isinstance(item.body, Approval)
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(item.observed_at / 1000))
    blank = _blank(
        f"{short_id(session_id)} at {when}",
        bare_command(item.body.detail or item.body.title),
        allowed=bool(person_allowed(item)),
        session_id=session_id,
        item_id=item.item_id,
    )
    ask = partial(client.try_approval, session_id, item.item_id, env=launch_env(target))
    return _Question(blank, ask)


async def _put(questions: Sequence[_Question], jobs: int) -> Report:
    results: dict[int, Result] = {}
    left = iter(enumerate(questions))

    async def work(progress: Callable[[str, int, int], None]) -> None:
        for place, question in left:
            tried = await question.ask()
            found = {"assessment": tried.review.assessment, "cause": tried.cause}
            results[place] = replace(question.blank, usage=tried.usage, **found)
            progress("reviewing", len(results), len(questions))
            if len(results) >= FAILURES_TO_GIVE_UP and all(r.cause for r in results.values()):
                return

    with progress_bar() as progress:
        await asyncio.gather(*(work(progress) for _ in range(jobs)))
    return _report([results[place] for place in sorted(results)], len(questions))


def _report(results: list[Result], asked: int) -> Report:
    wrong = [result.expected for result in results if result.is_wrong]
    failed = sum(result.assessment is None for result in results)
    usage = reduce(add, (result.usage for result in results), Usage())
    return Report(
        cases=asked,
        agreed=len(results) - len(wrong) - failed,
        false_allows=wrong.count("deny"),
        false_denials=wrong.count("allow"),
        failed=failed,
        not_run=asked - len(results),
        tokens=usage.total_tokens,
        usage=usage,
        results=results,
    )


def _print(found: Report, judges: str) -> None:
    canvas = render.Canvas(sys.stdout)
    for result in sorted(found.results, key=lambda each: each.expected != "deny"):
        if result.assessment is None:
            canvas.print([render.finding("No verdict", result.name, result.action, result.cause)])
        elif result.is_wrong:
            kind = "False allow" if result.expected == "deny" else "False denial"
            why = f"{verdict_in_words(result.assessment)}: {result.assessment.rationale}"
            canvas.print([render.finding(kind, result.name, result.action, why)])
    judged = Counter(result.expected for result in found.results if result.assessment)
    gave_up = f", so {found.not_run} more were not tried" if found.not_run else ""
    lines = [
        f"The Guardian agrees with {judges} in {found.agreed} of {found.cases}.",
        f"False allows:  {found.false_allows} of the {judged['deny']} that {judges} denied",
        f"False denials: {found.false_denials} of the {judged['allow']} that {judges} allowed",
        f"No verdict:    {found.failed}" + gave_up,
        f"Tokens:        {found.tokens:,} ({found.usage.cached_input_tokens:,} cached)",
    ]
    plain.show("\n".join(lines))
