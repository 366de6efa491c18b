"""Which sessions can be forked, and how much of each."""

import pytest
from msgspec.structs import replace

from moorage.events.decider.imports import forking
from moorage.events.model.conversation import Capabilities
from moorage.events.model.refusals import INVALID, Refusal
from moorage.storage import queries
from tests.support.rig import identity


def plan(rig, source="client", **lifecycle):
    with rig.store.read() as txn:
        items = queries.pages(txn, rig.session_id).tail(100).items
    state = replace(rig.state, lifecycle=replace(rig.state.lifecycle, **lifecycle))
    end = items[-1].sequence + 1
    return forking.plan(state, end, reversed(items), (), "fork-1", source, rig.operation())


@pytest.fixture
def in_second_turn(rig):
    rig.create().run("one", "t1")
    rig.end("t1")
    rig.run("two", "t2")
    return rig


@pytest.mark.parametrize(
    ("lifecycle", "why"),
    [
        ({"handle": None}, "This session has no conversation to fork yet."),
        ({"identity": identity(source="guardian")}, "A reviewer cannot be forked."),
        ({"capabilities": Capabilities(fork="no")}, "codex cannot be forked."),
        (
            {"capabilities": Capabilities(fork="whole")},
            "This session can be forked only between its turns.",
        ),
    ],
)
def test_a_session_that_cannot_be_forked_says_why(in_second_turn, lifecycle, why):
    assert plan(in_second_turn, **lifecycle) == Refusal(INVALID, why)


@pytest.mark.parametrize(
    ("lifecycle", "at_turn", "left_out"),
    [({}, "t1", ("t2",)), ({"point": None}, None, ("t2", "t1"))],
)
def test_the_turns_after_the_fork_point_are_left_out(in_second_turn, lifecycle, at_turn, left_out):
    copy = plan(in_second_turn, **lifecycle).copy
    assert (copy.point and copy.point.turn_id, copy.left_out) == (at_turn, left_out)


def test_an_agent_that_forks_only_as_a_whole_leaves_nothing_out(in_second_turn):
    in_second_turn.end("t2")
    copy = plan(in_second_turn, capabilities=Capabilities(fork="whole")).copy
    assert (copy.point.turn_id, copy.left_out) == ("", ())


@pytest.mark.parametrize(("source", "depth"), [("client", 0), ("task", 1)])
def test_only_a_fork_that_an_agent_makes_is_deeper(in_second_turn, source, depth):
    own = plan(in_second_turn, source).identity
    assert (own.session_id, own.lineage, own.depth) == ("fork-1", ("session-1",), depth)
