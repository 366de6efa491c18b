"""Run more seeds with `--seeds FIRST:END -s`, which also prints how often each fault struck."""

import shutil
from collections import Counter

import pytest

from tests.simulation import landing_safeguards, without, world
from tests.simulation.acp import OverAcp
from tests.simulation.backlog import Backlog
from tests.simulation.conversation import Conversation
from tests.simulation.landings import Landings
from tests.simulation.tree import Tree
from tests.simulation.unattended import Unattended
from tests.simulation.world import BrokenInvariantError, World

STORIES = (Conversation, OverAcp, Unattended, Tree, Backlog)

# A fault is listed once it could have struck, but most outcomes only once they have come about.
OUTCOMES = (
    *("turns success", "turns failure", "turns cancellation", "turns over ACP", "commands run"),
    *("messages accepted", "messages rejected", "handoffs", "messages picked up"),
    *("reviews approved", "reviews denied", "reviews aborted", "reviews timedOut", "forks"),
    *("goals complete", "goals blocked", "goals budgetLimited", "goals usageLimited", "threads"),
    *("runs ended", "runs lost", "runs out of time", "runs attached to again"),
    *("alarms of a session", "alarms of a cleanup", "alarms missed in an outage"),
    *("alarms awaited with no actor", "replays of a session", "replays of a cleanup"),
    *("archived along: threads", "archived along: threads of threads", "archived along: forks"),
    *("archived along: reviewers", "forks left at work", "archivings that wait for a child"),
    *("brought back along", "left archived", "sessions that never started"),
    *("deletions with reviewers", "deletions without reviewers", "deletions in a shared worktree"),
    *("tasks admitted", "tasks admitted after others", "tasks held up", "tasks retried"),
    *("landings landed", "landings held", "landings sentBack", "landings needsPerson", "conflicts"),
    *("worktrees removed", "worktrees discarded", "worktrees spared", "removals postponed"),
)


@pytest.fixture
def simulate(monkeypatch, tmp_path):
    world.install(monkeypatch)

    def simulate(stories, seeds):
        faults = Counter()
        for seed in seeds:
            for story in stories:
                try:
                    faults.update(World(story, seed, tmp_path / "log").run())
                except Exception as error:
                    error.add_note(f"In {story.__name__}. Repeat it with --seeds {seed}:{seed + 1}")
                    raise
                shutil.rmtree(tmp_path / "log")
        return faults

    return simulate


@pytest.mark.timeout(0)
def test_the_invariants_hold_under_every_fault(simulate, request):
    seeds = range(*map(int, request.config.getoption("--seeds").split(":")))
    faults = Counter({f"({outcome})": 0 for outcome in OUTCOMES})
    faults.update(simulate(STORIES, seeds))
    faults.update(simulate([Landings], seeds[::5]))  # each run of it is long
    print("".join(f"\n{count:>9} {name}" for name, count in sorted(faults.items())))
    assert len(seeds) < 100 or [name for name, count in faults.items() if not count] == []


def test_a_seed_repeats_exactly(simulate):
    assert simulate(STORIES, [7]) == simulate(STORIES, [7])


