"""Starting, stopping and replacing the host."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from contextlib import suppress
from urllib.parse import urlsplit

from moorage.actors.machine.runs import Run
from moorage.ops import config
from moorage.ops.cli.finding import connect
from moorage.ops.cli.output import report, tell
from moorage.ops.cli.target import Target
from moorage.ops.client import UnreachableError
from moorage.ops.endpoint import Endpoint, data_folder, read_endpoint
from moorage.ops.errors import MoorageError
from moorage.storage.folder import DataFolder
from moorage.storage.room import why_full

START_TIMEOUT_S = 60
FULL_DISK_TIMEOUT_S = 15
STOP_TIMEOUT_S = 60
POLL_S = 0.02
MAX_HOST_LOG_BYTES = 10 * 1024 * 1024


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
    from moorage.ops.host import server

    def announce(endpoint: Endpoint) -> None:
        with suppress(OSError):  # its output may be a file on a full disk
            _report_ready(target, endpoint)

    folder = data_folder(target.data)
    server.serve(
        folder,
        listen,
        port,
        any_port_if_taken=any_port_if_taken,
        only_to_stop=only_to_stop,
        on_ready=announce,
    )


def ensure_running(folder: DataFolder, *flags: str) -> Endpoint:
    """Starts a detached host, with these flags of `serve`, unless there is one."""
    started, began = None, time.monotonic()
    while (endpoint := read_endpoint(folder)) is None:
        waited_s = time.monotonic() - began
        if waited_s > FULL_DISK_TIMEOUT_S and (full := why_full(folder.path)):
            raise MoorageError(f"The host cannot write down its address. {full}")
        if waited_s > START_TIMEOUT_S:
            raise MoorageError(f"The host did not become ready. See {folder.host_log}.")
        # While another process holds the folder, a host is on its way in or out.
        if folder.holder() is None:
            if started is None:
                started = _spawn(folder, flags)
            elif started.poll() is not None:
                last_words = folder.host_log.read_text(errors="replace").strip().rpartition("\n")[2]
                cause = why_full(folder.path) or last_words.removeprefix("moorage: ")
                raise MoorageError(f"The host did not start. {cause}")
        time.sleep(POLL_S)
    return endpoint


def _spawn(folder: DataFolder, flags: tuple[str, ...]) -> subprocess.Popen[bytes]:
    folder.create()
    with suppress(FileNotFoundError):
        if folder.host_log.stat().st_size > MAX_HOST_LOG_BYTES:
            folder.host_log.replace(folder.host_log.with_suffix(".log.1"))
    command = [sys.executable, "-P", "-m", "moorage.ops.cli", "serve", "--data", str(folder.path)]
    with open(folder.host_log, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as log:
        return subprocess.Popen(
            [*command, *flags, "--any-port-if-taken", "--json"],
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def has_kept_agents(folder: DataFolder) -> bool:
    return folder.on_cluster.exists() or any(Run(run).is_kept() for run in folder.runs.glob("*"))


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
