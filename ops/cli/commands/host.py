"""`moorage serve`, `moorage stop` and `moorage restart`."""

from __future__ import annotations

import time
from contextlib import suppress
from urllib.parse import urlsplit

from moorage.ops import config
from moorage.ops.cli.autostart import POLL_S, ensure_running
from moorage.ops.cli.display.plain import report, tell
from moorage.ops.cli.lookup import connect
from moorage.ops.cli.target import Target
from moorage.ops.client import UnreachableError
from moorage.ops.endpoint import Endpoint, data_folder, read_endpoint
from moorage.ops.errors import MoorageError
from moorage.ops.host.leftovers import has_kept_agents
from moorage.storage.folder import DataFolder
from moorage.storage.room import why_full

STOP_TIMEOUT_S = 60


def _report_ready(target: Target, endpoint: Endpoint) -> None:
    text = f"Moorage is ready at http://{urlsplit(endpoint.url).netloc}/ (pid {endpoint.pid})"
    report(target, {"url": endpoint.url, "pid": endpoint.pid}, text)


def serve(
    target: Target,
    listen: str | None,
    port: int | None,
    *,
    any_port_if_taken: bool,
    only_to_stop: bool,
) -> None:
    from moorage.ops.host import start

    def announce(endpoint: Endpoint) -> None:
        with suppress(OSError):  # its output may be a file on a full disk
            _report_ready(target, endpoint)

    folder = data_folder(target.data)
    start.serve(
        folder,
        listen,
        port,
        any_port_if_taken=any_port_if_taken,
        only_to_stop=only_to_stop,
        on_ready=announce,
    )


def stop(target: Target, *, keep_agents: bool) -> None:
    folder = data_folder(target.data)
    if not target.url:
        if folder.holder() is None and (keep_agents or not has_kept_agents(folder)):
            report(target, {"stopped": False}, "No host is running.")
            return
        ensure_running(folder, "--only-to-stop")  # only a host can record how their turns end
    _stop(target, folder, keep_agents=keep_agents)
    report(
        target, {"stopped": True}, "Stopped; agents keep running." if keep_agents else "Stopped."
    )


def _stop(target: Target, folder: DataFolder, *, keep_agents: bool) -> None:
    pid = None if target.url else folder.holder()
    with connect(target) as client, suppress(UnreachableError):  # it may be quicker than its reply
        client.stop_host(keep_agents=keep_agents)
    deadline = time.monotonic() + STOP_TIMEOUT_S
    while pid and folder.holder() == pid:
        if time.monotonic() > deadline:
            raise MoorageError(f"The host (pid {pid}) has not stopped. See its log.")
        time.sleep(POLL_S)
    if pid and not keep_agents and has_kept_agents(folder):
        advice = "See its log, and run `moorage stop` again once they can be reached."
        raise MoorageError(f"The host has stopped, but some agents may still be running. {advice}")


def restart(target: Target) -> None:
    folder = data_folder(target.data)
    config.load(folder.config)  # a mistake in it must not cost the host that runs
    if old := read_endpoint(folder):
        _stop(target, folder, keep_agents=True)
    same_address = ("--host", old.listen, "--port", str(urlsplit(old.url).port)) if old else ()
    _report_ready(target, ensure_running(folder, *same_address))
    if full := why_full(folder.path):
        tell(f"moorage: It only serves reads for now. {full}")
