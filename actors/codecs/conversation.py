"""The part of a link that is the same for every agent whose turns the codec must name itself.

It tracks the open turn with its texts and tool calls, and holds the session's standing approvals:
the agents' own reach other sessions, or files in the project.
"""

from __future__ import annotations

import zlib
from typing import Any, Literal, TypeVar

from msgspec.structs import replace

from moorage.actors.codecs import (
    asked_changes,
    asking,
    attachments,
    calls,
    faults,
    proposals,
    wants,
)
from moorage.actors.codecs.proposals import Proposal
from moorage.actors.codecs.wire import (
    AgentLink,
    Json,
    LinkState,
    Wire,
    digest,
    keep_newest,
    opaque_id,
)
from moorage.events.model import observations as seen
from moorage.events.model.effects import Answer, Deliver, Open, ReadStatus
from moorage.events.model.items import (
    Approval,
    Message,
    Role,
    Status,
    TextBlock,
    ToolCall,
    TurnError,
)
from moorage.events.model.reviews import Action
from moorage.events.model.rules import Wanted

MAX_OPEN_THINGS = 1024
MAX_STANDING_APPROVALS = 1024
MAX_STREAMED_CHARS = 256 * 1024


class Text(LinkState):
    role: Role
    chars: int = 0
    crc: int = 0


class Tool(LinkState):
    item_id: str
    turn_id: str | None
    call: ToolCall
    foreign: bool = False
    output_chars: int = 0
    output_crc: int = 0
    whole_input: Any = None  # where the call's own is redacted or cut
    is_huge: bool = False


class Request(LinkState):
    """Something that awaits an answer. `about` is the codec's own, to answer it with."""

    about: Json
    foreign: bool
    standing_key: str = ""
    unanswered: list[int] = []
    answers: dict[int, str] = {}
    proposal: Proposal | None = None
    is_required: bool = False  # the Guardian must see it, whatever the session's settings
    is_vague: bool = False  # the agent does not show all of it, so no other can be told from it


class Conversation(AgentLink):
    run_id: str = ""  # differs between the session's children
    cwd: str = ""
    unasked: Literal["accept", "decline"] | None = None  # the answer, if nobody is to be asked
    opening: Open | None = None
    ready: bool = False
    id: str = ""
    turn_id: str | None = None
    stopping: bool = False
    tools_made: int = 0
    texts: dict[str, Text] = {}
    tools: dict[str, Tool] = {}
    requests: dict[str, Request] = {}
    standing: dict[str, None] = {}
    required_tools: tuple[str, ...] = ()
    resets_at: int | None = None  # of a usage limit that the open turn has met
    is_at_limit: bool = False  # so it is why the turn fails, whatever the error's words


C = TypeVar("C", bound=Conversation)


