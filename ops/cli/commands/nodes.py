"""`moorage nodes`."""

from __future__ import annotations

from moorage.events.text.cutting import clip
from moorage.events.text.wording import short_id
from moorage.ops import protocol
from moorage.ops.cli.autostart import ensure_running
from moorage.ops.cli.display.plain import show_json, tell
from moorage.ops.cli.host_description import settings_in_force
from moorage.ops.cli.lookup import connect
from moorage.ops.cli.target import Target
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import MoorageError

NO_CLUSTER = "Agents run on the host's own machine. For more, set [cluster] address in config.toml."


def nodes(target: Target) -> None:
    found, folder = protocol.Nodes(False, ()), data_folder(target.data)
    names_one = not target.url and settings_in_force(folder).has_cluster
    if names_one:
        ensure_running(folder)
    if target.url or folder.holder() is not None:
        with connect(target) as client:
            found = client.nodes()
    if target.json:
        show_json(found.nodes)
    elif found.nodes:
        _print(found.nodes)
    if not found.has_cluster:
        unread = "The host has not read [cluster] yet. Run `moorage restart`."
        tell(unread if names_one else NO_CLUSTER)
    elif found.trouble:
        raise MoorageError(found.trouble)


def _print(listed: tuple[protocol.Node, ...]) -> None:
    from moorage.ops.cli.display import render

    rows = [
        [
            clip(node.name, 32),
            node.state,
            f"{node.cpus_reserved:g}/{node.cpus:g}",
            f"{sum(a.memory_mib for a in node.agents) / 1024:.1f}/{node.memory_mib / 1024:.1f} GiB",
            clip(",".join(f"{name}={value}" for name, value in node.labels.items()), 32),
            " ".join(map(_named, node.agents)),
        ]
        for node in listed
    ]
    render.print_table(["NODE", "STATE", "CPUS", "MEMORY", "LABELS", "AGENTS"], rows)
    for node in listed:
        if node.trouble and node.state != "lost":
            tell(f"{node.name}: {node.trouble}")


def _named(agent: protocol.NodeAgent) -> str:
    return short_id(agent.session_id) + "(reviewer)" * (agent.source == "guardian")
