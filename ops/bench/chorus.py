"""One process that writes the paced chunks of hundreds of scripted agents, into their own pipes.

To wake each agent for each chunk would take more of the cores than the host does. An agent sends
its output's descriptor and what to write, and is hung up on after the last chunk.
"""

from __future__ import annotations

import heapq
import json
import os
import select
import socket
import sys
import time
from collections.abc import Iterator

from moorage.ops.bench.agent import chunk

SHORTEST_SLEEP_S = 0.001


def _part(agent: socket.socket) -> Iterator[float]:
    """Writes a chunk, and yields when the next is due."""
    message, (output,), _, _ = socket.recv_fds(agent, 4096, 1)
    (before, after, count, rate), began = json.loads(message), time.monotonic()
    with agent, open(output, "wb", buffering=0) as pipe:
        for number in range(count):
            yield began + number / rate
            pipe.write(f"{before}{chunk(number)}{after}".encode())


def main() -> None:
    """It says when it listens, and ends with its input."""
    parts: list[tuple[float, int, Iterator[float]]] = []
    with socket.create_server(sys.argv[1], family=socket.AF_UNIX) as listener:
        os.write(1, b"\n")
        while True:
            wait_s = max(SHORTEST_SLEEP_S, parts[0][0] - time.monotonic()) if parts else None
            if 0 in (ready := select.select([0, listener.fileno()], [], [], wait_s)[0]):
                return
            if ready:
                part = _part(listener.accept()[0])
                heapq.heappush(parts, (next(part), id(part), part))
            now = time.monotonic()
            while parts and parts[0][0] <= now:
                _, name, part = heapq.heappop(parts)
                if due := next(part, None):
                    heapq.heappush(parts, (due, name, part))


if __name__ == "__main__":
    main()
