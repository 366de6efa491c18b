"""Turns items that keep changing into output that is only ever added to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec.structs import replace
from rich.console import RenderableType
from rich.text import Text

from moorage.events.decider.delivery.types import LAPSED
from moorage.events.decider.guardian import words
from moorage.events.decider.guardian.types import REASON_ID
from moorage.events.model.edits import message_item_id
from moorage.events.model.items import (
    Approval,
    Body,
    Item,
    Message,
    Question,
    Review,
    Status,
    TextBlock,
    ToolCall,
    Turn,
)
from moorage.events.model.pages import Submission
from moorage.events.model.session import Session
from moorage.events.text.cutting import clip, one_line
from moorage.events.text.wording import gist, short_id
from moorage.ops.cli.display import render

BRIEF_OUTPUT_LINES = 10
TAIL_CHARS = 4000
QUEUED_SHOWN, QUEUED_CHARS = 5, 200
ITEMS_REMEMBERED = 2048

_GAP = Text()
_REASON_FOR_DENIAL = message_item_id(REASON_ID)


def finished_length(source: str) -> int:
    """How much of a growing Markdown text is whole blocks, which no more text can change."""
    if len(source) > render.MAX_MARKDOWN_CHARS:
        return source.rfind("\n") + 1 or len(source)
    lines = source.split("\n")[:-1]  # the last line may yet turn out to continue its block
    tokens = render.PARSER.parse("\n".join(lines).replace("\r", " "))
    starts = [token.map[0] for token in tokens if token.level == 0 and token.map]
    closed_paragraph = tokens and tokens[-1].type == "paragraph_close" and not lines[-1].strip()
    whole = len(lines) if closed_paragraph else starts[-1] if starts else 0
    return sum(len(line) + 1 for line in lines[:whole])


def _in_order_of_delivery(items: Iterable[Item], submissions: list[Submission]) -> list[Item]:
    """A queued message is stored at once, but belongs to the turn that it starts."""
    items = list(items)
    waiting = (each for each in submissions if each.dispatch_state == "pending")
    last = {message_item_id(each.client_message_id) for each in waiting}
    starts = {e.turn_id: e.sequence for e in items if getattr(e.body, "turn_lifecycle", None)}

    def place(item: Item) -> tuple[bool, int]:
        is_users = isinstance(item.body, Message) and item.body.role == "user"
        start = starts.get(item.turn_id, 0) if is_users else 0
        return item.item_id in last, max(item.sequence, start)

    return sorted(items, key=place)


def _as_they_happened(items: list[Item]) -> Iterator[Item]:
    """A finished call is stored ahead of its approval, but its result came after that."""
    approved_by = {
        item.body.tool_item_id: item.item_id for item in items if isinstance(item.body, Approval)
    }
    held: dict[str, Item] = {}
    for item in items:
        if isinstance(item.body, ToolCall) and item.item_id in approved_by:
            held[approved_by[item.item_id]] = item
            yield replace(item, body=replace(item.body, state="running"))
        else:
            yield item
        if item.item_id in held:
            yield held.pop(item.item_id)


def _comes_after(item: Item, turn: Turn) -> bool:
    """A sub-agent's items belong to no turn, but happen during one."""
    is_subagents = item.turn_id is None and not isinstance(item.body, Message)
    if is_subagents and turn.completed_at:
        return item.observed_at > turn.completed_at
    return item.turn_id != turn.turn_id


