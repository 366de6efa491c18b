"""Run more seeds with `--seeds FIRST:END -s`, which also prints how often each fault struck."""

import shutil
from collections import Counter

import pytest
from msgspec.structs import replace

from moorage.actors.codecs import link
from moorage.events.decider.approvals import rules as approvals
from moorage.events.decider.delivery import rules as delivery
from moorage.events.decider.goals import rules as goals
from moorage.events.decider.guardian import as_reviewer
from moorage.events.decider.guardian import rules as guardian
from moorage.events.decider.guardian.types import Consult
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.operations import rules as operations
from moorage.events.decider.settings.types import Bindings
from moorage.events.decider.tool_calls import rules as tool_calls
from moorage.events.model.goal import GoalResult
from moorage.storage import ledger, pages, views
from tests.simulation import world
from tests.simulation.conversation import Conversation
from tests.simulation.world import BrokenInvariantError, World


@pytest.fixture
def simulate(monkeypatch, tmp_path):
    world.install(monkeypatch)

    def simulate(seeds):
        faults = Counter()
        for seed in seeds:
            try:
                faults.update(World(Conversation, seed, tmp_path / "log").run())
            except Exception as error:
                error.add_note(f"Repeat it with --seeds {seed}:{seed + 1}")
                raise
            shutil.rmtree(tmp_path / "log")
        return faults

    return simulate


@pytest.mark.timeout(0)
def test_the_invariants_hold_under_every_fault(simulate, request):
    seeds = range(*map(int, request.config.getoption("--seeds").split(":")))
    faults = simulate(seeds)
    print("".join(f"\n{count:>9} {name}" for name, count in sorted(faults.items())))
    assert len(seeds) < 100 or all(faults.values())


def test_a_seed_repeats_exactly(simulate):
    assert simulate([7]) == simulate([7])


def wrap(monkeypatch, owner, name, wrapper):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **more: wrapper(original, *args, **more))


def without_the_ledger(patch):
    patch.setattr(ledger, "admit", lambda *_: None)


def without_the_history_lookup(patch):
    wrap(
        patch,
        delivery,
        "_conclude_lookup",
        lambda f, draft, lookup, _, **k: f(draft, lookup, {}, **k),
    )


def without_the_stored_spool_offset(patch):
    wrap(patch, link, "restore", lambda f, live: replace(f(live), offset=0))


def without_writing_again_after_a_crash(patch):
    wrap(patch, link, "restore", lambda f, live: replace(f(live), unsent=()))


def without_passing_on_the_chosen_option(patch):
    wrap(patch, approvals, "OwedAnswer", lambda f, request, _, *more: f(request, "accept", *more))


def without_checking_what_a_subscriber_holds(patch):
    wrap(patch, pages.Journal, "appended", lambda f, self, item, after=0: f(self, item))


def without_projecting_from_the_log_alone(patch):
    wrap(
        patch,
        views,
        "project",
        lambda f, txn, stream, address, c, *states: f(
            txn, stream, address, replace(c, at=World.current.now_ms), *states
        ),
    )


def without_heeding_news_during_a_review(patch):
    wrap(
        patch,
        guardian,
        "_conclude",
        lambda f, d, review, given: f(d, replace(review, news=0), given),
    )


def without_taking_a_reviewer_back(patch):
    def consult(draft, given):
        after = as_reviewer.point(draft.state) or given.after
        return as_reviewer.consult(draft, replace(given, after=after))

    patch.setitem(SESSION._handlers, Consult, [consult])


def without_holding_back_the_answer_to_a_pause(patch):
    def at_once(draft):
        for operation_id, kind in draft.state.goals.held:
            operations.settle(draft, operation_id, GoalResult(kind, goals.now(draft)))

    patch.setattr(goals, "answer_held", at_once)


def without_adding_instructions_to_the_history(patch):
    patch.setattr(Bindings, "owes_instructions", False)


def without_knowing_a_repeated_call(patch):
    wrap(
        patch, tool_calls, "_open", lambda f, draft, called: f(draft, replace(called, call_id=None))
    )


# Few seeds pause a goal, or lose an agent, in the instant that counts.
SEEDS = {
    without_holding_back_the_answer_to_a_pause: range(286, 1500, 3),
    without_the_history_lookup: range(143, 1000),
}


@pytest.mark.parametrize(
    ("remove_safeguard", "invariant"),
    [
        (without_the_ledger, "nothing reaches the agent twice"),
        (without_the_history_lookup, "nothing reaches the agent twice"),
        (without_the_stored_spool_offset, "the journal has exactly the agent's text"),
        (without_writing_again_after_a_crash, "no committed frame is skipped"),
        (without_passing_on_the_chosen_option, "no action runs unapproved"),
        (without_checking_what_a_subscriber_holds, "every subscriber converges"),
        (without_projecting_from_the_log_alone, "rebuilt views equal live ones"),
        (without_heeding_news_during_a_review, "an allow has weighed every message"),
        (without_taking_a_reviewer_back, "a reviewer remembers only the reviews that counted"),
        (without_holding_back_the_answer_to_a_pause, "no goal turn follows an answered pause"),
        (without_adding_instructions_to_the_history, "a turn has the instructions in force"),
        (without_knowing_a_repeated_call, "nothing reaches the agent twice"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_it_notices_a_missing_safeguard(simulate, monkeypatch, remove_safeguard, invariant):
    remove_safeguard(monkeypatch)
    with pytest.raises(BrokenInvariantError) as broken:
        simulate(SEEDS.get(remove_safeguard, range(300)))
    print(broken.value)
    assert broken.value.invariant == invariant
