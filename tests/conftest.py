import pytest
from hypothesis import settings

from moorage.ops.scripted.model import ScriptedModel
from tests import thorough
from tests.support import agents, walls
from tests.support.host import Host
from tests.support.model import Script
from tests.support.replays import check_every_session
from tests.support.rig import Rig
from tests.support.side_requests import SideRequests

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--kill-rounds", type=int, default=5, help="kills of a real host")
    parser.addoption("--kill-agent", default="codex", choices=agents.NAMES, help="under that host")
    parser.addoption("--thorough", action="store_true", help="also what CI has no time for")
    parser.addoption("--stream-seconds", type=int, default=10, help="length of the long answer")
    parser.addoption("--seeds", default="0:25", help="the simulation's seeds, as FIRST:END")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--thorough"):
        left_out = thorough.left_out(items)
        config.hook.pytest_deselected(items=list(left_out))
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
