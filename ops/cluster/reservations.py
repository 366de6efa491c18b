"""Each agent's CPU and memory, as a placement group that outlives the host. Its calls block."""

from __future__ import annotations

import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import ray.util
from ray.util.placement_group import PlacementGroup

from moorage.ops.cluster.messages import Want

PATIENCE_S = 0.2  # for Ray's first try at a new group
POLL_S = 0.005


@dataclass
class _Group:
    handle: PlacementGroup
    allowed: frozenset[str] = frozenset()
    node_id: str | None = None
    is_refused: bool = False

    def look(self) -> None:
        found = ray.util.placement_group_table(self.handle)
        if found["state"] == "CREATED":
            self.node_id = found["bundles_to_node_id"][0]
        self.is_refused |= found["stats"]["scheduling_state"] in ("NO_RESOURCES", "INFEASIBLE")


class Reservations:
    def __init__(self, host_id: str) -> None:
        self._host_id = host_id
        self._groups: dict[str, _Group] = {}
        for found in ray.util.placement_group_table().values():
            owner, _, rest = found["name"].partition(" ")
            if owner == host_id and found["state"] != "REMOVED":
                with suppress(ValueError):
                    self._adopt(rest.partition(" ")[0], ray.util.get_placement_group(found["name"]))

    def _adopt(self, key: str, handle: PlacementGroup) -> None:
        self._release(key)
        self._groups[key] = _Group(handle)
        self._groups[key].look()

    def _release(self, key: str) -> None:
        if group := self._groups.pop(key, None):
            ray.util.remove_placement_group(group.handle)

    def keep(self, wants: Mapping[str, Want], ids: Mapping[str, str]) -> dict[str, str | None]:
        """Asks for `wants` in their order, and gives up all else. `ids` are the nodes', by name."""
        for key in self._groups.keys() - wants.keys():
            self._release(key)
        known = {key: want for key, want in wants.items() if want.nodes is not None}
        for key, want in known.items():
            self._ask(key, want, frozenset(ids[name] for name in want.nodes or () if name in ids))
        groups = {key: self._groups[key] for key in known if key in self._groups}
        pending = [group for group in groups.values() if not group.node_id]
        deadline = time.monotonic() + PATIENCE_S
        while pending and time.monotonic() < deadline:
            time.sleep(POLL_S)
            for group in pending:
                group.look()
            pending = [group for group in pending if not (group.node_id or group.is_refused)]
        names = {own: name for name, own in ids.items()}
        return {
            key: names.get(groups[key].node_id or "") if key in groups else None
            for key in known
            if key not in groups or groups[key] not in pending
        }

    def _ask(self, key: str, want: Want, allowed: frozenset[str]) -> None:
        group = self._groups.get(key)
        if group and (group.node_id in allowed if group.node_id else group.allowed == allowed):
            return
        self._release(key)
        if allowed:
            bundle = {"CPU": want.cpus, "memory": float(want.memory_mib * 2**20)}
            handle = ray.util.placement_group(
                [{name: amount for name, amount in bundle.items() if amount}],
                strategy="SPREAD",
                name=f"{self._host_id} {key} {secrets.token_hex(4)}",
                lifetime="detached",
                bundle_label_selector=[{"ray.io/node-id": f"in({','.join(sorted(allowed))})"}],
            )
            self._groups[key] = _Group(handle, allowed)
