"""The rules of a set-up, with the test playing its runners."""

import pytest

from moorage.events.decider.kinds import SESSION
from moorage.events.decider.lifecycle.types import Close, Create, HostStarted, HostStopping
from moorage.events.decider.setup.types import ProjectRead, ReadProject
from moorage.events.model import effects
from moorage.events.model.identity import SetupWanted
from moorage.events.model.items import Approval, Question, ToolCall
from moorage.events.model.projects import Commands, Project
from moorage.events.projections.summary import status
from tests.support.rig import identity

TRUSTED = Project("/shop", Commands("make"), trusted=True)
NEW = Project("/shop", Commands("make"), trusted=False)


def owed(rig, sort):
    return next((each for each in SESSION.pending(rig.state) if isinstance(each, sort)), None)


def read(rig, project, error=None):
    rig.apply(ProjectRead(owed(rig, ReadProject).id, project, error))


def begin(rig, project, **wanted):
    rig.do(Create(rig.operation(None), identity(setup=SetupWanted("session-1", **wanted))))
    read(rig, project)
    rig.send("hello")


def answer(rig, option):
    (prompt,) = rig.state.approvals.open
    kind = "approval" if isinstance(prompt.body, Approval) else "question"
    rig.respond(option, prompt.item_id, kind)


def test_the_agent_waits_and_output_that_comes_again_after_a_restart_is_kept_once(rig):
    begin(rig, TRUSTED)
    run = owed(rig, effects.Run)
    assert (run.sandbox.network_access, run.caches, status(rig.state).type) == (
        True,
        True,
        "active",
    )
    rig.apply(effects.Printed(run.id, 0, "a\n"))

    rig.restart_host()
    assert (owed(rig, effects.Run), owed(rig, effects.Open)) == (run, None)
    rig.apply(effects.Printed(run.id, 0, "a\nb\n"))
    rig.apply(effects.Ran(run.id, 0, "a\nb"))

    assert [call.output.head for call in rig.bodies(ToolCall)] == ["a\nb\n"]
    rig.open()
    assert (owed(rig, effects.Run), rig.texts_sent("turn/start")) == (None, [["hello"]])


@pytest.mark.parametrize("option", ["decline", "skip"])
def test_one_that_is_passed_over_starts_the_agent_which_is_sent_no_answer(rig, option):
    begin(rig, NEW if option == "decline" else TRUSTED)
    if option == "skip":
        rig.apply(effects.Ran(owed(rig, effects.Run).id, 2, "no such package"))

    answer(rig, option)
    rig.open()

    assert (rig.texts_sent("turn/start"), rig.answers()) == ([["hello"]], [])


def test_an_answer_trusts_what_was_shown_and_not_what_the_file_has_by_then(rig):
    begin(rig, NEW)
    answer(rig, "accept")
    assert owed(rig, ReadProject).accept == NEW

    read(rig, Project("/shop", Commands("other"), trusted=False))

    assert [each.detail for each in rig.bodies(Approval)] == ["setup: make", "setup: other"]
    assert owed(rig, effects.Run) is None


def test_a_file_that_cannot_be_read_is_asked_about_and_a_person_can_add_the_network(rig):
    begin(rig, NEW, network=False)
    read(rig, None, "It has an unknown key.")
    assert rig.bodies(Question)[0].question.endswith("It has an unknown key.")

    answer(rig, "retry")
    read(rig, TRUSTED)
    run = owed(rig, effects.Run)
    assert not run.sandbox.network_access
    rig.apply(effects.Ran(run.id, 1, ""))
    answer(rig, "network")
    read(rig, TRUSTED)

    assert owed(rig, effects.Run).sandbox.network_access


@pytest.mark.parametrize("project", [NEW, TRUSTED])
@pytest.mark.parametrize("ending", [HostStopping(), Close("tester")])
def test_one_that_is_called_off_owes_nothing_and_is_begun_afresh(rig, project, ending):
    begin(rig, project)
    before = {each.id for each in SESSION.pending(rig.state)}

    rig.apply(ending)
    assert (SESSION.pending(rig.state), rig.state.approvals.open) == ((), ())
    assert all(call.state == "failed" for call in rig.bodies(ToolCall))
    rig.apply(HostStarted())
    rig.send("again")
    read(rig, TRUSTED)

    assert owed(rig, effects.Run).id not in before