class ConversationWire(Wire[C]):
    denial_takes_reason = True
    has_own_sandbox = False  # the host's holds whatever is allowed inside it

    def begin_opening(self, effect: Open) -> None:
        link, settings = self.link, effect.identity.settings
        link.opening, link.cwd = effect, effect.identity.cwd
        if not link.run_id:
            link.run_id, link.required_tools = effect.id, effect.required_tools
        if settings.approval_policy == "never":
            link.unasked = (
                "decline" if self.has_own_sandbox and not settings.sandbox.is_open else "accept"
            )

    def on_bridge_heard(self, call: Json) -> None:
        """The server of the host's tools has started, or passes on a call."""

    def fail_opening(self, cause: str) -> None:
        self.link.opening = None
        was_ready = self.link.ready
        self.observe(seen.CommandFailed(cause) if was_ready else seen.LaunchFailed(cause, True))

    def parts_to_send(self, effect: Deliver) -> list[str | attachments.Image] | None:
        """None if the attempt cannot go out, which is then reported as refused."""
        link = self.link
        if effect.steer_turn_id and (effect.steer_turn_id != link.turn_id or link.stopping):
            self.observe(seen.AttemptRefused(effect.id, "turn_changed", "The turn has ended."))
            return None
        try:
            return attachments.parts(effect.blocks, link.cwd, self.around.read_image)
        except attachments.AttachmentError as error:
            self.observe(seen.AttemptRefused(effect.id, "rejected", str(error)))
            return None

    def begin_turn(self, turn_id: str, message_id: str | None = None) -> None:
        self.link.turn_id, self.link.stopping = turn_id, False
        self.observe(seen.TurnBegan(turn_id, message_id))

    def end_turn(
        self, error: TurnError | None, *, aborted: bool = False, limit: seen.Limit | None = None
    ) -> None:
        link = self.link
        for item_id in list(link.texts):
            self.finish_text(item_id)
        if aborted or link.stopping:
            self.observe(seen.TurnFinished(link.turn_id, "interrupted"))
        else:
            resume_at = link.resets_at if self.around.waits_out_limits else None
            limit = limit or faults.limit(error, resume_at, is_at_limit=link.is_at_limit)
            status: Literal["failed", "completed"] = "failed" if error else "completed"
            self.observe(seen.TurnFinished(link.turn_id, status, error, limit))
        link.turn_id, link.stopping, link.resets_at = None, False, None
        link.is_at_limit = False
        link.tools = {name: tool for name, tool in link.tools.items() if tool.foreign}
        link.requests = {name: each for name, each in link.requests.items() if each.foreign}

    def report_status(self, read: ReadStatus) -> None:
        """Once the agent has answered a ping. The link has missed nothing before that answer."""
        turn_id = self.link.turn_id
        latest = seen.TurnFinished(turn_id, None) if turn_id else None
        self.observe(seen.StatusRead(read.id, read.about, turn_id is not None, (), latest))

    def note(self, status: Status, item_id: str | None = None) -> None:
        if self.link.ready:  # before that, it is a wrapper script's chatter
            self.observe(seen.Noted(item_id, self.link.turn_id, status))

    def note_retry(self, text: object) -> None:
        if self.link.turn_id:
            note = Status(self.reason(text), "provider-retry", "warning")
            self.note(note, f"host:retry-{self.link.turn_id}")

    def open_text(self, item_id: str, role: Role) -> Text:
        text = self.link.texts.setdefault(item_id, Text(role))
        keep_newest(self.link.texts, MAX_OPEN_THINGS)
        return text

    def grow_text(self, item_id: str, role: Role, delta: str) -> None:
        text = self.open_text(item_id, role)
        text.chars, text.crc = text.chars + len(delta), zlib.crc32(delta.encode(), text.crc)
        self.observe(seen.TextGrew(item_id, self.link.turn_id, role, delta))

    def finish_text(
        self, item_id: str, whole: str = "", role: Role = "assistant", was: str | None = None
    ) -> None:
        """With no `whole` text, what has grown stands."""
        text = self.link.texts.pop(was or item_id, Text(role))
        same = (len(whole), zlib.crc32(whole.encode())) == (text.chars, text.crc)
        streamed = text.chars > 0 and (same or not whole)
        body = Message(text.role, (TextBlock(whole),) if whole and not streamed else ())
        was = was if text.chars else None
        self.observe(seen.MessageDone(item_id, self.link.turn_id, body, streamed, was))

    def abandon_texts(self) -> None:
        """Their request failed and is made again, so they are no part of the answer."""
        for item_id, text in self.link.texts.items():
            body = Message(text.role, (), "commentary")
            self.observe(seen.MessageDone(item_id, self.link.turn_id, body, text.chars > 0))
        self.link.texts = {}

    def begin_tool(self, call_id: str, reading: calls.Reading, *, foreign: bool = False) -> Tool:
        link = self.link
        if call_id not in link.tools:
            link.tools_made += 1  # a model server may use a call's id again
            turn_id = None if foreign else link.turn_id
            item_id = opaque_id(link.run_id, call_id, link.tools_made)
            call = calls.begun(self.redactor, call_id, reading)
            tool = link.tools[call_id] = Tool(item_id, turn_id, call, foreign or turn_id is None)
            if call.input != reading.input:
                tool.is_huge = not proposals.fits(reading.input)
                tool.whole_input = None if tool.is_huge else reading.input
            keep_newest(link.tools, MAX_OPEN_THINGS)
            self.observe(seen.ToolSeen(item_id, turn_id, call, link.tools[call_id].foreign))
        return link.tools[call_id]

    def revise_tool(self, call_id: str, reading: calls.Reading) -> None:
        """With what the agent has said since it began, just before it is finished."""
        tool, call = self.link.tools[call_id], calls.begun(self.redactor, call_id, reading)
        if (call.name, call.input) != (tool.call.name, tool.call.input):
            tool.call = call

    def show_output(self, call_id: str, so_far: str) -> None:
        """Once an agent shows only the end of a long output, the rest waits for the call's end."""
        tool = self.link.tools.get(call_id)
        if tool is None or len(so_far) > MAX_STREAMED_CHARS:
            return
        released, _ = self.redactor.release(so_far)
        shown, fresh = released[: tool.output_chars], released[tool.output_chars :]
        if fresh and zlib.crc32(shown.encode()) == tool.output_crc:
            tool.output_chars, tool.output_crc = len(released), zlib.crc32(released.encode())
            self.observe(seen.OutputGrew(tool.item_id, fresh))

    def finish_tool(self, call_id: str, result: calls.Result) -> None:
        if tool := self.link.tools.pop(call_id, None):
            call = calls.ended(self.redactor, tool.call, result)
            self.observe(seen.ToolSeen(tool.item_id, tool.turn_id, call, tool.foreign))

    def abandon_foreign_tools(self) -> None:
        for call_id in [name for name, tool in self.link.tools.items() if tool.foreign]:
            self.finish_tool(call_id, calls.Result(failed=True))

    def ask_approval(
        self,
        name: str,
        request: Request,
        reading: calls.Reading,
        tool: Tool | None,
        why: str | None,
        action: Action | None = None,
        wanted: Wanted | None = None,
    ) -> str | None:
        """Returns the answer, if it needs nobody.

        By default `action` is that of the call, and `wanted` that of the request.
        """
        link = self.link
        # A command is told by its text, an edit by its files, and anything else by all its input.
        what = reading.paths or (reading.body if reading.category == "command" else reading.input)
        request.standing_key = digest(request.standing_key, reading.name, what)[:32]
        if link.stopping and not request.foreign:
            return asking.CANCEL.id
        is_standing = request.standing_key in link.standing and not request.is_vague
        if (link.unasked or is_standing) and not request.is_required:
            return link.unasked or asking.ACCEPT.id
        body = asking.approval(self.redactor, reading, tool.item_id if tool else None, why)
        if changes := _changes(reading, tool):
            body = asked_changes.added(self.around, body, changes, link.cwd)
            why = body.reason  # the Guardian too hears what would be written over
        if request.is_required or request.is_vague:
            body = replace(body, options=asking.JUST_ONCE)
        wanted = wanted or wants.of_call(reading.category, reading.name, reading.input, link.cwd)
        action = action or self._action(reading, tool, why or "")
        self.raise_approval(name, request, body, action, wanted)
        return None

    def _action(self, reading: calls.Reading, tool: Tool | None, why: str) -> Action | None:
        """A request may say less than its call does, or be for a permission that the call needs."""
        if tool is None:
            return Action(reading.name, reading.input, self.link.cwd, None, why or None)
        if tool.is_huge:
            return None
        given = tool.call.input if tool.whole_input is None else tool.whole_input
        more = None if reading.input == given else {reading.name: reading.input}
        return Action(tool.call.name, given, self.link.cwd, more, why or None)

    def raise_approval(
        self,
        name: str,
        request: Request,
        body: Approval,
        action: Action | None,
        wanted: Wanted | None = None,
        *,
        elicitation: bool = False,
    ) -> None:
        proposal = proposals.propose(self.redactor, action) if action else proposals.unknown(name)
        if wanted:
            proposal.wanted = wants.bounded(wanted)
            body = replace(body, wanted=wants.shown(self.redactor, wanted))
        request.proposal, takes_reason = proposal, self.denial_takes_reason and not elicitation
        terms = proposal.terms(required=request.is_required, takes_reason=takes_reason)
        self._await_person(name, request)
        self.observe(seen.Asked(name, self.link.turn_id, body, elicitation, request.foreign, terms))

    def ask_questions(self, name: str, request: Request, questions: list[Json]) -> None:
        bodies = [
            asking.question(self.redactor, each, str(index), takes_text=True)
            for index, each in enumerate(questions)
        ]
        if not bodies:
            raise ValueError("no questions")
        request.unanswered = list(range(len(bodies)))
        self._await_person(name, request)
        for index, body in enumerate(bodies):
            if questions[index].get("multiSelect") or questions[index].get("multiple"):
                hint = f"{body.question} (For several, type them with commas between.)"
                body = replace(body, question=hint)
            turn_id = self.link.turn_id
            self.observe(seen.Asked(f"{name}\n{index}", turn_id, body, foreign=request.foreign))

    def _await_person(self, name: str, request: Request) -> None:
        request.foreign = request.foreign or self.link.turn_id is None
        self.link.requests[name] = request

    def take_answer(self, effect: Answer) -> tuple[str, Request] | None:
        """The request and its name, once all of it is answered."""
        name, _, index = effect.request.partition("\n")
        self.observe(seen.AnswerSent(effect.request))
        if (request := self.link.requests.get(name)) is None:
            return None
        if index:
            request.unanswered = [each for each in request.unanswered if each != int(index)]
            request.answers |= {} if effect.option_id is None else {int(index): effect.option_id}
        elif effect.option_id == asking.ALWAYS.id:
            self.link.standing[request.standing_key] = None
            keep_newest(self.link.standing, MAX_STANDING_APPROVALS)
        return None if request.unanswered else (name, self.link.requests.pop(name))

    def withdraw(self, name: str) -> None:
        if request := self.link.requests.pop(name, None):
            for each in [f"{name}\n{index}" for index in request.unanswered] or [name]:
                self.observe(seen.Withdrawn(each))

    def denial(self, reason: str | None = None) -> str:
        return reason or (asking.NEVER_ASKED if self.link.unasked else asking.DENIED)


def _changes(reading: calls.Reading, tool: Tool | None) -> list[Json]:
    """The call's own, if they were kept, since a request may show less of them."""
    if tool and tool.call.category == "edit" and not tool.is_huge:
        given = tool.call.input if tool.whole_input is None else tool.whole_input
    else:
        given = reading.input if reading.category == "edit" else {}
    return list(given.get("changes", ()))


def allows(option_id: str | None) -> bool:
    return option_id in (asking.ACCEPT.id, asking.ALWAYS.id)
