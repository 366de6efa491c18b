"""Each function takes the safeguard of its name out of the product."""

import dataclasses

from msgspec.structs import replace

from moorage.actors.codecs import link
from moorage.actors.runtime import commands
from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.approvals import rules as approvals
from moorage.events.decider.children import rules as children
from moorage.events.decider.children.types import SetArchived
from moorage.events.decider.cleanup import removals
from moorage.events.decider.cleanup import rules as cleanup
from moorage.events.decider.cleanup.types import CLEANUP_ADDRESS, RemovalDue
from moorage.events.decider.context.types import UsageCounted
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.goals import rules as goals
from moorage.events.decider.goals.types import Check
from moorage.events.decider.guardian import as_reviewer
from moorage.events.decider.guardian import rules as guardian
from moorage.events.decider.guardian.types import Consult
from moorage.events.decider.imports import rules as imports
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.settings.types import Bindings
from moorage.events.decider.tool_calls import rules as tool_calls
from moorage.events.decider.turns.types import TurnEnded
from moorage.events.model.goal import GoalResult
from moorage.events.model.tasks import Standing
from moorage.storage import index, ledger, log, pages, queries, slots, tasks, views
from tests.simulation.world import World


def wrap(monkeypatch, owner, name, wrapper):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **more: wrapper(original, *args, **more))


def the_ledger(patch):
    patch.setattr(ledger, "admit", lambda *_: None)


def the_history_lookup(patch):
    wrap(
        patch,
        delivery,
        "_conclude_lookup",
        lambda f, draft, lookup, _, **k: f(draft, lookup, {}, **k),
    )


def the_stored_spool_offset(patch):
    wrap(patch, link, "restore", lambda f, live: replace(f(live), offset=0))


def writing_again_after_a_crash(patch):
    wrap(patch, link, "restore", lambda f, live: replace(f(live), unsent=()))


def passing_on_the_chosen_option(patch):
    wrap(patch, approvals, "OwedAnswer", lambda f, request, _, *more: f(request, "accept", *more))


def checking_what_a_subscriber_holds(patch):
    wrap(patch, pages.Journal, "appended", lambda f, self, item, after=0: f(self, item))


def projecting_from_the_log_alone(patch):
    wrap(
        patch,
        views,
        "project",
        lambda f, txn, stream, address, c, *states: f(
            txn, stream, address, replace(c, at=World.current.now_ms), *states
        ),
    )


def heeding_news_during_a_review(patch):
    wrap(
        patch,
        guardian,
        "_conclude",
        lambda f, d, review, given: f(d, replace(review, news=0), given),
    )


def taking_a_reviewer_back(patch):
    def consult(draft, given):
        after = as_reviewer.point(draft.state) or given.after
        return as_reviewer.consult(draft, replace(given, after=after))

    patch.setitem(SESSION._handlers, Consult, [consult])


def holding_back_the_answer_to_a_pause(patch):
    def at_once(draft):
        for operation_id, kind in draft.state.goals.held:
            operations.settle(draft, operation_id, GoalResult(kind, goals.now(draft)))

    patch.setattr(goals, "answer_held", at_once)


def adding_instructions_to_the_history(patch):
    patch.setattr(Bindings, "owes_instructions", False)


def knowing_a_repeated_call(patch):
    wrap(
        patch, tool_calls, "_open", lambda f, draft, called: f(draft, replace(called, call_id=None))
    )


def picking_up_first(patch):
    patch.setattr(imports, "waits_for_transcript", lambda *_: False)


# Logs


def deciding_a_removal_from_the_log_alone(patch):
    wrap(patch, removals, "Removal", lambda f, *fields: f(*fields[:-1], World.current.now_ms))


def projecting_the_cleanup_from_its_log_alone(patch):
    def project(original, txn, stream, address, commit, *states):
        at = World.current.now_ms if address == CLEANUP_ADDRESS else commit.at
        original(txn, stream, address, replace(commit, at=at), *states)

    wrap(patch, views, "project", project)


