"""The providers' contract, with every agent on a node."""

import pytest

from tests.agents.test_contract import *  # noqa: F403


@pytest.fixture(autouse=True)
def _ran_on_a_node(cold_host):
    yield
    assert {each["node"] for each in cold_host.cli_json("ls")} in ({"a"}, {"b"})
