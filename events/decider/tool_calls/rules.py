"""An agent's calls of the host's tools. Those about its own session are decided here, at once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from moorage.events.decider.agent_process.types import AgentEnded
from moorage.events.decider.context import rules as context
from moorage.events.decider.context.types import CommandQueued
from moorage.events.decider.delivery.types import MessageQueued
from moorage.events.decider.goals import rules as goals
from moorage.events.decider.goals import words
from moorage.events.decider.goals.types import CheckBegan, Checked, CheckEnded
from moorage.events.decider.output.types import ToolWritten
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.tool_calls import show
from moorage.events.decider.tool_calls.types import (
    CallAnswered,
    CallLeft,
    CallOpened,
    Calls,
    OpenCall,
    OwedReply,
    RunTool,
    ToolReturned,
)
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model import effects, envelope
from moorage.events.model import observations as seen
from moorage.events.model.goal import GoalStatus
from moorage.events.model.slice import Slice
from moorage.events.task_tools import tools
from moorage.events.task_tools.tools import ToolError
from moorage.events.text.cutting import as_json, cut, quoted

MAX_OPEN_CALLS = 32
RESULTS_KEPT = 64
MAX_RESULTS_BYTES = 32 * 1024
CHECK_OUTPUT_BYTES = 6000

_CHANGE_NOTHING = (*tools.READING_TOOLS, "get_goal")


def observe(draft: Draft, observation: seen.CallObservation) -> None:
    calls, request = draft.state.calls, observation.request
    is_known = any(request in call.requests for call in calls.open) or any(
        reply.request == request for reply in calls.replies
    )
    if isinstance(observation, seen.Called):
        if not is_known:
            _open(draft, observation)
    elif is_known:
        draft.emit(CallLeft(request))


def _open(draft: Draft, called: seen.Called) -> None:
    state = draft.state
    can_repeat = called.call_id and called.tool not in _CHANGE_NOTHING
    key = envelope.digest([called.call_id if can_repeat else draft.new_id("call")])[:32]
    is_open, first = state.calls.find(key), dict(state.calls.results).get(key)
    draft.emit(CallOpened(key, called.request, called.tool, called.arguments))
    if first is not None:
        draft.emit(CallAnswered(key, first))
    elif not is_open:
        try:
            arguments = tools.parse(called.tool, called.arguments, tools.offered(state.identity))
            if len(state.calls.open) >= MAX_OPEN_CALLS:
                raise ToolError(f"{MAX_OPEN_CALLS} calls of the host's tools are already open.")
            _run_own(draft, key, arguments)
        except ToolError as error:
            _answer(draft, key, tools.failure(error))


def _answer(draft: Draft, key: str, result: tools.Result) -> None:
    if call := draft.state.calls.find(key):
        kept = not result.failed and call.tool not in _CHANGE_NOTHING
        draft.emit(CallAnswered(key, result.text, result.failed, kept))


def _run_own(draft: Draft, key: str, arguments: tools.Arguments) -> None:
    match arguments:
        case tools.GetGoal():
            _answer_with_goal(draft, key)
        case tools.CreateGoal(objective, budget):
            goals.start_for_agent(draft, objective, budget)
            _answer_with_goal(draft, key)
        case tools.UpdateGoal(status):
            _update_goal(draft, key, status)
        case tools.CompactContext(note):
            _compact(draft, key, note)


def _answer_with_goal(draft: Draft, key: str, check: Mapping[str, object] | None = None) -> None:
    goal = goals.now(draft)
    shown = goal and replace(goal, objective=cut(goal.objective, 1000)) if check else goal
    result = {"goal": shown, "remainingTokens": goal and goal.remaining_tokens}
    _answer(draft, key, tools.Result(as_json(result | ({"check": check} if check else {}))))


def _update_goal(draft: Draft, key: str, status: GoalStatus) -> None:
    if (current := draft.state.goals.current) is None:
        raise ToolError("The session has no goal.")
    if status == "blocked" and current.goal.status not in ("active", "blocked"):
        raise ToolError(f"The goal is {current.goal.status}, and stays so.")
    if current.check:
        raise ToolError("The goal's check is still running. End your turn, and you will be told.")
    if status == "complete" != current.goal.status and current.goal.check:
        draft.emit(CheckBegan(draft.new_name("check"), key))
        return
    goals.set_status(draft, status, "agent")
    _answer_with_goal(draft, key)


def checked(draft: Draft, given: Checked | effects.Ran) -> None:
    current = draft.state.goals.current
    if current is None or current.check is None:
        return
    if isinstance(given, Checked) and given.check_id != current.check.id:
        return
    key, passed = current.check.call_key, given.exit_code == 0
    call, room = draft.state.calls.find(key), CHECK_OUTPUT_BYTES
    while len(quoted(output := cut(given.output, room)).encode()) > CHECK_OUTPUT_BYTES:
        room //= 2
    report = {"passed": passed, "exitCode": given.exit_code, "output": "" if passed else output}
    is_heard = passed or (call is not None and bool(call.requests))
    ended = CheckEnded(given.exit_code, None if is_heard else quoted(report))
    draft.emit(ended if passed else replace(ended, item_id=draft.new_id("note"), output=output))
    if key and passed:
        goals.set_status(draft, "complete", "agent")
    elif not (key or passed or current.is_unchecked):
        goals.set_status(draft, "blocked", "host", words.broken_check(given.exit_code, output))
    _answer_with_goal(draft, key, report)


def _compact(draft: Draft, key: str, note: str) -> None:
    if refusal := context.objection(draft.state, "compact"):
        raise ToolError(refusal.message)
    if draft.state.calls.just_compacted:
        raise ToolError("Your context has only just been compacted.")
    _answer(draft, key, tools.Result(as_json({"compacting": True})))
    draft.emit(CommandQueued(draft.new_id("compact"), "compact", note.strip() or "None."))


def returned(draft: Draft, given: ToolReturned) -> None:
    _answer(draft, given.key, tools.Result(given.text, given.failed))


def react(draft: Draft) -> None:
    """A change that is under way is seen through, so that a repeat of it gets its result."""
    state, current = draft.state, draft.state.goals.current
    for call in state.calls.open:
        is_checked = current and current.check and current.check.call_key == call.key
        is_over = state.turns.open is None and any(map(_ends_turn, draft.events))
        if state.lifecycle.hold:
            _answer(draft, call.key, tools.failure("The session was stopped."))
        elif call.tool in tools.READING_TOOLS and (is_over or not call.requests):
            _answer(draft, call.key, tools.failure("Your turn has ended."))
        elif call.tool not in tools.TOOLBOX and not is_checked:
            _answer(draft, call.key, tools.failure("The user has changed the goal meanwhile."))
        elif is_checked and is_over:
            for request in call.requests:
                draft.emit(CallLeft(request))


def _ends_turn(event: Event) -> bool:
    return isinstance(event, TurnEnded)


def pending(state: State) -> Iterator[effects.Effect]:
    current = state.goals.current
    if current and current.check and current.goal.check and not state.lifecycle.hold:
        check = current.check
        yield effects.Run(check.run_id, state.identity, current.goal.check, check.began_at)
    for call in state.calls.open:
        if call.tool in tools.TOOLBOX:
            yield RunTool(call.key, call.tool, call.arguments, call.opened_at)
    for reply in state.calls.replies if state.process.phase == "ready" else ():
        yield effects.Reply(f"reply:{reply.request}", reply.request, reply.text, reply.failed)


def evolve(calls: Calls, event: Event, at: int) -> Calls:
    match event:
        case CallOpened(key, request, tool, arguments):
            call = calls.find(key) or OpenCall(key, tool, arguments, at, ())
            others = tuple(each for each in calls.open if each.key != key)
            return replace(calls, open=(*others, replace(call, requests=(*call.requests, request))))
        case CallAnswered(key, text, failed, kept) if own := calls.find(key):
            owed = tuple(OwedReply(request, text, failed) for request in own.requests)
            results = _newest((*calls.results, (key, text))) if kept else calls.results
            others = tuple(each for each in calls.open if each.key != key)
            return replace(calls, open=others, replies=calls.replies + owed, results=results)
        case CallLeft(request):
            left = tuple(
                replace(call, requests=tuple(r for r in call.requests if r != request))
                for call in calls.open
            )
            replies = tuple(reply for reply in calls.replies if reply.request != request)
            return replace(calls, open=left, replies=replies)
        case AgentEnded():
            left = tuple(replace(call, requests=()) for call in calls.open)
            return replace(calls, open=left, replies=())
        case CommandQueued(then=then) if then:
            return replace(calls, just_compacted=True)
        case MessageQueued(origin=None) if calls.just_compacted:
            return replace(calls, just_compacted=False)
        case ToolWritten(body=body) if calls.just_compacted:
            return replace(calls, just_compacted=body.name.endswith(tools.COMPACT))
    return calls


def _newest(results: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...]:
    while len(results) > RESULTS_KEPT or sum(len(text) for _, text in results) > MAX_RESULTS_BYTES:
        results = results[1:]
    return results


SLICE = Slice[State](
    "calls",
    evolve,
    folds_frequent=(ToolWritten,),
    inputs={Checked: checked, ToolReturned: returned, seen.CallObservation: observe},
    react=react,
    pending=pending,
    on_reply=lambda draft, run, ran: checked(draft, ran),
    show=show.SHOW,
)
