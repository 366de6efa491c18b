"""A run that will not end, which no real process can be made to be."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from moorage.actors.errors import LaunchError
from moorage.events.model.places import Location, Placement
from moorage.ops.cluster.placer import ALL, Cluster
from moorage.ops.config import Config
from tests.support.rig import identity


def test_a_stale_run_that_will_not_end_holds_up_only_its_own_session(tmp_path):
    cluster, tried = Cluster(Config()), []
    for name in ("stuck-1", "stale-1"):
        (tmp_path / name).mkdir()

    def discard(name):
        tried.append(name)
        return name != "stuck-1" and not (tmp_path / name).rmdir()

    site = SimpleNamespace(runs=tmp_path, discard=discard)
    node = SimpleNamespace(do=lambda work, *arguments: work(site, *arguments))
    cluster.machine, cluster._granted = lambda name: node, lambda key, identity: "a"
    placed = replace(
        identity(placement=Placement()), location=Location("a", None, "/repo", "folder")
    )

    for epoch in ("other", "third"):
        assert cluster.admit(replace(placed, epoch=epoch)) is node
    assert (sorted(tried), cluster.untidy) == (["stale-1", "stuck-1"], set())
    with pytest.raises(LaunchError, match="An earlier agent of this session"):
        cluster.admit(replace(placed, epoch="stuck"))
    assert (cluster.sweep("a", ALL), tried[2:]) == ({"stuck-1"}, ["stuck-1"] * 2)
