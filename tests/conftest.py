import re

import pytest
from hypothesis import settings

from moorage.ops.scripted.model import ScriptedModel
from tests.support import agents, walls
from tests.support.host import Host
from tests.support.model import Script
from tests.support.replays import check_every_session
from tests.support.rig import Rig
from tests.support.side_requests import SideRequests

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Each of these runs by default in another form: the contract with Codex on a node and with the
# others here, and the rest on agents that start faster. `make proof` runs them all.
ONLY_IF_THOROUGH = re.compile(
    r"test_remote_contract\.py.*\[(?!codex])"
    r"|test_contract\.py::(?!test_a_turn_gives|test_questions).*\[(qwen|gemini|claude-acp)]"
    r"|test_acp_agents\.py::(?!test_the_journal_and).*\[qwen]"
    r"|(test_a_file_imports_once|test_a_long_output_shows|test_each_agent_reviews).*\[opencode]"
    r"|test_options_context_and_images.*\[(acp|codex-acp)]"
    r"|test_a_(change_of_mode|turn_that_fails_midway).*\[qwen]"
    r"|test_a_confined_agent_outlives.*\[(?!opencode|codex-acp)"
    r"|test_contract\.py.*\[codex]|test_a_long_write_over_a_file"
    r"|test_remote_contract\.py::test_(options_context|a_model_that_refuses|questions_are)"
    r"|test_contract\.py::(?!test_a_turn_gives|test_killing_the_host).*\[acp]"
    r"|(test_the_journal_and|test_questions_are).*\[qwen]|test_every_work_runs"
    r"|test_each_checkpoint_restores.*\[(?![0-3]])"
    r"|test_a_rewound_agent_has.*\[(codex|opencode)]"
    r"|test_rules\.py.*\[(acp|gemini|qwen|claude-acp)]|test_rules_answer_for_a_f.*\[opencode]"
    r"|(test_finding\.py.*|test_a_spoiled_file_gives.*)\[opencode]"
    r"|(test_finding\.py.*|test_a_required_tool_is_reviewed.*)\[acp]"
    r"|test_a_folder_that_is_gone.*\[(codex|claude)]|test_a_clone_is_set_up"
    r"|test_a_nodes_work_lands|test_tasks_build_on_unlanded_work|test_large_files_land"
    r"|test_habits\.py.*acp]|test_(nothing_is_changed_until|no_tool_gets).*\[opencode]"
    r"|test_counting\.py.*\[(gemini|qwen|(\w+-)?acp)]|test_nothing_counts_again.*\[opencode]"
    r"|test_deliveries_that_are_sent_twice.*\[hundreds]"
    r"|test_deliveries_that_are_sent_twice.*\[hundreds]|test_slots_that_come_amid_kills"
    r"|test_scripting\.py.*\[(?!codex])"
    r"|test_a_flood_of_good_deliveries|test_each_agent_works_on_a_delivery"
)


def pytest_addoption(parser):
    parser.addoption("--kill-rounds", type=int, default=5, help="kills of a real host")
    parser.addoption("--kill-agent", default="codex", choices=agents.NAMES, help="under that host")
    parser.addoption("--thorough", action="store_true", help="also what CI has no time for")
    parser.addoption("--stream-seconds", type=int, default=10, help="length of the long answer")
    parser.addoption("--seeds", default="0:25", help="the simulation's seeds, as FIRST:END")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--thorough"):
        left_out = [item for item in items if ONLY_IF_THOROUGH.search(item.nodeid)]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture
def script():
    script = Script()
    yield script
    script.open_all_gates()


@pytest.fixture
def make_host():
    return Host


@pytest.fixture
def cold_host(tmp_path, script, make_host):
    """Set up, but not started."""
    with ScriptedModel(side_requests := SideRequests(script)) as model:
        # Codex starts a sandboxed helper for each folder that it searches for a repository.
        host = make_host(tmp_path.resolve(), f"project_root_markers=[]\n{model.codex_config()}")
        host.model, host.model_url, host.side_requests = model, model.url, side_requests
        yield host
        host.close()
    print(host.output)
    if not getattr(host, "has_damage", False):
        check_every_session(host.data / "log")
    assert "Traceback" not in host.output or getattr(host, "expects_a_fault", False)


@pytest.fixture
def host(cold_host):
    return cold_host.start()


@pytest.fixture(params=agents.NAMES)
def agent(request, cold_host):
    """The name of each real program in turn, as the default of a host that is not started yet."""
    agents.set_up(cold_host, request.param)
    return request.param


@pytest.fixture
def any_host(agent, cold_host):
    return cold_host.start()


@pytest.fixture
def targets():
    with walls.targets() as own:
        yield own


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path / "log") as rig:
        yield rig
