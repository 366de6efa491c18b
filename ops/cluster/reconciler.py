"""The actor that keeps a driver running, and brings the cluster in line with the sessions."""

from __future__ import annotations

import logging
import secrets
import socket
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass

from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime.actor import Actor
from moorage.actors.runtime.shared import wall_clock_ms
from moorage.events.text.cutting import clip
from moorage.ops.cluster import demands, remote
from moorage.ops.cluster.link import Link
from moorage.ops.cluster.messages import Introduction, Member, Survey
from moorage.ops.cluster.placer import ALL, Cluster
from moorage.ops.config import ClusterSettings
from moorage.storage.folder import DataFolder, write_private

logger = logging.getLogger(__name__)

SURVEY_EVERY_S = 0.5
SURVEY_TIMEOUT_S = 20
RECONNECT_S, KNOCK_TIMEOUT_S = 2, 3
SWEEP_EVERY_S = 60  # for a start that arrived late, after it had been given up


@dataclass(frozen=True)
class Leave:
    keep_agents: bool
    done: Future[None]


def _introduction(folder: DataFolder) -> Introduction:
    """Its id keeps this host's actors and runs apart from those of other hosts."""
    if not folder.cluster_id.exists():
        write_private(folder.cluster_id, secrets.token_hex(8).encode())
    return Introduction(folder.cluster_id.read_text(), str(folder.path), str(folder.cluster_id))


class _NobodyThereError(Exception):
    pass


def _knock(address: str) -> None:
    """Ray itself takes long to give up, and does not say why."""
    host, _, port = address.rpartition(":")
    try:
        if address != "auto":
            socket.create_connection((host.strip("[]"), int(port)), KNOCK_TIMEOUT_S).close()
    except (OSError, OverflowError, UnicodeError) as error:
        raise _NobodyThereError(getattr(error, "strerror", None) or error) from error


class Reconciler(Actor[Leave | None]):
    def __init__(
        self,
        cluster: Cluster,
        settings: ClusterSettings,
        folder: DataFolder,
        unload: Callable[[str], object],
    ) -> None:
        super().__init__()
        self._cluster = cluster
        self._settings = settings
        self._folder = folder
        self._unload = unload
        self._host = _introduction(folder)
        self._swept_at: dict[str, float] = {}  # by node's id
        self._connect()
        cluster.nudge = lambda: self.ref.tell(None)

    def _connect(self) -> Link:
        if self._cluster.link is None:
            address = self._settings.address or ""
            self._cluster.link = Link(address, self._host, self._folder.cluster_log)
        return self._cluster.link

    def on_launch(self) -> None:
        self.wake_in(0)

    def handle(self, message: Leave | None) -> None:
        if message is None:
            if not self._cluster.trouble:
                self.wake_in(0.001)  # after any other nudges that wait
            return
        try:
            if not message.keep_agents:
                self._clear_away()
                self._note_what_is_left()
        finally:
            self.wake_in(None)
            self._cluster.nudge = lambda: None
            self._disconnect()
            self._cluster.know({}, Survey({}, {}), "The host is stopping.")
            message.done.set_result(None)

    def on_wake(self) -> None:
        self.wake_in(RECONNECT_S)
        try:
            if self._survey():
                self._sweep()
                self._make_room()
        except Exception:  # nothing would start this actor again
            logger.exception("The survey of the cluster failed")
        self.wake_in(RECONNECT_S if self._cluster.trouble else SURVEY_EVERY_S)

    def _survey(self) -> bool:
        cluster, before = self._cluster, self._cluster.members
        try:
            if not cluster.is_known or cluster.trouble:
                _knock(self._settings.address or "")
            link, asked = self._connect(), cluster.wants()
            survey: Survey = link.call("survey", asked, timeout_s=SURVEY_TIMEOUT_S)
        except _NobodyThereError as error:
            self._lose_touch(f"{error}. Is `ray start --head` running there?")
            return False
        except OSError:
            self._lose_touch(f"See {self._folder.cluster_log}.")
            return False
        if cluster.trouble or not cluster.is_known:
            logger.info("Connected to Ray at %s.", self._settings.address)
            with suppress(OSError):
                self._folder.on_cluster.touch()
        cluster.know(asked, survey)
        for name, member in cluster.members.items():
            was = before.get(name)
            is_same = was and was.state == member.state
            if was and member.state == "up":
                is_same = is_same and was.trouble == member.trouble
            if member.state != "starting" and not is_same:
                is_well = member.state == "up" and not member.trouble
                level = logging.INFO if is_well else logging.WARNING
                logger.log(level, "Node %s is %s. %s", name, member.state, member.trouble or "")
        return True

    def _disconnect(self) -> str | None:
        link, self._cluster.link = self._cluster.link, None
        return link.close() if link else None

    def _lose_touch(self, cause: str) -> None:
        cause = clip(self._disconnect() or cause, 500)
        trouble = f"Ray at {self._settings.address} cannot be reached. {cause}"
        if not self._cluster.trouble:
            logger.warning("%s", trouble)
        self._cluster.know({}, Survey({}, {}), trouble)

    def _taking_agents(self) -> list[Member]:
        return [member for member in self._cluster.members.values() if member.cpus]

    def _sweep(self) -> None:
        now, up = time.monotonic(), [m for m in self._taking_agents() if m.state == "up"]
        self._swept_at = {m.id: self._swept_at.get(m.id, -SWEEP_EVERY_S) for m in up}
        for member in up:
            if is_due := now - self._swept_at[member.id] > SWEEP_EVERY_S:
                self._swept_at[member.id] = now
            if is_due or member.name in self._cluster.untidy:
                with suppress(HeldUpError):
                    self._cluster.sweep(member.name, ALL if is_due else None)

    def _make_room(self) -> None:
        cluster = self._cluster
        idle_by_ms = wall_clock_ms() - int(self._settings.give_way_after_seconds * 1000)
        for key in demands.to_unload(
            cluster.demands, cluster.asked, cluster.answers, cluster.members, idle_by_ms
        ):
            self._unload(key)

    def _clear_away(self) -> None:
        cluster = self._cluster
        if cluster.trouble or not self._survey():
            return
        for member in (each for each in self._taking_agents() if each.state in ("up", "starting")):
            with suppress(HeldUpError):
                cluster.sweep(member.name, ALL)
                cluster.machine(member.name).do(remote.tidy)
        with suppress(OSError):
            self._connect().call("leave", timeout_s=SURVEY_TIMEOUT_S)

    def _note_what_is_left(self) -> None:
        nodes = {each.identity.node or "" for each in self._cluster.demands.values()}
        nodes |= {node for node, runs in self._cluster.stuck.items() if runs}
        if left := sorted(nodes | self._cluster.untidy):
            logger.warning("Agents may be left on these nodes: %s.", ", ".join(left))
        else:
            self._folder.on_cluster.unlink(missing_ok=True)
