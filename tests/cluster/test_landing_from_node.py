"""Landing work that only a node has."""

import pytest

from moorage.events.model.places import Placement
from moorage.ops.client import NewTask
from moorage.ops.scripted.steps import Shell
from tests.support.cluster import blind_to
from tests.support.host import UNASKED


@pytest.mark.parametrize("place", ["host", "node"])
def test_a_nodes_work_lands_and_is_the_base_of_the_next_task(cold_host, script, place):
    host, checkout = cold_host, cold_host.work
    host.make_repository()
    if place == "host":  # which then has a repository of its own at the same path
        host.git("clone", "-q", host.work, checkout := host.root / "the-hosts")
        (checkout / "host.txt").touch()
        host.git("add", ".", cwd=checkout)
        host.git("commit", "-qm", "Only on the host", cwd=checkout)
        bind = ("sh", "-c", 'mount --bind "$0" "$1"; shift; exec "$@"', checkout, host.work)
        host.wrapper = [*blind_to(host.home, host.ray.nodes), *bind]
    host.start()
    script.on("write", Shell("echo node > new.txt"))
    first = host.create(UNASKED, worktree=True, placement=Placement(("a",)))
    host.ask(first, "write")

    landed = host.client.land(first, check="grep -q node new.txt")

    assert (landed.state, landed.reason) == ("landed", None)
    assert (checkout / "new.txt").read_text() == "node\n"
    assert (host.work / "new.txt").exists() == (place == "node")
    task = NewTask(
        "next", str(host.work), worktree=True, after=(first,), placement=Placement(("b",))
    )
    (later,) = host.client.add_tasks([task]).tasks
    assert host.settle(later.session_id).session.worktree.start == landed.commit
