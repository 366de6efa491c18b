"""The project of `make demo`, its backlog, and what the scripted model does about each task."""

from __future__ import annotations

import re
from typing import NamedTuple

from moorage.ops.scripted.steps import HostTool, Shell, Step

CHECK = "sh test.sh"
FILES = {
    "calc.sh": "add() { echo $(($1 + $2)); }\n",
    "test.sh": '. ./calc.sh\n[ "$(add 2 3)" = 5 ] || { echo "FAIL: add 2 3"; exit 1; }\n',
}


class Task(NamedTuple):
    command: str
    answer: str


# The first two change the same place, and the last cannot pass the check.
TASKS = {
    "Add sub to calc.sh": Task("echo 'sub() { echo $(($1 - $2)); }' >> calc.sh", "I added `sub`."),
    "Add mul to calc.sh": Task("echo 'mul() { echo $(($1 * $2)); }' >> calc.sh", "I added `mul`."),
    "Write a README for calc.sh": Task("echo 'Sums in sh.' > README.md", "I wrote README.md."),
    "Make add round to tens": Task(
        "echo 'add() { echo $((($1 + $2 + 5) / 10 * 10)); }' > calc.sh",
        "test.sh wants `add 2 3` to be 5, so I cannot round.",
    ),
}
_KEEP_BOTH = "grep -v '^[<=>]' calc.sh > both; mv both calc.sh; git commit -qam 'Keep both'"


def next_step(task: Task, prompt: str, outputs: list[str]) -> Step | str:
    """A step, or its last words."""
    merge = re.search(r"`(git merge [0-9a-f]+)`", prompt)
    if not outputs:
        return Shell(f"{merge[1]}; {_KEEP_BOTH}" if merge else task.command)
    if len(outputs) == 1:
        return HostTool("update_goal", {"status": "complete"})
    if len(outputs) == 2 and "FAIL" in outputs[-1]:
        return HostTool("update_goal", {"status": "blocked"})
    return "I merged the other change, and kept both." if merge else task.answer
