"""Starting, stopping and replacing the host."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from contextlib import suppress
from urllib.parse import urlsplit

from moorage.actors.runs import Run
from moorage.ops import config
from moorage.ops.cli.finding import connect
from moorage.ops.cli.output import report
from moorage.ops.cli.target import Target
from moorage.ops.client import UnreachableError
from moorage.ops.endpoint import Endpoint, data_folder, read_endpoint
from moorage.ops.errors import MoorageError
from moorage.storage.folder import DataFolder

START_TIMEOUT_S = 60
STOP_TIMEOUT_S = 60
POLL_S = 0.02
MAX_HOST_LOG_BYTES = 10 * 1024 * 1024


def _report_ready(target: Target, endpoint: Endpoint) -> None:
    text = f"Moorage is ready at http://{urlsplit(endpoint.url).netloc}/ (pid {endpoint.pid})"
    report(target, {"url": endpoint.url, "pid": endpoint.pid}, text)


def serve(target: Target, listen: str | None, port: int | None, *, any_port_if_taken: bool) -> None:
    from moorage.ops import host

    def announce(endpoint: Endpoint) -> None:
        with suppress(OSError):  # its output may be a file on a full disk
            _report_ready(target, endpoint)

    folder = data_folder(target.data)
    host.serve(folder, listen, port, any_port_if_taken=any_port_if_taken, on_ready=announce)


def ensure_running(folder: DataFolder, like: Endpoint | None = None) -> Endpoint:
    """Starts a detached host unless there is one. `like` is the host whose address it takes."""
    started, deadline = None, time.monotonic() + START_TIMEOUT_S
    while (endpoint := read_endpoint(folder)) is None:
        if time.monotonic() > deadline:
            raise MoorageError(f"The host did not become ready. See {folder.host_log}.")
        # While another process holds the folder, a host is on its way in or out.
        if folder.holder() is None:
            if started is None:
                started = _spawn(folder, like)
            elif started.poll() is not None:
                last_words = folder.host_log.read_text(errors="replace").strip().rpartition("\n")[2]
                raise MoorageError(
                    f"The host did not start. {last_words.removeprefix('moorage: ')}"
                )
        time.sleep(POLL_S)
    return endpoint


def _spawn(folder: DataFolder, like: Endpoint | None) -> subprocess.Popen[bytes]:
    folder.create()
    with suppress(FileNotFoundError):
        if folder.host_log.stat().st_size > MAX_HOST_LOG_BYTES:
            folder.host_log.replace(folder.host_log.with_suffix(".log.1"))
    command = [sys.executable, "-P", "-m", "moorage.ops.cli", "serve", "--data", str(folder.path)]
    command += ["--host", like.listen, "--port", str(urlsplit(like.url).port)] if like else []
    with open(folder.host_log, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as log:
        return subprocess.Popen(
            [*command, "--any-port-if-taken", "--json"],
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
        ensure_running(folder)  # only a host can record how the kept agents' turns end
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
    _report_ready(target, ensure_running(folder, like=old))
