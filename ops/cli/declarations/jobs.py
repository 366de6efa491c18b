"""The list of commands in the help, grouped by what they are for."""

from __future__ import annotations

from typing import Any

from typer.core import TyperGroup

JOBS = {
    "Work with an agent": "run send wait attach interrupt review goal configure compact clear",
    "Answer its requests": "approvals approve deny answer rules guardian",
    "Find out what happened": "ls show output search report usage replay export",
    "Keep or undo its changes": "diff land checkpoints rewind bisect path trust",
    "Leave work to run by itself": "batch queue cancel retry schedule webhook",
    "Organize sessions": "rename fork archive unarchive delete import handoff",
    "Connect a browser or another program": "open browsers key notify mcp acp",
    "Run the host": "serve stop restart doctor nodes store gc bench",
}


class ByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        room = formatter.width - width - 6
        for job, names in JOBS.items():
            rows = [
                (name.ljust(width), self.commands[name].get_short_help_str(room))
                for name in names.split()
                if name in self.commands
            ]
            with formatter.section(job):
                formatter.write_dl(rows)
