"""The runner that takes a landing's steps, on the machines that have the work and the branch."""

from __future__ import annotations

import logging
import threading

from moorage.actors.errors import LaunchError
from moorage.actors.machine.landing import gathering, leftovers, merges, scratch, targets, transfers
from moorage.actors.machine.landing.repository import StuckError
from moorage.actors.machine.landing.transfers import Repository
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime import trust
from moorage.actors.runtime.runners import Runner, Scene
from moorage.actors.runtime.shared import Runtime
from moorage.events.decider.landing import words
from moorage.events.decider.landing.types import (
    Advance,
    ClearScratch,
    Course,
    Ending,
    LandingEffect,
    MakeScratch,
    MergeWork,
    PrepareLanding,
    StepTaken,
)
from moorage.events.model.projects import Commands
from moorage.storage.log import Loaded

logger = logging.getLogger(__name__)

RETRY_S = 1
NO_TARGET = "Its work began from no branch. Name one with `moorage land SESSION --into BRANCH`."


class LandingRunner(Runner[LandingEffect]):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._one_at_a_time = threading.Lock()  # a step that was called off may still be running

    def start(self, loaded: Loaded, effect: LandingEffect) -> None:
        self._try(effect.id)

    def _try(self, effect_id: str) -> None:
        if effect := self.owed.get(effect_id):
            self.in_background(lambda: self._outcome(effect))

    def _outcome(self, effect: LandingEffect) -> StepTaken | None:
        with self._one_at_a_time:
            taken = take(self.scene.runtime, effect) if effect.id in self.owed else None
        if taken is None:
            self.scene.later(RETRY_S, lambda: self._try(effect.id))
        return taken


def take(runtime: Runtime, effect: LandingEffect) -> StepTaken | None:
    """It blocks. None if it is to be tried again shortly."""
    try:
        return _take(runtime, effect)
    except leftovers.UnfinishedError as error:
        ending = words.unfinished(str(error))
    except StuckError as error:
        ending = Ending("needsPerson", str(error))
    except HeldUpError as held:
        if held.delay.step or isinstance(effect, Advance):  # which may have been done
            return None
        ending = Ending("held", str(held))
    except (LaunchError, OSError) as error:
        ending = Ending("held", str(error))
    if isinstance(effect, ClearScratch):
        logger.warning("A landing's worktree cannot be removed: %s", ending.reason)
    return StepTaken(effect.id, ending, most_attempts=runtime.settings().land_attempts)


def _take(runtime: Runtime, effect: LandingEffect) -> StepTaken:
    if isinstance(effect, PrepareLanding):
        return _prepare(runtime, effect)
    if isinstance(effect, MergeWork):
        return _merge(runtime, effect)
    machine = runtime.machine(effect.home)
    if not isinstance(effect, Advance):
        machine.do(scratch.make if isinstance(effect, MakeScratch) else scratch.clear, effect.home)
    elif machine.do(targets.advance, effect.home, effect.into, effect.merge):
        return StepTaken(effect.id, Ending("landed", commit=effect.merge.commit))
    return StepTaken(effect.id)


def _prepare(runtime: Runtime, effect: PrepareLanding) -> StepTaken:
    identity, host, machine = effect.identity, runtime.settings(), runtime.machine(effect.identity)
    work = gathering.to_merge(runtime.site, machine, identity, effect.title, effect.in_place)
    if (into := effect.plan.into or work.onto) is None:
        raise StuckError(NO_TARGET)
    if identity.worktree and into == identity.worktree.branch:
        raise StuckError(f"{into} is the session's own branch. Name another with `land --into`.")
    home = runtime.site if work.is_on_host else machine
    tree, commands, protected = home.do(scratch.plan, identity, work)
    own = Commands(identity.setup.command if identity.setup else None, None, effect.plan.check)
    check, setup = own.check or commands.check, own.setup or commands.setup
    if check and (check, setup) != (own.check, own.setup):
        names = (work.source, *([identity.clone.url] if identity.clone else []))
        trust.require(runtime.site.private_folder, names, commands)
    timeouts = (host.setup_timeout_seconds, host.check_timeout_seconds)
    course = Course(work.commit, into, tree, work.is_on_host, check, setup, protected, *timeouts)
    return StepTaken(effect.id, course=course, most_attempts=host.land_attempts)


def _merge(runtime: Runtime, effect: MergeWork) -> StepTaken:
    identity, home = effect.identity, runtime.machine(effect.home)
    home.do(scratch.clear, effect.home)  # which an earlier try may have failed to
    taken, target = home.do(merges.merge, effect)
    if taken.merge or (taken.ending and taken.ending.advice):  # its agent may be told to merge that
        theirs = Repository(runtime.machine(identity), leftovers.repository_of(identity))
        transfers.copy(identity, target, Repository(home, effect.course.scratch.repository), theirs)
    return taken
