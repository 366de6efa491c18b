"""What a notification says."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from moorage.events.decider.triggers.rules import failure
from moorage.events.model.items import Approval, Body, Final, Question, Status, Turn, TurnError
from moorage.events.projections.notifications import BATCH, PAUSE, STANDING, Occasion
from moorage.events.text.cutting import clip, one_line
from moorage.events.text.wording import OUTCOME_WORDS, bare_command, name_of, printable, short_id
from moorage.ops.protocol import Notice
from moorage.storage import log, queries, tasks
from moorage.storage.errors import DamagedError
from moorage.storage.tables import Transaction

TEXT_CHARS = 300
DIGEST_TEXT_CHARS = 100

_HEADLINES = {
    "needs_person": "Needs you",
    "finished": "Finished",
    "failed": "Failed",
    "stalled": "Stalled",
    "goal_ended": "Goal ended",
}
# What chat services take for a mention, a tag or a link with a text of its own.
_COULD_ACT = re.compile(r"[<@\]]")


def notices(txn: Transaction, occasions: Sequence[tuple[int, Occasion]]) -> Iterator[Notice]:
    """But not of a session that is gone, or of a request that has been answered."""
    for number, occasion in occasions:
        with suppress(queries.NoSessionError, DamagedError):
            name, text = _of_the_queue(txn, occasion) or _of_a_session(txn, occasion)
            if text is not None:
                title = f"{_HEADLINES[occasion.kind]}: {name}"
                shown = (printable(title), printable(clip(one_line(text), TEXT_CHARS)))
                yield Notice(number, occasion.kind, occasion.session_id, occasion.at, *shown)


def _of_the_queue(txn: Transaction, occasion: Occasion) -> tuple[str, str | None] | None:
    if not occasion.session_id:
        failed = failure(log.load_any(txn, occasion.item_id).state.trigger)
        _, kind, name = occasion.item_id.split(":")
        said = f"It could not start a task. {failed.reason}" if failed else None
        return f"the {kind} {name}", said
    if occasion.item_id == PAUSE:
        pause = tasks.pause(txn)
        advice = "Mend that, and run `moorage queue resume`."
        return "the queue is paused", f"{advice} {pause.reason}" if pause else None
    if not occasion.item_id.startswith(BATCH):
        return None
    _, batch_id, since = occasion.item_id.split(":")
    own = [each.task for each in tasks.of_batch(txn, batch_id, int(since)) if each.task]
    counts = Counter[str](each.standing.outcome for each in own)
    parts = [f"{words}: {counts[key]}" for key, words in OUTCOME_WORDS.items() if key in counts]
    name = next((each.batch.name for each in own if each.batch), "")
    return (
        f"the {'webhook' if any(each.trigger for each in own) else 'batch'} {name}",
        f"{', '.join(parts).capitalize()}. See `moorage report`." if own else None,
    )


def _of_a_session(txn: Transaction, occasion: Occasion) -> tuple[str, str | None]:
    pages = queries.pages(txn, occasion.session_id)
    session = pages.summary.session
    name = name_of(session) or short_id(session.session_id)
    if occasion.item_id.startswith(STANDING):
        own = queries.standing(txn, session)
        if occasion.item_id != STANDING + own.outcome:
            return name, None
        return name, own.reason or f"It has landed on {session.landing and session.landing.into}."
    if sent := pages.journal.submission(occasion.item_id.removeprefix("host:")):
        return name, f"Not delivered: {sent.reason}"
    item = pages.journal.item(occasion.item_id)
    return name, _text(item.body, occasion.kind) if item else None


def _text(body: Body, kind: str) -> str | None:
    match body:
        case Approval() | Question() if body.resolution.state != "pending":
            return None
        case Approval():
            return f"{body.title} {bare_command(body.detail or '')}"
        case Question():
            return body.question
        case Status() if kind == "stalled":
            return "The agent has gone silent in the middle of a turn."
        case Status(turn_lifecycle=Turn(error=TurnError(message))):
            return message
        case Status(turn_lifecycle=Turn(final=Final(answer))):
            return answer
        case Status():
            return body.text
    return None


def message(told: Sequence[Notice], base_url: str, *, details: bool) -> tuple[str, str]:
    """A title and a body for another service. Several notices make one digest."""

    def title_of(notice: Notice) -> str:
        bare = f"{_HEADLINES[notice.kind]}: {short_id(notice.session_id) or 'a task'}"
        return _inert(notice.title) if details else bare

    if len(told) == 1:
        page = f"s/{told[0].session_id}" if told[0].session_id else "triggers"
        lines = [_inert(told[0].text) * details, f"{base_url}/#/{page}"]
        return title_of(told[0]), "\n".join(filter(None, lines))
    lines = [
        title_of(each) + f" – {_inert(clip(each.text, DIGEST_TEXT_CHARS))}" * details
        for each in told
    ]
    return f"{len(told)} notifications", "\n".join([*lines, f"{base_url}/"])


def _inert(text: str) -> str:
    return _COULD_ACT.sub(lambda found: f"{found[0]}\u2060", text)
