"""The providers' contract, with every agent on a node. `--cluster-agents` chooses the agents."""

import pytest

from tests.agents.test_contract import *  # noqa: F403

pytestmark = pytest.mark.on_cluster
