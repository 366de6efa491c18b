"""Checkpoints of files that only a node has."""

from moorage.events.model.places import Placement
from moorage.ops.scripted.steps import Shell
from tests.support.host import UNASKED


def test_a_session_on_a_node_is_bisected_and_rewound_there(host, script):
    host.make_repository()
    session = host.create(UNASKED, worktree=True, placement=Placement(("a",)))
    for word in ("fine", "broken"):
        script.on(word, Shell(f"echo {word} > state"))
        host.ask(session, word)

    assert host.client.bisect(session, "! grep -q broken state").turn == 2
    host.client.rewind(session, 1, in_place=True)

    assert host.cli("diff", session).stdout.endswith("+fine\n")
    assert not (host.data / "checkpoints").exists()
