"""Which tests CI has no time for. `make proof` runs them all, with `--thorough`."""

import re

# These agents take seconds to start. CI runs on each the tests that are named here, and any test
# that would otherwise run on no agent at all.
EVERY_AGENT = ("test_a_turn_gives_the_same_journal",)
ON_DEAR_AGENTS = {
    "opencode": (
        "test_killing_the_host_loses",
        "test_a_denial_holds",
        "test_input_during_a_turn",
        "test_an_interrupt_ends_the_running",
        "test_what_is_allowed_runs_once",
        "test_a_command_can_do_what",
        "test_a_command_runs_only_when_it_is_picked",
        "test_a_spent_quota",
    ),
    "acp": ("test_a_command_can_do_what",),
    "codex-acp": ("test_killing_the_host_loses", "test_a_denial_holds", "test_the_journal_and"),
    "claude-acp": ("test_the_journal_and",),
    "gemini": ("test_the_journal_and",),
    "qwen": (),
}

# Patterns of node ids. CI covers the feature of each with a quicker test, or on another agent.
LEFT_OUT = (
    # The contract runs with Codex on a node, and with the others on the host's machine.
    r"test_contract\.py.*\[codex]",
    r"test_remote_contract\.py.*\[(?!codex])",
    r"test_remote_contract\.py::test_(?!a_turn_gives|killing_the_host|a_killed_agent)",
    r"test_a_rewound_agent_has.*\[(?!claude])",
    r"test_a_folder_that_is_gone.*\[(?!claude])",
    r"test_(no_tool_gets|a_long_output_shows|nothing_is_changed_until).*\[claude]",
    r"test_scripting\.py.*\[(?!codex])",
    r"test_each_checkpoint_restores.*\[(?![0-3]])",
    r"test_a_clone_is_set_up",
    r"test_large_files_land",
    r"test_tasks_build_on_unlanded_work",
    r"test_a_nodes_work_lands",
    r"test_a_session_on_a_node_is_bisected",
    r"test_a_node_keeps_its_last_good",
    r"test_an_agent_ends_itself_when_its_host_stays_away",
    r"test_nothing_on_a_lost_node",
    r"test_the_death_of_ray_ends_no_turn",
    r"test_a_node_that_cannot_run_a_relay",
    r"test_acp_agents\.py::(?!test_the_journal_and|test_a_goal_completes|test_what_only_looks)",
    r"test_an_acp_agent_is_charged|test_opencode_over_acp_gives_all_dollars",
    r"test_a_backlog_lands_once_and_only_what_passed",
    r"test_a_parent_lands_its_thread",
    r"test_a_thread_starts_after_another",
    r"test_one_fault_in_three_tasks",
    r"test_a_batch_of_ten_stops",
    r"test_an_idle_host_notices_a_full_disk",
    r"test_a_host_with_no_room_for_its_address",
    r"test_a_damaged_record_makes_one_session_read_only",
    r"test_backtest_compares_with_what_people",
    r"test_the_demo_has_a_scripted_reviewer",
    r"test_a_reviewer_with_no_verdict_lets_nothing_run",
    r"test_bisect_finds_the_breaking_turn_of_twenty",
    r"test_unarchiving_brings_back",
    r"test_workflows\.py.*\[disconnect]",
    r"test_a_slow_clone_outlives",
    r"test_deliveries_that_are_sent_twice.*\[hundreds]",
    r"test_slots_that_come_amid_kills",
    r"test_a_flood_of_good_deliveries",
    r"test_each_agent_works_on_a_delivery",
    r"test_every_work_runs",
)


def left_out(items):
    def is_dear(item):
        agent = getattr(item, "callspec", None) and item.callspec.params.get("agent")
        named = ON_DEAR_AGENTS.get(agent) if isinstance(agent, str) else None
        return named is not None and not item.name.startswith(EVERY_AGENT + named)

    def test_of(item):
        return item.nodeid.partition("[")[0]

    listed = re.compile("|".join(LEFT_OUT))
    out = {item for item in items if listed.search(item.nodeid)}
    covered = {test_of(item) for item in items if item not in out and not is_dear(item)}
    for item in (each for each in items if each not in out and is_dear(each)):
        if test_of(item) in covered:
            out.add(item)
        covered.add(test_of(item))
    return out
