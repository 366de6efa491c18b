"""Past approvals, as rules would have seen them and as they were answered."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from moorage.events.decider.approval_rules.matching import Judge, Place, Verdict
from moorage.events.decider.approval_rules.paths import Files
from moorage.events.model.items import Approval, Item, ToolCall, person_allowed
from moorage.events.model.rules import Rule, Wanted

# A journal has no more of an approval's command.
MAX_DETAIL_CHARS = 16_384

Answerer = Literal["person", "guardian", "rule", "host"]


class Case(NamedTuple):
    session_id: str
    item_id: str
    at: int
    wanted: Wanted
    place: Place
    files: Files
    by: Answerer
    allowed: bool


def cases(session_id: str, items: Iterable[Item], place: Place, files: Files) -> Iterator[Case]:
    calls: dict[str, Wanted] = {}
    for item in items:
        body = item.body
        if isinstance(body, ToolCall):
            calls[item.item_id] = _of_call(body, place.cwd)
        elif isinstance(body, Approval) and (answer := _answer(item, body)):
            wanted = body.wanted or _as_shown(body, calls.get(body.tool_item_id or ""), place.cwd)
            yield Case(session_id, item.item_id, item.observed_at, wanted, place, files, *answer)


def _answer(item: Item, body: Approval) -> tuple[Answerer, bool] | None:
    if (allowed := person_allowed(item)) is not None:
        return "person", allowed
    allowed = body.resolution.selected_option_id == "accept"
    if body.answered_by_rule:
        return "rule", allowed
    if body.review and body.review.assessment:
        return "guardian", allowed
    return ("host", False) if body.resolution.resolved_by == "host" and not allowed else None


def _of_call(call: ToolCall, cwd: str) -> Wanted:
    if call.category == "command":
        where = call.input.get("cwd") if isinstance(call.input, dict) else None
        return Wanted(where if isinstance(where, str) else cwd, command="")
    if call.category == "edit":
        return Wanted(cwd, paths=call.summary.paths or ())
    return Wanted(cwd, tool=call.name)


def _as_shown(body: Approval, called: Wanted | None, cwd: str) -> Wanted:
    """For one that was stored before approvals said what is wanted."""
    detail = body.detail or ""
    if body.title == "Run a command?":
        where = called.directory if called else cwd
        return Wanted(where, detail, partial=len(detail) >= MAX_DETAIL_CHARS)
    return called if called and called.command is None else Wanted(cwd, tool=detail, partial=True)


class Judges:
    """One set of rules, for cases from any place. Most cases repeat another."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._judge = functools.cache(functools.partial(Judge, rules))
        self._verdict = functools.cache(Judge.verdict)

    def of(self, case: Case) -> Judge:
        return self._judge(case.place, case.files)

    def verdict(self, case: Case) -> Verdict:
        return self._verdict(self.of(case), case.wanted)
