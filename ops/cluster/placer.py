"""The host's view of its cluster: who is where, who may start, and what must be cleared away."""

from __future__ import annotations

import socket
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from moorage.actors.errors import LaunchError
from moorage.actors.machine import workspaces
from moorage.actors.machine.site import HeldUpError
from moorage.events.decider.schema import State
from moorage.events.model.identity import Identity
from moorage.events.model.places import ANY_NODE, Delay
from moorage.ops.cluster import demands, remote
from moorage.ops.cluster.demands import SEE_NODES, Demand
from moorage.ops.cluster.link import Link
from moorage.ops.cluster.messages import Member, Survey, Want
from moorage.ops.cluster.remote import RemoteMachine
from moorage.ops.config import Config

NO_CLUSTER = "config.toml names no cluster."
ANSWER_PATIENCE_S, START_PATIENCE_S = 30, 5
LOST_LISTED_S = 3600  # if it has no agents
OBJECTIONS_SHOWN = 3
ALL = "*"


class Cluster:
    """Any thread may call it. The reconciler keeps it up to date."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._changed = threading.Condition()
        self._demands: dict[str, Demand] = {}
        self._fitting: dict[str, frozenset[str]] = {}
        self._objections: dict[str, dict[str, str | None]] = {}  # by session, then by node's id
        self._seen_at: dict[str, float] = {}
        self._unread: set[str] = set()
        self.members: Mapping[str, Member] = {}
        self.asked: Mapping[str, Want] = {}
        self.answers: Mapping[str, str | None] = {}
        self.untidy: set[str] = set()  # nodes that may have runs which are over
        self.stuck: dict[str, set[str]] = {}  # by node, the stale runs that would not end
        self.link: Link | None = None
        self.trouble = None if config.cluster.address else NO_CLUSTER
        self.is_known = False
        self.nudge: Callable[[], object] = lambda: None

    @property
    def demands(self) -> dict[str, Demand]:
        with self._changed:
            return dict(self._demands)

    def hear(self, key: str, state: State) -> None:
        """Of every state, before anything is started for it."""
        now = demands.demand_of(state)
        with self._changed:
            before = self._demands.pop(key, None)
            if now:
                self._demands[key] = now
            if not (now and now.identity.unplaced):
                self._objections.pop(key, None)
                self._fitting.pop(key, None)
            if before and before.runs - (now.runs if now else set()):
                self.untidy |= set(filter(None, [before.identity.node or self.answers.get(key)]))
                self.nudge()

    def spare(self, epoch: str) -> None:
        """The runs of a session whose log cannot be read are left alone."""
        self._unread.add(epoch)

    def wants(self) -> dict[str, Want]:
        with self._changed:
            return demands.wants(self._demands, self._fitting)

    def know(self, asked: Mapping[str, Want], survey: Survey, trouble: str | None = None) -> None:
        now = time.monotonic()
        with self._changed:
            homes = {each.identity.node for each in self._demands.values()}
            self._seen_at |= dict.fromkeys(survey.members, now)
            never_seen = {name: Member("", name, "", {}, 0, 0) for name in homes if name}
            lost = {
                name: member._replace(state="lost", trouble=trouble or "Ray has lost it.")
                for name, member in {**never_seen, **self.members}.items()
                if name in homes or now - self._seen_at.get(name, 0) < LOST_LISTED_S
            }
            self.members = {**lost, **survey.members}
            self._seen_at = {n: at for n, at in self._seen_at.items() if n in self.members}
            self.asked, self.answers, self.trouble = asked, survey.answers, trouble
            self.is_known = True
            self._changed.notify_all()

    def await_survey(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.is_known or self.trouble, ANSWER_PATIENCE_S)

    def await_starts(self) -> None:
        def is_settled() -> bool:
            return all(member.state != "starting" for member in self.members.values())

        with self._changed:
            self._changed.wait_for(is_settled, START_PATIENCE_S)

    def machine(self, node: str) -> RemoteMachine:
        return RemoteMachine(self, node)

    def carry(self, verb: str, node: str, call: bytes) -> tuple[socket.socket, Any]:
        link = self.link
        try:
            if link is None or self.trouble:
                raise ConnectionError
            return link.open(verb, node, call)
        except OSError:
            raise self._absence_of(node) from None

    def _absence_of(self, node: str) -> HeldUpError:
        """When the fault may be the host's, agents get as long as they would with no host."""
        member, config = self.members.get(node), self._config
        if node == ANY_NODE:
            return HeldUpError(Delay("room", "a node"))
        if member and member.state == "unusable":
            delay = Delay("node", f"node {node}, which is unusable{SEE_NODES}")
            return HeldUpError(delay, config.orphan_seconds)
        patience_s = config.orphan_seconds if self.trouble else config.cluster.lost_after_seconds
        return HeldUpError(lost(node), patience_s)

    def admit(self, identity: Identity) -> RemoteMachine:
        key = identity.session_id.lower()
        if identity.node is None:
            self._choose_nodes(key, identity)
        node = identity.node if identity.is_reviewer else self._granted(key, identity)
        assert node is not None, "a reviewer is made where its session is"
        if any(_epoch_of(name) == identity.epoch for name in self.sweep(node, identity.epoch)):
            raise LaunchError(f"An earlier agent of this session on node {node} cannot be ended.")
        return self.machine(node)

    def _choose_nodes(self, key: str, identity: Identity) -> None:
        assert identity.placement is not None
        on = identity.placement.on
        self.await_survey()
        with self._changed:
            known = self._objections.setdefault(key, {})
        matching = [each for each in self.members.values() if demands.matches(each, on)]
        for member in (m for m in matching if m.id not in known and m.state in ("up", "starting")):
            try:
                known[member.id] = self.machine(member.name).do(workspaces.objection, identity)
            except HeldUpError:
                continue
        if matching and all(known.get(each.id) for each in matching):
            said = [f"{each.name}: {known[each.id]}" for each in matching[:OBJECTIONS_SHOWN]]
            advice = "See --repo and --on; `--on local` is the host's own machine."
            raise LaunchError(" ".join(["No node can take the session.", *said, advice]))
        is_usable = {m.name for m in self.members.values() if m.state in ("up", "starting")}
        fitting = frozenset(m.name for m in matching if known.get(m.id, "") is None) & is_usable
        with self._changed:
            if key in self._demands:
                self._fitting[key] = fitting

    def _granted(self, key: str, identity: Identity) -> str:
        def is_answered() -> bool:
            want = self.asked.get(key)
            nodes = frozenset([identity.node]) if identity.node else self._fitting.get(key)
            is_current = want is not None and want.nodes == nodes and key in self.answers
            return bool(self.trouble) or key not in self._demands or is_current

        with self._changed:
            if not is_answered():
                self.nudge()
            self._changed.wait_for(is_answered, ANSWER_PATIENCE_S)
            node, want = self.answers.get(key), self.asked.get(key)
        if node and identity.node in (None, node):
            return node
        if identity.node and getattr(self.members.get(identity.node), "state", None) != "up":
            raise self._absence_of(identity.node)
        if self.trouble:
            raise HeldUpError(Delay("room", f"the cluster, which cannot be reached{SEE_NODES}"))
        fitting = (want and want.nodes) or frozenset()
        raise HeldUpError(demands.lack_of_room(identity, self.members.values(), fitting))

    def sweep(self, node: str, retry_for: str | None = None) -> set[str]:
        """Ends what no session has any more, such as an agent that was given up, and returns what
        is left. A run that has not ended before is tried again only `retry_for` its epoch, or ALL.

        A run is on record before it starts, so the records are read after the node's list.
        """
        machine, left = self.machine(node), None
        self.untidy.discard(node)
        try:
            found = machine.do(remote.runs)
            stale = found.difference(*(each.runs for each in self.demands.values()))
            stale = {name for name in stale if _epoch_of(name) not in self._unread}
            known = stale & self.stuck.get(node, set())
            spared = {name for name in known if retry_for not in (ALL, _epoch_of(name))}
            tried = stale - spared
            left = spared | (machine.do(remote.discard, tried) if tried else tried)
        finally:
            if left is None:
                self.untidy.add(node)
        self.stuck[node] = left
        return left


def _epoch_of(run_name: str) -> str:
    return run_name.partition("-")[0]


def lost(node: str) -> Delay:
    return Delay("node", f"node {node}, which cannot be reached")
