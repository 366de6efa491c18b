"""The unions in the schema, the slices and the effect table agree."""

import typing
from collections import Counter

import pytest

from moorage.actors.effects import runners
from moorage.events.decider.kinds import KINDS, SESSION
from moorage.events.decider.loop import Kind, members
from moorage.events.model import effects
from moorage.events.model.observations import Observation
from moorage.events.model.operation import Once
from moorage.events.model.refusals import Refusal
from moorage.events.model.show import Story
from moorage.events.model.slice import Slice
from moorage.events.projections import summary
from tests.support.conversation import converse

each_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def unions(kind):
    """Its inputs and its events."""
    (record,) = kind.commit.__orig_bases__
    return [set(members(each)) for each in typing.get_args(record)]


def descendants(base):
    own = [each for each in base.__subclasses__() if each.__module__.startswith("moorage.")]
    return {*own, *(further for each in own for further in descendants(each))}


@each_kind
def test_each_input_has_one_owner(kind):
    owners = Counter(t for each in kind.slices for union in each.inputs for t in members(union))
    answers = {effects.TimerFired, *descendants(effects.Result)}  # go to whoever owes the effect
    observations = set(members(Observation)) if kind is SESSION else set()
    assert owners == dict.fromkeys((unions(kind)[0] | observations) - answers, 1)


@each_kind
def test_each_event_is_shown_by_one_slice(kind):
    shown = Counter(t for each in kind.slices if each.show for t in members(each.show.events))
    assert shown == dict.fromkeys(unions(kind)[1], 1)


@each_kind
def test_each_part_of_the_state_is_folded_by_one_slice(kind):
    parts = Counter(each.part for each in kind.slices if each.part and each.evolve)
    assert parts == dict.fromkeys({*kind.state.__struct_fields__} - {"position", "active_at"}, 1)


def test_each_command_and_result_can_be_stored_by_some_kind():
    stored = set().union(*(unions(kind)[0] for kind in KINDS.values()))
    assert descendants(Once) | descendants(effects.Result) <= stored


def test_each_effect_has_one_runner():
    own = (effects.Timer, effects.Alarm, effects.ProviderEffect)
    rows = Counter(t for union in (*runners(None), *own) for t in members(union))
    assert rows == dict.fromkeys(descendants(effects.Effect), 1)


@each_kind
def test_an_input_that_no_slice_owns_is_refused(kind):
    assert isinstance(kind.decide(kind.state(), object(), 0), Refusal)


def test_the_short_path_of_frequent_events_folds_the_same(rig):
    commits = [change.commit for change in converse(rig).commits if change.commit]
    versions = {"rules_version": 0, "state_version": 0}
    slices = [each for each in SESSION.slices if not each.folds_frequent]
    whole = Kind("whole", state=SESSION.state, commit=SESSION.commit, slices=slices, **versions)
    state, story = SESSION.state(), Story("epoch")
    for commit in commits:
        for event in commit.events:
            before, state = state, SESSION.evolve(state, event, commit.at)
            slow = whole.evolve(before, event, commit.at)
            assert all(getattr(slow, s.part) == getattr(state, s.part) for s in slices if s.part)
            assert SESSION.shows[type(event)].words(event, story).kind


def test_any_slice_can_hold_back_a_turn_and_the_sender_learns_why(rig, monkeypatch):
    rig.create()
    pause = Slice(gate=lambda state, point: "its pause" if point == "turn" else None)
    monkeypatch.setattr(SESSION, "_gates", [*SESSION._gates, pause.gate])

    sent = rig.result(rig.send("hello"))

    assert (sent.submission.dispatch_state, rig.calls("turn/start")) == ("pending", [])
    status = summary.status(rig.state)
    assert (status.type, status.waiting_on) == ("active", "its pause")
