"""Here a host places its agents on nodes. As a package, the folder shares one cluster."""

from contextlib import closing

import pytest

from tests.support.cluster import ClusterHost, Ray


@pytest.fixture(scope="package")
def ray():
    with closing(Ray()) as ray:
        ray.start()
        yield ray


@pytest.fixture
def make_host(ray):
    return lambda root, codex_config: ClusterHost(root, codex_config, ray)
