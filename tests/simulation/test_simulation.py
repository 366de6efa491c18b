"""Run more seeds with `--seeds FIRST:END -s`, or very many with `python -m tests.simulation`."""

import itertools
import random
import time

import pytest

from moorage.actors.codecs.registry import CODECS
from moorage.events.decider.kinds import KINDS, kind_of
from tests.simulation import landing_safeguards, planted, without, world
from tests.simulation.__main__ import main
from tests.simulation.backlog import Backlog
from tests.simulation.conversation import Conversation
from tests.simulation.histories import STORIES, History, codecs_of, history_of
from tests.simulation.landings import Landings
from tests.simulation.tally import Tally
from tests.simulation.tree import Tree
from tests.simulation.triggers import ONE_TASK
from tests.simulation.unattended import Unattended
from tests.simulation.world import BrokenInvariantError

# A fault is listed once it could have struck, but most outcomes only once they have come about.
OUTCOMES = (
    *("turns success", "turns failure", "turns cancellation", "commands run"),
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
    *("schedule runs started", "schedule runs skipped", "schedule runs missed"),
    *("deliveries started", "deliveries repeated", "alarms of a trigger", "loops started again"),
    *("worktrees removed", "worktrees discarded", "worktrees spared", "removals postponed"),
)


@pytest.fixture
def play(monkeypatch):
    with world.playground(monkeypatch) as play:
        yield play


