"""Each function takes the safeguard of its name out of landing."""

from moorage.events.decider.landing import merging, rules
from moorage.events.decider.landing.types import LandingStepped
from tests.simulation.without import wrap


def a_shared_line(patch):
    wrap(patch, merging, "line_of", lambda f, own, course: f(own, course) + own.epoch)


def heeding_the_check(patch):
    patch.setattr(merging, "_take_run", lambda draft, *_: draft.emit(LandingStepped("advance")))


def resting_once_it_has_landed(patch):
    def is_wanted(f, state):
        return f(state) or state.landing.shown.state == "landed"

    wrap(patch, rules, "_is_wanted", is_wanted)
