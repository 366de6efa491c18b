"""Who must give way, what a node offers, and what is kept from agents."""

import pytest
from msgspec.structs import replace

from moorage.events.model.places import Location, Placement
from moorage.ops.cluster import demands
from moorage.ops.cluster.messages import Member
from moorage.ops.cluster.relay import without_ray
from tests.support.rig import identity

MEMBERS = {name: Member(name, name, "", {"gpu": "a100"}, 2, 4096, "up") for name in "ab"}
IDLE_BY = 100


def demand(cpus, node=None, idle_since=None, phase="ready", source="client"):
    own = identity(placement=Placement((), cpus, 1024), source=source)
    own = replace(own, location=Location(node or "cluster", None, "/repo", "folder"))
    is_running = phase != "starting"
    return demands.Demand(own, frozenset(), phase, is_running, None, idle_since, 0)


def unloaded(**known):
    asked = demands.wants(known, {})
    answers = {key: each.identity.node if each.is_running else None for key, each in known.items()}
    return list(demands.to_unload(known, asked, answers, MEMBERS, IDLE_BY))


def test_only_as_many_give_way_as_a_waiting_agent_needs_and_the_longest_idle_first():
    full = {"new": demand(0.5, "a", 90), "old": demand(0.5, "a", 10), "busy": demand(1, "a")}
    elsewhere = {"idle": demand(2, "b", 1)}

    def waiting(cpus):
        return demand(cpus, "a", phase="starting")

    assert unloaded(**full, **elsewhere) == []
    assert unloaded(**full, **elsewhere, one=waiting(0.5)) == ["old"]
    assert unloaded(**full, one=waiting(1)) == ["old", "new"]
    assert unloaded(**full, one=waiting(0.5), two=waiting(0.5)) == ["old", "new"]
    assert unloaded(**full, one=waiting(1.5)) == []
    assert unloaded(**full | {"old": demand(0.5, "a", phase="stopping")}, one=waiting(0.5)) == []
    assert unloaded(just=demand(2, "a", IDLE_BY + 1), one=waiting(1)) == []


def test_running_agents_ask_first_threads_for_no_cpu_and_reviewers_for_nothing():
    known = {
        "waiting": demand(1, "a", phase="starting"),
        "thread": demand(1, "a", source="task"),
        "reviewer": demand(1, "a", source="guardian"),
    }
    asked = [(key, want.cpus, want.memory_mib) for key, want in demands.wants(known, {}).items()]
    assert asked == [("thread", 0, 1024), ("waiting", 1, 1024)]


@pytest.mark.parametrize(
    ("selectors", "fits"),
    [("", 1), ("a", 1), ("gpu", 1), ("a gpu=a100", 1), ("b", 0), ("gpu=t4", 0), ("a tpu", 0)],
)
def test_a_node_matches_by_name_label_or_value_unless_it_has_no_cpus(selectors, fits):
    assert demands.matches(MEMBERS["a"], selectors.split()) == fits
    assert not demands.matches(MEMBERS["a"]._replace(cpus=0), selectors.split())


def test_agents_get_the_nodes_environment_without_rays_own():
    rays = {"RAY_AUTH_TOKEN": "secret", "LD_PRELOAD": "/lib/ray/core/libjemalloc.so"}
    own = {"CUDA_VISIBLE_DEVICES": "1", "LD_PRELOAD": "/lib/own.so"}
    assert (without_ray(rays), without_ray(rays | own)) == ({}, own)
