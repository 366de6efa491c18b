"""One node of a Ray cluster on loopback, for as long as its standard input is open.

Its argument is Ray's parameters as JSON. Once it runs, it prints the cluster's address.
`ray start` refuses to join a cluster that is kept to loopback.
"""

from __future__ import annotations

import json
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

if __name__ == "__main__":
    given = json.loads(sys.argv[1])
    parameters = RayParams(
        node_ip_address="127.0.0.1",
        num_gpus=0,
        object_store_memory=80 * 2**20,
        include_dashboard=False,
        include_log_monitor=False,  # type: ignore[arg-type]
        no_monitor=True,
        min_worker_port=0,
        max_worker_port=0,
        **given,
    )
    node = Node(parameters, head="gcs_address" not in given, spawn_reaper=False)
    print(node.gcs_address, flush=True)
    sys.stdin.read()
