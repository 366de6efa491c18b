"""The runner that pushes a branch, and opens and reads its pull request."""

from __future__ import annotations

import random
import threading
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from moorage.actors.errors import LaunchError
from moorage.actors.machine import worktree_plans
from moorage.actors.machine.forge import following, programs, publishing
from moorage.actors.machine.forge.programs import ForgeError
from moorage.actors.machine.forge.publishing import Offer
from moorage.actors.machine.landing import gathering, leftovers, transfers
from moorage.actors.machine.landing.repository import StuckError
from moorage.actors.machine.landing.transfers import Repository
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime.runners import Runner, Scene
from moorage.actors.runtime.shared import Runtime
from moorage.events.decider.pull_requests import description
from moorage.events.decider.pull_requests.types import (
    FOLLOWED,
    PullEffect,
    PullRead,
    PushWork,
    ReadPull,
    Terms,
    WorkPushed,
)
from moorage.events.model.identity import Identity
from moorage.events.model.items import Item, Message
from moorage.events.model.pull_requests import Source, Trouble
from moorage.events.projections.declined import declined_unattended
from moorage.events.text.redaction import Redactor
from moorage.storage import index, queries, reports
from moorage.storage.log import Loaded
from moorage.storage.tables import Transaction

SECONDS_PER_LOOK = 3  # on average, over all the pull requests that are followed
TROUBLES = (ForgeError, HeldUpError, LaunchError, OSError)


class PullRunner(Runner[PullEffect]):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._in_turn = threading.Lock()  # a push that was called off may still be running

    def start(self, loaded: Loaded, effect: PullEffect) -> None:
        self.in_background(lambda: self._outcome(effect))

    def _outcome(self, effect: PullEffect) -> WorkPushed | PullRead | None:
        runtime = self.scene.runtime
        with self._in_turn, suppress(queries.NoSessionError):
            return push(runtime, effect) if isinstance(effect, PushWork) else read(runtime, effect)
        return None


def push(runtime: Runtime, effect: PushWork) -> WorkPushed:
    identity, result = effect.identity, WorkPushed(effect.id, _terms(runtime))
    try:
        work = gathering.to_push(runtime.site, runtime.machine(identity), identity, effect.title)
        done = publishing.publish(runtime.site, identity, _offer(runtime, effect, work))
        if done.commit and done.outcome == "behind":
            _hand_to_agent(runtime, identity, done.source, done.commit)
    except leftovers.UnfinishedError as error:
        return replace(result, unfinished=str(error))
    except TROUBLES as error:
        return replace(result, trouble=_trouble(error))
    return replace(result, published=done)


def read(runtime: Runtime, effect: ReadPull) -> PullRead:
    identity, result = effect.identity, PullRead(effect.id, _terms(runtime))
    try:
        news = following.read(runtime.site, identity, effect.source, effect.pull, effect.seen)
        if news is None:  # all come back at other times, so that they do not meet again
            wait_s = result.terms.spacing_s * random.uniform(1, 2)
            return replace(result, trouble=Trouble("Others are being read.", True, wait_s))
        for each in (each for each in news.remarks if each.kind == "conflict"):
            _hand_to_agent(runtime, identity, effect.source, each.text)
    except TROUBLES as error:
        return replace(result, trouble=_trouble(error))
    return replace(result, news=news)


def _trouble(error: Exception) -> Trouble:
    if isinstance(error, ForgeError):
        return error.trouble
    return Trouble(str(error), passes=not isinstance(error, StuckError))


def _terms(runtime: Runtime) -> Terms:
    with runtime.store.read() as txn:
        others = max(0, len(index.find(txn, FOLLOWED, "")) - 1)
    host = runtime.settings()
    spacing_s, unload_s = SECONDS_PER_LOOK * others, runtime.tuning.unload_delay_seconds
    return Terms(host.land_attempts, host.pull_request_poll_seconds, spacing_s, unload_s)


def _hand_to_agent(runtime: Runtime, identity: Identity, source: Source, commit: str) -> None:
    """Its own repository may be on a node."""
    theirs = Repository(runtime.machine(identity), leftovers.repository_of(identity))
    transfers.copy(identity, commit, Repository(runtime.site, source.repository), theirs)


def _offer(runtime: Runtime, effect: PushWork, work: gathering.Work) -> Offer:
    identity, tree, clone = effect.identity, effect.identity.worktree, effect.identity.clone
    branch = tree.branch if tree else f"moorage/{worktree_plans.short_name(identity)}"
    source = Source(
        work.repository, branch, work.start or work.commit, clone.url if clone else None
    )
    with runtime.store.read() as txn:
        read = queries.pages(txn, identity.session_id)
        items, goal = reports.newest_items(txn, identity.session_id), read.summary.session.goal
        prompts = (row for row in read.journal.rows_from(1) if _is_prompt(row.item))
        first = next((row for row in prompts if not read.journal.was_withdrawn(row.item)), None)
        asked = read.journal.whole(first).body if first else None
        answer = _last_answer(txn, identity.session_id, items)
    user, own = programs.of_user(runtime.site, identity), Redactor([runtime.token])

    def hidden(text: str) -> str:
        return own.text(user.redacted(text))

    task = goal.objective if goal else asked.text if isinstance(asked, Message) else effect.title
    refused = [replace(each, action=hidden(each.action)) for each in declined_unattended(items)]
    body = description.body(
        identity.session_id,
        task=hidden(task),
        done=hidden(answer),
        check=effect.check and hidden(effect.check),
        declined=refused,
        closes=effect.plan.closes,
    )
    named = (description.inert(hidden(effect.title)), body, description.mark(identity.session_id))
    into = effect.plan.into or work.onto
    return Offer(source, work.commit, into, *named, effect.pushed, effect.ended)


def _is_prompt(item: Item) -> bool:
    return isinstance(item.body, Message) and item.body.role == "user"


def _last_answer(txn: Transaction, session_id: str, items: Sequence[Item]) -> str:
    for item in reversed(items):
        if isinstance(item.body, Message) and item.body.role == "assistant":
            whole = queries.pages(txn, session_id).journal.item(item.item_id)
            if whole and isinstance(whole.body, Message) and whole.body.text.strip():
                return whole.body.text
    return ""