CASES = {
    Conversation: {
        without.the_ledger: "nothing reaches the agent twice",
        without.the_history_lookup: "nothing reaches the agent twice",
        without.the_stored_spool_offset: "the journal has exactly the agent's text",
        without.writing_again_after_a_crash: "no committed frame is skipped",
        without.passing_on_the_chosen_option: "no action runs unapproved",
        without.checking_what_a_subscriber_holds: "every subscriber converges",
        without.projecting_from_the_log_alone: "rebuilt views equal live ones",
        without.heeding_news_during_a_review: "an allow has weighed every message",
        without.taking_a_reviewer_back: "a reviewer remembers only the reviews that counted",
        without.holding_back_the_answer_to_a_pause: "no goal turn follows an answered pause",
        without.adding_instructions_to_the_history: "a turn has the instructions in force",
        without.knowing_a_repeated_call: "nothing reaches the agent twice",
        without.picking_up_first: "what was said elsewhere comes first, once",
    },
    OverAcp: {
        without.the_history_lookup: "nothing reaches the agent twice",
        without.a_whole_snapshot: "a stream loads as its whole log folds",
    },
    Unattended: {
        without.words_for_the_end_of_a_turn: "each event has words",
        without.naming_a_frequent_event: "the short path folds the same",
        without.a_new_run_after_a_hold: "a command runs at most once",
        without.keeping_a_commands_output: "a command's result is recorded",
        without.reading_an_alarms_time: "no alarm fires early",
        without.alarms_in_the_index: "an alarm that is due fires",
        without.resting_until_an_alarm: "no actor is kept only to wait",
    },
    Backlog: {
        without.counting_who_works: "no task is admitted over the limit",
        without.heeding_the_pause: "nothing starts in a pause",
        without.waiting_for_a_prerequisites_end: "a task starts after its prerequisites",
        without.looking_for_prerequisites_at_launch: "every task gets its turn",
    },
    Landings: {
        landing_safeguards.a_shared_line: "one landing has the branch at a time",
        landing_safeguards.heeding_the_check: "the branch only moves to a commit that passed",
        landing_safeguards.resting_once_it_has_landed: "each landable task lands once",
    },
    Tree: {
        without.taking_back_an_alarm_that_has_fired: "an alarm fires once",
        without.deciding_a_removal_from_the_log_alone: "a replay decides the same",
        without.projecting_the_cleanup_from_its_log_alone: "rebuilt views equal live ones",
        without.counting_the_tries_of_a_removal: "an effect that is over never comes back",
        without.the_ledger_for_what_is_told: "each Tell acts once",
        without.listing_a_child_that_is_being_made: "archiving reaches every descendant",
        without.sparing_a_working_fork: "a fork at work is left alone",
        without.asking_what_a_child_was_archived_with: "unarchiving brings back only its own",
        without.noting_what_a_child_was_archived_with: "unarchiving brings back all its own",
        without.letting_an_unarchiving_pass_a_reviewer: "no child refuses its parent for nothing",
        without.staying_awake_until_the_erasure: "a delete on record finishes",
        without.deleting_the_reviewers: "reviewers go before their parent",
        without.looking_for_others_in_the_files: "no files go while a session works in them",
        without.passing_on_whether_it_was_forced: "unsaved work goes only by force",
        without.telling_the_cleanup: "files are removed in the end",
        without.seeing_that_a_removal_is_done: "every request is answered",
        without.unloading_an_idle_agent: "nothing stays awake",
    },
}

# Few seeds show these, so each search begins at the one that last did. A change may move that on.
SEEDS = {
    (Conversation, without.the_history_lookup): (1044, 1776, *range(0, 3000, 3)),
    (Conversation, without.holding_back_the_answer_to_a_pause): range(76, 3000, 3),
    (Conversation, without.knowing_a_repeated_call): range(85, 1000, 3),
    (Conversation, without.heeding_news_during_a_review): range(59, 1000, 3),
    (Conversation, without.taking_a_reviewer_back): range(80, 1000, 3),
    (Conversation, without.writing_again_after_a_crash): range(16, 300),
    (Backlog, without.looking_for_prerequisites_at_launch): range(11, 300),
    (Tree, without.passing_on_whether_it_was_forced): range(81, 300),
}


@pytest.mark.parametrize(
    ("story", "remove_safeguard"),
    [(story, case) for story, cases in CASES.items() for case in cases],
    ids=lambda value: value.__name__,
)
def test_it_notices_a_missing_safeguard(simulate, monkeypatch, story, remove_safeguard):
    remove_safeguard(monkeypatch)
    with pytest.raises(BrokenInvariantError) as broken:
        simulate([story], SEEDS.get((story, remove_safeguard), range(300)))
    print(broken.value)
    assert broken.value.invariant == CASES[story][remove_safeguard]
