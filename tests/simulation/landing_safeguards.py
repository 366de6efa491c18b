"""Each function takes the safeguard of its name out of landing."""

from moorage.actors.session import landing as runner
from moorage.events.decider.landing import merging
from moorage.events.decider.landing.types import Advance, Ending, LandingStepped, StepTaken
from tests.simulation.without import wrap


def a_shared_line(patch):
    wrap(patch, merging, "line_of", lambda f, own, course: f(own, course) + own.epoch)


def heeding_the_check(patch):
    patch.setattr(merging, "_take_run", lambda draft, *_: draft.emit(LandingStepped("advance")))


def repeating_a_move_of_the_branch(patch):
    def take(f, runtime, effect):
        taken = f(runtime, effect)
        is_unknown = taken is None and isinstance(effect, Advance)
        return StepTaken(effect.id, Ending("held", "away")) if is_unknown else taken

    wrap(patch, runner, "take", take)
