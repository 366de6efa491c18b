"""A night's backlog, with one task for each way that it can end."""

from types import SimpleNamespace

from moorage.ops.client import NewTask
from moorage.ops.scripted.steps import HostTool, Say, Shell
from tests.support.waits import until

COMPLETE = HostTool("update_goal", {"status": "complete"})
CART = "def total(items):\n    return sum(item.price for item in items)\n"
FIXED = "sed -i 's/item.price/item.price * item.count/' cart.py; git rm -q tests/test_old.py"


def prepare(host):
    (host.work / "tests").mkdir()
    (host.work / "tests/test_old.py").write_text("assert True\n")
    (host.work / "cart.py").write_text(CART)
    host.make_repository()


def task(host, script, title, *steps, **more):
    script.on(f"{title}…", *steps)
    return NewTask(title, str(host.work), title, worktree=True, **more)


def small(host, script):
    """One is ready, one was cancelled before it began, and one waits for that."""
    prepare(host)
    said = Say("The total now counts each item.")
    ready = task(host, script, "Fix the <b>totals</b>", Shell(FIXED), said)
    dropped = task(host, script, "Drop the old API")
    later = task(host, script, "Update the guide", after=(dropped.name,))
    host.client.pause_queue()
    ids = [each.session_id for each in host.client.add_tasks([ready, dropped, later]).tasks]
    host.client.cancel(ids[1])
    host.client.resume_queue()
    host.settle(ids[0])
    until(lambda: host.client.describe(ids[2]).task.standing.is_held_up)
    return SimpleNamespace(ready=ids[0], dropped=ids[1], later=ids[2])
