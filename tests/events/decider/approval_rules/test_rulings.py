"""What a session does with a ruling."""

from types import SimpleNamespace

import pytest

from moorage.actors.codecs import link
from moorage.actors.machine.site import Site
from moorage.actors.provider import rulings
from moorage.events.decider.approval_rules.rules import MAX_TURNS_OF_REASONS
from moorage.events.model.items import Approval
from moorage.events.model.settings import Settings
from moorage.events.projections import summary
from tests.support.rig import SECRET, Rig
from tests.support.rules import allow, ask, deny

GUARDED = Settings(approvals_reviewer="auto_review")
RULES = (
    *(allow("make"), allow(f"login {SECRET}"), ask("make deploy"), allow(tool="vault/*")),
    *(deny("make clean", reason="It takes an hour."), allow(host="example.com")),
)


class RuledRig(Rig):
    def _report(self, progress):
        site = Site(None, "/data", None, None)
        runtime = SimpleNamespace(rules=lambda: RULES, machine=lambda _: site)
        super()._report(rulings.added(runtime, self.state.identity, self.around.redactor, progress))

    @property
    def decisions(self):
        return [each["result"].get("decision") for each in self.answers()]


@pytest.fixture
def rig(tmp_path):
    with RuledRig(tmp_path / "log") as rig:
        yield rig


def test_rules_go_before_the_guardian_and_ask_goes_past_it(rig):
    rig.create(GUARDED).run()
    for number, command in enumerate(("make test", "make clean", "make deploy", "ls")):
        rig.ask_approval(number, f"c{number}", command=f"/bin/bash -lc '{command}'")
    rig.reply("turn/steer", {"turnId": "t1"})

    assert rig.decisions == ["accept", "decline"]
    assert "It takes an hour." in rig.texts_sent("turn/steer")[0][0]
    found = [(a.ruling and a.ruling.rules, bool(a.review)) for a in rig.bodies(Approval)]
    assert found == [(RULES[:1], False), (RULES[4:5], False), (RULES[2:3], False), (None, True)]
    assert [each.body.ruling.decision for each in summary.waiting(rig.state)] == ["ask"]


def test_with_nobody_there_a_rule_still_allows_and_ask_declines(rig):
    rig.create(Settings(approvals_reviewer="auto_review", headless=True)).run()
    rig.ask_approval(0, "c0", command="make test")
    rig.ask_approval(1, "c1", command="make deploy")

    assert rig.decisions == ["accept", "decline"]
    assert [each.resolution.resolved_by for each in rig.bodies(Approval)] == ["rule", "host"]


def test_a_rule_sees_the_command_that_the_journal_hides(rig):
    rig.create().run()
    rig.ask_approval(0, "c0", command=f"login {SECRET}")
    rig.ask_approval(1, "c1", command="login '[REDACTED]'")
    rig.ask_approval(2, "c2", command=f"make {'a' * 20_000}; ls")

    assert rig.decisions == ["accept"]
    assert rig.bodies(Approval)[0].wanted.command == "login [REDACTED]"
    assert SECRET not in repr([change.commit for change in rig.commits])


def test_a_host_rule_answers_for_a_connection_and_not_for_a_command(rig):
    rig.create().run()
    rig.ask_approval(0, "c0", networkApprovalContext={"host": "example.com", "protocol": "https"})
    rig.ask_approval(1, "c1", networkApprovalContext={"host": "example.com"}, command="evil")
    rig.ask_approval(2, "c2", networkApprovalContext={"host": "other.test"}, command="make")

    assert [each["id"] for each in rig.answers()] == [0]


def test_input_for_a_running_program_is_no_command(rig):
    rig.create().run()
    rig.ask_approval(command="make test", kind="writeStdin")

    assert rig.decisions == []


def test_nothing_is_allowed_in_a_turn_that_is_being_stopped(rig):
    rig.create().run()
    rig.cancel()
    rig.ask_approval(command="make test")

    assert rig.decisions == []


def test_a_crash_on_either_side_of_the_commit_gives_one_answer(rig, monkeypatch):
    rig.create().run()
    with monkeypatch.context() as dying:
        dying.setattr(rig, "_report", lambda progress: None)
        rig.ask_approval(command="make test")
    rig.restart_host()
    with monkeypatch.context() as dying:
        dying.setattr(rig, "_start_effects", lambda: None)
        rig.feed(
            {
                "id": 0,
                "method": "item/commandExecution/requestApproval",
                "params": {"command": "make test"},
            }
        )
    assert rig.decisions == []

    for _ in range(2):
        rig.restart_host()
        rig._report(link.Progress(rig.checkpoint))

    assert (rig.decisions, len(rig.bodies(Approval))) == (["accept"], 1)


def test_reasons_for_denials_do_not_start_turns_for_ever(rig):
    rig.create().run(turn_id="t0")
    for number in range(MAX_TURNS_OF_REASONS + 1):
        rig.ask_approval(number, f"c{number}", command="make clean", turnId=f"t{number}")
        if number < MAX_TURNS_OF_REASONS:
            rig.refuse("turn/steer", "no active turn to steer")
        rig.end(f"t{number}")
        if number < MAX_TURNS_OF_REASONS:
            rig.begin(f"t{number + 1}")

    assert len(rig.calls("turn/start")) == MAX_TURNS_OF_REASONS + 1
    assert not summary.is_busy(rig.state)