class AppendOnly:
    def __init__(self, session: Session, *, brief: bool) -> None:
        self._cwd, self._name = session.cwd, short_id(session.session_id)
        self._brief = brief
        self._shown: dict[str, Item] = {}
        self._printed: dict[str, str] = {}  # of each message that may still grow
        self._queued: dict[str, Item] = {}
        self._growing: Item | None = None
        self._ended: Turn | None = None
        self._ended_status = Status("")
        self._last_prompt_id: str | None = None
        self._last_call_id: str | None = None
        self._under_review: set[str] = set()
        self._denials: list[str] = []
        self._troubled: set[tuple[str, str]] = set()
        self.turn: Turn | None = None
        self.running: dict[str, ToolCall] = {}

    def update(
        self, items: Iterable[Item], submissions: Iterable[Submission]
    ) -> list[RenderableType]:
        submissions = list(submissions)
        troubled = {
            message_item_id(each.client_message_id): each
            for each in submissions
            if each.dispatch_state in ("rejected", "unknown") and each.reason != LAPSED
        }
        parts: list[RenderableType] = []
        items = self._without_queued(items, submissions) if self._brief else items
        for item in _as_they_happened(_in_order_of_delivery(items, submissions)):
            self._follow_rename(item)
            before = self._shown.get(item.item_id)
            if before is None or before.body != item.body:
                self._shown[item.item_id] = item
                parts += self._changed(item, before)
            if item.item_id in troubled:
                parts += self._trouble(troubled.pop(item.item_id))
        for submission in troubled.values():
            parts += self._trouble(submission)
        while len(self._shown) > ITEMS_REMEMBERED:
            self._printed.pop(forgotten := next(iter(self._shown)), None)
            del self._shown[forgotten]
        return parts + (self.flush() if self._ended else [])

    def _without_queued(self, items: Iterable[Item], submissions: list[Submission]) -> list[Item]:
        """A message is printed when the agent gets it, so that no answer stands under another."""
        states = {message_item_id(e.client_message_id): e.dispatch_state for e in submissions}
        due = [name for name in self._queued if states.get(name, "pending") != "pending"]
        ready = {name: self._queued.pop(name) for name in due}
        is_busy = self.turn is not None and self.turn.state == "running"
        for item in items:
            is_persons = isinstance(item.body, Message) and item.body.origin is None
            is_new = is_persons and item.item_id not in self._shown
            waits = is_new and is_busy and states.get(item.item_id) == "pending"
            (self._queued if waits or item.item_id in self._queued else ready)[item.item_id] = item
        return list(ready.values())

    def _follow_rename(self, item: Item) -> None:
        """A message may get another id at its end. It keeps its sequence."""
        if item.item_id in self._shown or not isinstance(item.body, Message):
            return
        for former in self._printed:
            if former in self._shown and self._shown[former].sequence == item.sequence:
                self._shown[item.item_id] = self._shown.pop(former)
                self._printed[item.item_id] = self._printed.pop(former)
                if self._growing and self._growing.item_id == former:
                    self._growing = item
                return

    def flush(self) -> list[RenderableType]:
        """What was held back in case more would come."""
        parts = self._close_text()
        if self._ended:
            parts += [_GAP, render.turn_end(self._ended_status, self._ended)]
            self._ended = None
        return parts

    def tail(self) -> list[RenderableType]:
        """What is still changing, to be drawn below the rest."""
        queued = (each.body for each in self._queued.values() if isinstance(each.body, Message))
        lines = [render.text(f"› {clip(one_line(e.text), QUEUED_CHARS)}", "dim") for e in queued]
        return [*self._at_work(), *[_GAP] * bool(lines), *lines[-QUEUED_SHOWN:]]

    def _at_work(self) -> list[RenderableType]:
        if self._growing and isinstance(body := self._growing.body, Message):
            rest = body.text[len(self._printed[self._growing.item_id]) :]
            if len(rest) > TAIL_CHARS:
                return [render.text(rest[-TAIL_CHARS:])]
            return [_GAP, _prose(body, rest)] if rest.strip() else []
        calls = list(self.running.values())
        return render.tool_result(calls[-1], BRIEF_OUTPUT_LINES) if calls else []

    def doing(self) -> str:
        if self._under_review:
            return "The Guardian is reviewing"
        if self.running:
            return f"Running {gist(list(self.running.values())[-1], self._cwd)}"
        if self._growing and isinstance(self._growing.body, Message):
            return "Writing" if self._growing.body.role == "assistant" else "Thinking"
        return "Working"

    def _changed(self, item: Item, before: Item | None) -> Iterator[RenderableType]:
        body = item.body
        if self._ended and before is None and _comes_after(item, self._ended):
            yield from self.flush()
        last_prompt_id, self._last_prompt_id = self._last_prompt_id, None
        match body:
            case Status(turn_lifecycle=Turn() as turn):
                if self._ended and self._ended.turn_id != turn.turn_id:
                    yield from self.flush()
                self.turn, self._ended_status = turn, body
                self._ended = None if turn.state == "running" else turn
            case Message(role="user"):
                # A steer can arrive in the middle of a sentence, which goes on after it.
                yield from () if self.turn and self.turn.state == "running" else self._close_text()
                said = (
                    each.text if isinstance(each, TextBlock) else "[attachment]"
                    for each in body.blocks
                )
                if body.origin is None:
                    yield from (_GAP, render.user_message("\n".join(said)))
                elif not (self._brief and item.item_id.startswith(_REASON_FOR_DENIAL)):
                    yield from (_GAP, render.host_message(body, brief=self._brief))
                else:
                    return  # the verdict has just said the same
                if body.sent_by:
                    yield render.sender(body.sent_by)
            case Message():
                yield from self._text(item, body)
            case ToolCall():
                yield from self._call(item, body, before)
                return
            case Approval() | Question():
                yield from self._close_text()
                self._under_review.discard(item.item_id)
                self._under_review |= {item.item_id} if _is_open(_review(body)) else set()
                apart = before is not None and last_prompt_id != item.item_id
                yield from self._prompt(body, before.body if before else None, apart=apart)
                self._last_prompt_id = None if apart else item.item_id
                if getattr(body, "tool_item_id", None) != self._last_call_id:
                    self._last_call_id = None
                return
            case Status(text=said) if said in self._denials:
                self._denials.remove(said)  # it was shown with its approval
                return
            case Status():
                yield from (*self._close_text(), render.note(body))
        self._last_call_id = None

    def _text(self, item: Item, body: Message) -> Iterator[RenderableType]:
        if self._growing and self._growing.item_id != item.item_id:
            yield from self._close_text()
        self._growing = item
        printed = self._printed.get(item.item_id, "")
        if not body.text.startswith(printed):  # its end has replaced what was streamed
            printed = ""
        rest = body.text[len(printed) :]
        whole = rest[: finished_length(rest)]
        self._printed[item.item_id] = printed + whole
        if whole.strip():
            yield from (_GAP, _prose(body, whole))

    def _close_text(self) -> list[RenderableType]:
        item, self._growing = self._growing, None
        if item is None or not isinstance(item.body, Message):
            return []
        rest = item.body.text[len(self._printed.get(item.item_id, "")) :]
        self._printed[item.item_id] = item.body.text
        return [_GAP, _prose(item.body, rest)] if rest.strip() else []

    def _call(self, item: Item, call: ToolCall, before: Item | None) -> Iterator[RenderableType]:
        was = before.body.state if before and isinstance(before.body, ToolCall) else None
        if call.state == "running":
            self.running[item.item_id] = call
        else:
            self.running.pop(item.item_id, None)
        if was == call.state or (was and call.state == "running"):
            return
        if call.category == "ask-user-question" and call.state != "failed":
            return  # its questions and their answers are shown instead
        if was is None or self._last_call_id != item.item_id:
            yield from (
                *self._close_text(),
                _GAP,
                render.tool_heading(call, self._cwd, again=was is not None),
            )
        if was is None:
            yield from render.diffs(call, self._cwd)
        if call.state != "running":
            where = f"{self._name} {item.sequence}"
            yield from render.tool_result(call, BRIEF_OUTPUT_LINES if self._brief else None, where)
        self._last_call_id = item.item_id

    def _prompt(
        self, body: Approval | Question, before: Body | None, *, apart: bool
    ) -> Iterator[RenderableType]:
        tool = self._shown.get(body.tool_item_id or "") if isinstance(body, Approval) else None
        call = tool.body if tool and isinstance(tool.body, ToolCall) else None
        review, was = _review(body), _review(before)
        is_guardians = review is not None and bool(review.assessment or _is_open(review))
        if isinstance(body, Approval) and is_guardians:
            yield from [render.under_review(body, call)] if before is None else ()
        elif isinstance(body, Approval) and body.answered_by_rule:
            apart = apart or call is None  # else its call's heading has said what it is
        elif before is None or (_is_open(was) and body.resolution.state == "pending"):
            yield from render.asked_diffs(body, call, self._cwd, after_call=True)
            yield render.prompt(body, call, self._cwd)
        is_denied = review is not None and review.status == "denied"
        if body.resolution.state != "pending" and not (was and was.assessment):
            yield render.resolution(body, apart=apart)
            if review and review.assessment and is_denied:
                self._denials.append(words.denial_warning(review.assessment))
        if review and is_denied:
            yield render.override(review)

    def _trouble(self, submission: Submission) -> Iterator[RenderableType]:
        if (
            seen := (submission.client_message_id, submission.dispatch_state)
        ) not in self._troubled:
            self._troubled.add(seen)
            if submission.reason:
                yield render.text(f"  ✗ not delivered: {submission.reason}", "red")
            else:
                yield render.text("  ? the agent has not confirmed this message", "yellow")


def _review(body: Body | None) -> Review | None:
    return body.review if isinstance(body, Approval) else None


def _is_open(review: Review | None) -> bool:
    return review is not None and review.status == "inProgress"


def _prose(body: Message, source: str) -> RenderableType:
    return render.markdown(source, "dim italic" if body.role == "reasoning" else "none")