def a_whole_snapshot(patch):
    def snapshot(original, *args):
        state = original(*args)
        return replace(state, lifecycle=replace(state.lifecycle, created_at=0))

    wrap(patch, log, "_snapshot", snapshot)


def naming_a_frequent_event(patch):
    folds = [fold for fold in SESSION._frequent[UsageCounted] if fold[0] != "goals"]
    patch.setitem(SESSION._frequent, UsageCounted, folds)


def words_for_the_end_of_a_turn(patch):
    silent = dataclasses.replace(SESSION.shows[TurnEnded], words=lambda *_: None)
    patch.setitem(SESSION.shows, TurnEnded, silent)


def counting_the_tries_of_a_removal(patch):
    wrap(patch, removals, "RemoveFiles", lambda f, name, *more: f(name.rpartition(":")[0], *more))


def the_ledger_for_what_is_told(patch):
    def admit(original, txn, address, operation, *more):
        return None if operation.is_hosts else original(txn, address, operation, *more)

    wrap(patch, ledger, "admit", admit)


# Runs and alarms


def a_new_run_after_a_hold(patch):
    patch.setattr(Check, "run_id", property(lambda check: check.id))


def keeping_a_commands_output(patch):
    patch.setattr(commands._Follower, "_keep", lambda *_: None)


def reading_an_alarms_time(patch):
    wrap(patch, index, "alarms", lambda f, txn: ((replace(a, at_ms=0), key) for a, key in f(txn)))


def alarms_in_the_index(patch):
    patch.setattr(index, "alarms", lambda _: ())


def taking_back_an_alarm_that_has_fired(patch):
    patch.setitem(vars(removals.SLICE), "on_timer", lambda draft, _: draft.emit(RemovalDue("")))


def resting_until_an_alarm(patch):
    wrap(patch, SESSION, "is_at_rest", lambda f, state: f(state) and not any(SESSION.alarms(state)))


# Archiving


def listing_a_child_that_is_being_made(patch):
    wrap(patch, queries, "children", lambda f, *args: [each for each in f(*args) if each.exists])


def sparing_a_working_fork(patch):
    patch.setattr(children, "_is_a_working_fork", lambda _: False)


def asking_what_a_child_was_archived_with(patch):
    def set_archived(draft, given):
        given = given if given.archived else replace(given, along_with=None)
        return children.set_archived(draft, given)

    patch.setitem(SESSION._handlers, SetArchived, [set_archived])


def noting_what_a_child_was_archived_with(patch):
    wrap(patch, children, "ArchivedSet", lambda f, archived, _: f(archived))


def letting_an_unarchiving_pass_a_reviewer(patch):
    patch.setattr(as_reviewer, "SetArchived", type("Nothing", (), {}))


# Deleting


def staying_awake_until_the_erasure(patch):
    wrap(patch, SESSION, "is_at_rest", lambda f, state: f(state) or bool(state.erasure))


def deleting_the_reviewers(patch):
    patch.setattr(children, "delete_reviewers", lambda _: None)


def looking_for_others_in_the_files(patch):
    patch.setattr(queries, "own_files", lambda txn, session_id, *files: files)


def passing_on_whether_it_was_forced(patch):
    wrap(patch, cleanup, "Remove", lambda f, *fields: f(*fields[:-1], True))


def telling_the_cleanup(patch):
    patch.setattr(cleanup, "_files", lambda _: None)


def seeing_that_a_removal_is_done(patch):
    patch.setattr(removals, "is_done_for_now", lambda *_: False)


def unloading_an_idle_agent(patch):
    patch.setattr(agent_process, "unload_timer", lambda _: None)


def counting_who_works(patch):
    wrap(patch, slots, "room", lambda f, *given: f(*given)._replace(working={}))


def heeding_the_pause(patch):
    patch.setattr(slots, "is_paused", lambda txn: False)


def waiting_for_a_prerequisites_end(patch):
    patch.setattr(queries, "standing", lambda *_: Standing("ready", is_done=True))


def looking_for_prerequisites_at_launch(patch):
    patch.setattr(tasks, "awaited", lambda txn: ())
