"""The cluster as clients and Prometheus see it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace
from prometheus_client.core import GaugeMetricFamily, Metric

from moorage.events.model.session import Session
from moorage.ops import protocol
from moorage.ops.cluster.demands import Demand, share_of
from moorage.ops.cluster.placer import NO_CLUSTER, Cluster, lost


def _agent(demand: Demand) -> protocol.NodeAgent:
    identity = demand.identity
    cpus, memory_mib = share_of(identity) if demand.holds_room else (0, 0)
    return protocol.NodeAgent(
        identity.session_id, identity.agent, identity.source, cpus, memory_mib
    )


def nodes(cluster: Cluster) -> protocol.Nodes:
    """It blocks, so that a host that has just started does not list too little."""
    cluster.await_survey()
    cluster.await_starts()
    return _nodes(cluster)


def _nodes(cluster: Cluster) -> protocol.Nodes:
    running = [each for _, each in sorted(cluster.demands.items()) if each.is_running]
    listed = (
        protocol.Node(
            name,
            member.state,
            member.address,
            dict(member.labels),
            member.cpus,
            member.memory_mib,
            tuple(_agent(each) for each in running if each.identity.node == name),
            member.trouble,
        )
        for name, member in sorted(cluster.members.items())
    )
    return protocol.Nodes(cluster.trouble != NO_CLUSTER, tuple(listed), cluster.trouble)


def with_node(cluster: Cluster, session: Session) -> Session:
    """A session with no agent has no record that its node is away, so reads of it add that."""
    if session.node is None or session.status.waiting_for or session.archived:
        return session
    member = cluster.members.get(session.node)
    is_there = (
        member.state in ("up", "starting") if member else not (cluster.is_known or cluster.trouble)
    )
    status = replace(session.status, waiting_for=lost(session.node))
    return session if is_there else replace(session, status=status)


class Gauges:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def collect(self) -> Iterator[Metric]:
        cluster, listed = self._cluster, _nodes(self._cluster).nodes
        is_connected = cluster.is_known and not cluster.trouble
        yield GaugeMetricFamily("moorage_cluster_connected", "1 while Ray answers.", is_connected)
        for name, meaning, values in (
            ("up", "1 while it can be used.", [n.state == "up" for n in listed]),
            ("agents", "This host's agents on it.", [len(n.agents) for n in listed]),
            ("cpus", "The CPUs that it offers.", [n.cpus for n in listed]),
            ("cpus_reserved", "Those that agents hold.", [n.cpus_reserved for n in listed]),
        ):
            family = GaugeMetricFamily(f"moorage_node_{name}", meaning, labels=["node"])
            for node, value in zip(listed, values, strict=True):
                family.add_metric([node.name], float(value))
            yield family
        kinds = Counter(each.delay.kind for each in cluster.demands.values() if each.delay)
        meaning = "Sessions on a cluster that wait for room, a lost node or a clone."
        waiting = GaugeMetricFamily("moorage_sessions_waiting", meaning, labels=["reason"])
        for kind in ("room", "node", "clone"):
            waiting.add_metric([kind], kinds[kind])
        yield waiting
