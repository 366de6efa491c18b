"""The host's end of its driver process. Any thread may call it, and each call blocks."""

from __future__ import annotations

import os
import pickle
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from moorage.ops.cluster.messages import LENGTH, Introduction, framed

# Not `-m`, since Ray would put the module's folder on every worker's path.
_MAIN = "from moorage.ops.cluster.driver import main; main()"


class Link:
    """Calls raise OSError when they get no reply. They wait for a driver that is connecting."""

    def __init__(self, address: str, host: Introduction, log: Path) -> None:
        self._log = log
        self._calls, theirs = socket.socketpair()
        self._sending = threading.Lock()
        private = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with theirs, open(private, "wb") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _MAIN, address, *host],
                stdin=theirs.fileno(),
                stdout=output,
                stderr=output,
                cwd="/",
                env={**os.environ, "RAY_USAGE_STATS_ENABLED": "0"},
                start_new_session=True,  # Ctrl-C is for the host
            )

    def open(self, *request: object, timeout_s: float | None = None) -> tuple[socket.socket, Any]:
        """The reply, and the socket that goes on after it."""
        ours, theirs = socket.socketpair()
        try:
            with theirs, self._sending:
                socket.send_fds(self._calls, [b"c"], [theirs.fileno()])
            ours.settimeout(timeout_s)
            ours.sendall(framed(pickle.dumps(request)))
            (size,) = LENGTH.unpack(_exactly(ours, LENGTH.size))
            return ours, pickle.loads(_exactly(ours, size))
        except BaseException:
            ours.close()
            raise

    def call(self, *request: object, timeout_s: float | None = None) -> Any:
        connection, reply = self.open(*request, timeout_s=timeout_s)
        connection.close()
        return reply

    def close(self) -> str | None:
        """Returns the driver's last words, if it had ended by itself."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0.1)
        had_ended = self._process.poll() is not None
        self._process.kill()
        self._process.wait()
        self._calls.close()
        with suppress(OSError):
            if had_ended:
                return self._log.read_text(errors="replace").strip().rpartition("\n")[2]
        return None


def _exactly(connection: socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (more := connection.recv(size - len(data))):
            raise ConnectionResetError("there is no reply")
        data += more
    return bytes(data)
