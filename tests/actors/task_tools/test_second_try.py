"""A call that makes its thread again, since the first one never started and was erased."""

from concurrent.futures import Future
from types import SimpleNamespace

from moorage.actors.task_tools.changing import ChangingTools
from moorage.actors.task_tools.jobs import Caller, Job, Offload
from moorage.actors.tuning import Tuning
from moorage.events.task_tools import tools


def planned(rig):
    machine = SimpleNamespace(do=lambda work, own, *_, **__: own)
    runtime = SimpleNamespace(store=rig.store, tuning=Tuning(), machine=lambda _: machine)
    job = Job(Caller(rig.state.identity, rig.session_id), "the-call", rig.now)
    work = ChangingTools(runtime, list).create(job, tools.CreateThread("Do it", worktree=True))
    step = next(work)
    while isinstance(step, Offload):
        (done := Future()).set_result(step.work())
        step = work.send(done)
    return step.command


def test_it_has_the_same_id_but_not_the_files_that_are_being_removed(rig):
    first, second = planned(rig.create()), planned(rig)
    assert first.operation == second.operation
    assert first.identity.session_id == second.identity.session_id
    assert first.identity.epoch != second.identity.epoch  # which names its worktree and its runs
