"""What the sessions that have something on a cluster need of it. All of this is pure."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from moorage.actors.machine import checkouts, clones
from moorage.actors.machine.site import run_name
from moorage.events.decider.agent_process import rules as agent_process
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.schema import State
from moorage.events.model import effects
from moorage.events.model.identity import Identity
from moorage.events.model.places import Delay
from moorage.ops.cluster.messages import Member, Want

SLACK_CPUS = 1e-6
SEE_NODES = " (see `moorage nodes`)"


class Demand(NamedTuple):
    identity: Identity
    runs: frozenset[str]
    phase: str
    is_running: bool  # its agent has been started
    delay: Delay | None
    idle_since: int | None
    asked_at: int

    @property
    def holds_room(self) -> bool:
        """A reviewer works within the share of the agent that waits for it."""
        return self.phase != "none" and not self.identity.is_reviewer


def demand_of(state: State) -> Demand | None:
    identity, own = state.lifecycle.identity, state.process
    if identity is None or identity.placement is None:
        return None
    parts: list[int | str] = [e.id for e in SESSION.pending(state) if type(e) is effects.Run]
    if own.phase != "none":
        parts.append(clones.RUN if identity.unplaced else own.fence)
        parts += [checkouts.RUN] if identity.worktree and not state.has_files else []
    is_landing = state.landing.current and state.landing.current.step == "make"
    if is_landing or (state.bisecting and state.bisecting.step == "making"):
        parts.append(checkouts.RUN)
    if not parts:
        return None
    return Demand(
        identity,
        frozenset(run_name(identity.epoch, part) for part in parts),
        own.phase,
        own.phase != "none" and own.pid is not None,
        own.delay,
        state.active_at if agent_process.unload_timer(state) else None,
        state.lifecycle.updated_at,
    )


def share_of(identity: Identity) -> tuple[float, int]:
    """A thread asks for no CPU, or a node full of agents that wait for threads would stall."""
    asked = identity.placement
    assert asked is not None
    return 0 if identity.source == "task" else asked.cpus or 0, asked.memory_mib or 0


def matches(member: Member, selectors: Iterable[str]) -> bool:
    own = {member.name, *member.labels, *(f"{k}={v}" for k, v in member.labels.items())}
    return member.cpus > 0 and own.issuperset(selectors)


def wants(demands: Mapping[str, Demand], fitting: Mapping[str, frozenset[str]]) -> dict[str, Want]:
    """Agents that run come first, so that they get their room back when a node returns."""
    ordered = sorted(demands.items(), key=lambda each: (not each[1].is_running, each[1].asked_at))
    return {
        key: Want(
            *share_of(each.identity),
            frozenset([node]) if (node := each.identity.node) else fitting.get(key),
        )
        for key, each in ordered
        if each.holds_room
    }


def lack_of_room(
    identity: Identity, members: Collection[Member], fitting: Collection[str]
) -> Delay:
    """`fitting` names the nodes that could take it but for their room."""
    assert identity.placement is not None
    (cpus, memory_mib), on = share_of(identity), identity.placement.on
    room = f"{cpus:g} CPU{'s' * (cpus != 1)} and " * bool(cpus) + f"{memory_mib:,} MiB"
    matching = f" matching {' and '.join(on)}" * bool(on)
    text = f"{room} on node {identity.node}" if identity.node else f"{room} on a node{matching}"
    sizes = [(each.cpus, each.memory_mib) for each in members if each.name in fitting]
    if any(size[0] >= cpus and size[1] >= memory_mib for size in sizes):
        return Delay("room", text)
    if sizes:
        return Delay("room", f"{text}; none is that large")
    if any(matches(each, on) for each in members):
        return Delay("room", f"{text}; none can be used now{SEE_NODES}")
    return Delay("room", f"{text}; no such node offers CPUs{SEE_NODES}")


def to_unload(
    demands: Mapping[str, Demand],
    asked: Mapping[str, Want],
    answers: Mapping[str, str | None],
    members: Mapping[str, Member],
    idle_by_ms: int,
) -> Iterator[str]:
    """The agents, longest idle first, that must go for those that wait to fit, and no others."""
    free = {name: [m.cpus, m.memory_mib] for name, m in members.items() if m.state == "up"}
    idle: dict[str, list[str]] = {name: [] for name in free}
    for key in sorted(asked.keys() & demands.keys(), key=lambda k: demands[k].idle_since or 0):
        demand, node = demands[key], answers.get(key)
        if node in free and demand.phase != "stopping":
            free[node] = _after(free[node], [asked[key]], -1)
            if demand.idle_since is not None and demand.idle_since <= idle_by_ms:
                idle[node].append(key)
    for key, want in asked.items():
        if key not in demands or demands[key].is_running or answers.get(key, "") is not None:
            continue
        ways = [
            (count, node)
            for node in free.keys() & (want.nodes or ())
            for count in range(len(idle[node]) + 1)
            if _fits(want, _after(free[node], [asked[each] for each in idle[node][:count]], 1))
        ]
        if ways:
            count, node = min(ways)
            going, idle[node] = idle[node][:count], idle[node][count:]
            free[node] = _after(_after(free[node], [asked[each] for each in going], 1), [want], -1)
            yield from going


def _after(room: list[float], shares: Collection[Want], sign: int) -> list[float]:
    cpus, memory_mib = sum(s.cpus for s in shares), sum(s.memory_mib for s in shares)
    return [room[0] + sign * cpus, room[1] + sign * memory_mib]


def _fits(want: Want, room: list[float]) -> bool:
    return want.cpus <= room[0] + SLACK_CPUS and want.memory_mib <= room[1]