@pytest.mark.timeout(0)
def test_the_invariants_hold_under_every_fault(play, request):
    """Each seed has half of the stories, at their full length."""
    seeds, tally = range(*map(int, request.config.getoption("--seeds").split(":"))), Tally()
    began = time.process_time()
    for seed in seeds:
        chance = random.Random(f"stories {seed}")
        for story in chance.sample(STORIES, len(STORIES) // 2):
            tally.add(play(History(seed, story, chance.choice(codecs_of(story)))))
    tally.seconds = time.process_time() - began
    print(tally)
    counts = dict.fromkeys(OUTCOMES, 0) | tally.of("outcome") | tally.of("fault")
    assert len(seeds) < 300 or [name for name, count in counts.items() if not count] == []


def test_each_kind_of_stream_and_each_codec_has_a_story(play):
    kinds, codecs = set(), set()
    for seed in range(40):
        for story in STORIES:
            own = codecs_of(story)
            played = play(History(seed, story, own[(seed + STORIES.index(story)) % len(own)], 0.5))
            kinds |= {kind_of(address).name for address, _ in played.logs.changes}
            keepers = (each for each in played.node.keepers.values() if each.agent)
            codecs |= {each.opening.identity.provider for each in keepers if each.agent.thread}
            if (kinds, codecs) == (set(KINDS), set(CODECS)):
                return
    pytest.fail(f"These have none: {set(KINDS) - kinds | set(CODECS) - codecs}")


def test_a_seed_repeats_exactly(play):
    for story, codec in zip(STORIES, itertools.cycle(reversed(CODECS))):
        history = History(7, story, codec if codec in codecs_of(story) else "codex", 0.3)
        first, again = play(history), play(history)
        assert (first.steps, first.faults) == (again.steps, again.faults)


def test_the_command_adds_up_its_runs_and_goes_on_after_a_failure(monkeypatch, tmp_path, capsys):
    tally = ["--tally", str(tmp_path / "tally")]
    assert not main(["0:40", *tally])
    without.words_for_the_end_of_a_turn(monkeypatch)
    seed = next(n for n in itertools.count(40) if history_of(n).story is Conversation)
    assert main([f"{seed}:{seed + 5}", *tally])
    said = capsys.readouterr().out
    assert f"Seed {seed}, Conversation" in said
    passed, _, _, failed, *_ = said.splitlines()[-1].split()
    assert (int(passed) + int(failed), int(failed) > 1) == (45, True)


def first_broken(play, histories):
    with pytest.raises(BrokenInvariantError) as broken:  # noqa: PT012
        for history in histories:
            play(history)
    print(broken.value)
    return broken.value.invariant


ONCE, KEPT = "nothing reaches the agent twice", "an accepted message is in the agent's history"
READ = "a turn that succeeds has read each steer"
# What each breaks, and the first seed of the long run that shows it. A change may move that.
PLANTED = {
    planted.claude_code_is_trusted_to_save_at_once: (KEPT, 41),
    planted.a_steer_is_overlooked_in_claude_codes_transcript: (ONCE, 8915),
    planted.opencodes_loop_is_not_started_for_a_late_steer: (READ, 239),
    planted.a_slot_is_known_by_its_firing_and_not_its_time: (ONE_TASK, 5504),
    planted.a_delivery_is_known_by_its_unsigned_id: (ONE_TASK, 27),
}


@pytest.mark.parametrize("plant", PLANTED, ids=lambda plant: plant.__name__)
def test_it_finds_a_planted_fault(play, monkeypatch, plant):
    invariant, seed = PLANTED[plant]
    plant(monkeypatch)
    # If the seed no longer shows it, those of the same story and codec are the likeliest to.
    like = (each for each in map(history_of, range(100_000)) if each[1:3] == history_of(seed)[1:3])
    whole = (each._replace(length=1) for each in itertools.islice(like, 300))
    assert first_broken(play, itertools.chain([history_of(seed)], whole)) == invariant


CASES = {
    (Conversation, "codex"): {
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
    (Conversation, "acp"): {
        without.the_history_lookup: "nothing reaches the agent twice",
        without.a_whole_snapshot: "a stream loads as its whole log folds",
    },
    (Unattended, "codex"): {
        without.words_for_the_end_of_a_turn: "each event has words",
        without.naming_a_frequent_event: "the short path folds the same",
        without.a_new_run_after_a_hold: "a command runs at most once",
        without.keeping_a_commands_output: "a command's result is recorded",
        without.reading_an_alarms_time: "no alarm fires early",
        without.alarms_in_the_index: "an alarm that is due fires",
        without.resting_until_an_alarm: "no actor is kept only to wait",
    },
    (Backlog, "codex"): {
        without.counting_who_works: "no task is admitted over the limit",
        without.heeding_the_pause: "nothing starts in a pause",
        without.waiting_for_a_prerequisites_end: "a task starts after its prerequisites",
        without.looking_for_prerequisites_at_launch: "every task gets its turn",
    },
    (Landings, "codex"): {
        landing_safeguards.a_shared_line: "one landing has the branch at a time",
        landing_safeguards.heeding_the_check: "the branch only moves to a commit that passed",
        landing_safeguards.resting_once_it_has_landed: "each landable task lands once",
    },
    (Tree, "codex"): {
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

# The first seed that shows each, where that is not among the first few. A change may move it.
SEEDS = {
    ("codex", without.the_history_lookup): 279,
    ("codex", without.heeding_news_during_a_review): 8,
    ("codex", without.taking_a_reviewer_back): 11,
    ("codex", without.holding_back_the_answer_to_a_pause): 70,
    ("codex", without.knowing_a_repeated_call): 13,
    ("acp", without.the_history_lookup): 78,
    ("codex", without.a_new_run_after_a_hold): 75,
    ("codex", without.reading_an_alarms_time): 11,
    ("codex", without.alarms_in_the_index): 5,
    ("codex", without.resting_until_an_alarm): 5,
    ("codex", without.looking_for_prerequisites_at_launch): 17,
    ("codex", without.taking_back_an_alarm_that_has_fired): 4,
    ("codex", without.counting_the_tries_of_a_removal): 4,
    ("codex", without.the_ledger_for_what_is_told): 3,
    ("codex", without.letting_an_unarchiving_pass_a_reviewer): 5,
    ("codex", without.staying_awake_until_the_erasure): 7,
    ("codex", without.deleting_the_reviewers): 5,
    ("codex", without.passing_on_whether_it_was_forced): 111,
    ("codex", without.telling_the_cleanup): 9,
}


@pytest.mark.parametrize(
    ("story", "codec", "remove_safeguard"),
    [(*setting, case) for setting, cases in CASES.items() for case in cases],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_it_notices_a_missing_safeguard(play, monkeypatch, story, codec, remove_safeguard):
    remove_safeguard(monkeypatch)
    # Every third seed has the same features, such as goals or the Guardian.
    pinned = SEEDS.get((codec, remove_safeguard))
    seeds = range(3000) if pinned is None else (pinned, *range(pinned % 3, 3000, 3))
    invariant = first_broken(play, (History(seed, story, codec) for seed in seeds))
    assert invariant == CASES[story, codec][remove_safeguard]
