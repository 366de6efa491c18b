"""A session's pull request: its work is checked and pushed, and then the forge is looked at.

The landing slice says when to push. Between two looks there is only an alarm.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.landing import rules as landing
from moorage.events.decider.landing import words as landing_words
from moorage.events.decider.landing.types import LandingBegan, LandingEnded
from moorage.events.decider.lifecycle.types import ArchivedSet
from moorage.events.decider.pull_requests import show, words
from moorage.events.decider.pull_requests.types import (
    FOLLOWED,
    BranchPushed,
    LookBegan,
    LookEnded,
    Pull,
    PullChecked,
    PullEnded,
    PullFollowed,
    PullRead,
    PushWork,
    ReadPull,
    RemarksPassedOn,
    Terms,
    WorkPushed,
)
from moorage.events.decider.schema import Draft, Event, State
from moorage.events.decider.settings.honouring import sandbox_for_setup
from moorage.events.model import effects
from moorage.events.model.pull_requests import Published, PullRequest, Remark
from moorage.events.model.slice import Slice
from moorage.events.model.stream import Row

LOOKS_PER_DOUBLING, MOST_INTERVALS = 5, 15


def followed(state: State) -> PullRequest | None:
    """Also once a person is needed, since they may well merge it there."""
    shown, record = landing.view(state), state.lifecycle
    if shown is None or shown.state in ("working", "landed", "unchanged"):
        return None
    return None if record.archived or record.deleting else state.pull.current


def _is_in_review(state: State) -> bool:
    shown = landing.view(state)
    return shown is not None and shown.state == "open"


def pending(state: State) -> Iterator[effects.Effect]:
    own, current = state.pull, state.landing.current
    if (under_way := landing.under_way(state)) and current and under_way[0].how == "pr":
        (plan, try_id), check, goal = under_way, landing.check_of(state), state.goals.goal
        has_passed = own.checked is not None and own.checked.try_id == try_id
        is_the_goals = goal and goal.check == check and goal.status == "complete"
        if check and not (has_passed or (is_the_goals and not landing.is_plain(state))):
            sandbox = sandbox_for_setup(state.identity, network=False)
            yield effects.Run(
                f"{try_id}-check", state.identity, check, current.since, None, sandbox
            )
        else:
            named = (plan, landing_words.title(state), check, own.pushed, own.ended)
            yield PushWork(f"push:{try_id}", state.identity, *named)
    elif own.is_looking and own.source and (pull := followed(state)):
        seen = own.seen if _is_in_review(state) else None
        yield ReadPull(f"read:{own.serial}", state.identity, own.source, pull, seen)


def alarms(state: State) -> Iterator[effects.Alarm]:
    if followed(state) and not state.pull.is_looking:
        yield effects.Alarm(f"look:{state.pull.serial}", state.pull.look_at)


def on_reply(draft: Draft, effect: effects.Effect, reply: effects.Result) -> None:
    if isinstance(reply, effects.Ran) and isinstance(effect, effects.Run):
        _checked(draft, effect, reply)
    elif isinstance(reply, WorkPushed):
        _pushed(draft, reply)
    elif isinstance(reply, PullRead) and isinstance(effect, ReadPull):
        _read(draft, effect.pull, reply)


def _checked(draft: Draft, run: effects.Run, ran: effects.Ran) -> None:
    draft.emit(PullChecked(run.id.removesuffix("-check"), run.command, ran.exit_code == 0))
    if ran.exit_code != 0:
        landing.report(draft, "needsPerson", words.failed_check(ran))


def _pushed(draft: Draft, reply: WorkPushed) -> None:
    if reply.published:
        _published(draft, reply.published, reply.terms)
    elif trouble := reply.trouble:
        landing.report(draft, "held" if trouble.passes else "needsPerson", trouble.reason)
    else:
        ending = landing_words.unfinished(reply.unfinished or "")
        if landing.is_plain(draft.state):
            landing.report(draft, "needsPerson", ending.reason)
        else:
            most = reply.terms.most_attempts
            landing.send_back(draft, ending.advice or "", ending.reason or "", most)


def _published(draft: Draft, done: Published, terms: Terms) -> None:
    pull, name = done.pull, f"{done.remote}/{done.source.branch}"
    if pull and done.outcome == "merged":
        _merged(draft, pull, done.commit, is_early=done.is_early)
    elif pull and done.outcome == "closed":
        _closed(draft, pull)
    elif done.commit is None:
        landing.report(draft, "unchanged", f"It changes nothing in {done.base}.", into=done.base)
    else:
        if pull:
            draft.emit(PullFollowed(pull, done.source, draft.now_ms + _wait_ms(terms, 0)))
        if done.outcome == "behind":
            landing.send_back(draft, *words.behind(name, done.commit), terms.most_attempts)
        else:
            draft.emit(BranchPushed(done.commit, done.remote))
            reason = None if pull else words.only_pushed(name)
            landing.report(draft, "open", reason, url=pull.url if pull else None, into=done.base)


def _merged(draft: Draft, pull: PullRequest, commit: str | None, *, is_early: bool) -> None:
    draft.emit(PullEnded(pull.number, merged=True))
    reason = words.MERGED_EARLY if is_early else None
    landing.report(draft, "landed", reason, commit=commit, url=pull.url, into=pull.base)


def _closed(draft: Draft, pull: PullRequest) -> None:
    draft.emit(PullEnded(pull.number, merged=False))
    landing.report(draft, "needsPerson", words.CLOSED, url=pull.url, into=pull.base)


def _read(draft: Draft, pull: PullRequest, reply: PullRead) -> None:
    news, shown = reply.news, landing.view(draft.state)
    if news and news.state == "merged":
        is_early = shown is not None and shown.state in ("sentBack", "held")
        _merged(draft, replace(pull, base=news.base or pull.base), news.commit, is_early=is_early)
    elif news and news.state == "closed":
        _closed(draft, pull)
    else:
        _still_open(draft, reply)


def _still_open(draft: Draft, reply: PullRead) -> None:
    news, trouble, terms = reply.news, reply.trouble, reply.terms
    wait_ms = max(
        _wait_ms(terms, draft.state.pull.quiet), round(trouble.wait_s * 1000) if trouble else 0
    )
    draft.emit(LookEnded(draft.now_ms + wait_ms))
    shown = landing.view(draft.state)
    if shown and shown.state == "open":
        reason = words.not_followed(trouble.reason) if trouble else None
        if news and news.remarks:
            _pass_on(draft, news.remarks, terms)
        elif reason != shown.reason and not (trouble and trouble.passes):
            landing.report(draft, "open", reason)
    # Each look restarts the timer that would unload an idle agent.
    is_idle = draft.now_ms - draft.state.lifecycle.updated_at >= terms.unload_s * 1000
    if is_idle and agent_process.unload_timer(draft.state):
        agent_process.stop(draft, "unload")


def _pass_on(draft: Draft, remarks: tuple[Remark, ...], terms: Terms) -> None:
    """What the agent does not get, since its attempts are spent, is there for a retry."""
    told = words.fitting(remarks)
    landing.send_back(draft, words.advice(told), words.reason(told), terms.most_attempts)
    if (shown := landing.view(draft.state)) and shown.state == "sentBack":
        draft.emit(RemarksPassedOn(tuple(each.key for each in told)))


def _wait_ms(terms: Terms, quiet: int) -> int:
    intervals = min(1 << min(quiet // LOOKS_PER_DOUBLING, 8), MOST_INTERVALS)
    return round(1000 * max(terms.poll_s * intervals, terms.spacing_s))


def evolve(own: Pull, event: Event, at: int) -> Pull:
    match event:
        case PullChecked():
            return replace(own, checked=event)
        case BranchPushed(commit):
            return replace(own, pushed=commit)
        case PullFollowed(pull, source, look_at):
            return replace(
                _between_looks(own), current=pull, source=source, look_at=look_at, quiet=0
            )
        case LookBegan():
            return replace(own, is_looking=True)
        case LookEnded(look_at):
            return replace(_between_looks(own), look_at=look_at, quiet=own.quiet + 1)
        case RemarksPassedOn(keys):
            return replace(own, seen=(*own.seen, *keys))
        case PullEnded(number):
            return replace(_between_looks(own), current=None, ended=(*own.ended, number))
        case LandingBegan() | LandingEnded() | ArchivedSet() if own.current:
            return _between_looks(own)
    return own


def _between_looks(own: Pull) -> Pull:
    return replace(own, is_looking=False, serial=own.serial + 1)


SLICE = Slice[State](
    "pull",
    evolve,
    pending=pending,
    alarms=alarms,
    on_timer=lambda draft, alarm: draft.emit(LookBegan()),
    on_reply=on_reply,
    index=lambda state: [Row(FOLLOWED, "")] if followed(state) else [],
    show=show.SHOW,
)
