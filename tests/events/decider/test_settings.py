import logging

import msgspec
import pytest

from moorage.actors.session.announcer import Announcer
from moorage.actors.tuning import Tuning
from moorage.events.decider.lifecycle.types import Close
from moorage.events.model import refusals
from moorage.events.model.goal import ClearGoal, SetGoal, SetGoalBudget, SetGoalStatus
from moorage.events.model.settings import Settings, SettingsPatch
from moorage.ops import strict
from tests.support.rig import opening_reply

STEPS = ("thread/read", "thread/unsubscribe", "thread/resume", "thread/inject_items")


def talked(rig, settings=None):
    rig.create(settings).run()
    rig.end()
    rig.written.clear()
    return rig


def read(rig, status="idle", mode="paginated"):
    rig.reply("thread/read", {"thread": {"status": status, "historyMode": mode}})


def detach(rig):
    rig.notify("thread/status/changed", status={"type": "notLoaded"})
    rig.reply("thread/unsubscribe", {"status": "unsubscribed"})


def resume(rig, **changes):
    rig.reply("thread/resume", opening_reply(rig.calls("thread/resume")[-1], None) | changes)


def reload(rig, stop_at=None):
    """Answers each step that is asked for, up to `stop_at`."""
    answers = (read, detach, resume, lambda rig: rig.reply("thread/inject_items", {}))
    for method, answer in zip(STEPS, answers, strict=True):
        if method == stop_at:
            return
        if rig.written[-1].get("method") == method:
            answer(rig)


def methods(rig):
    return [frame.get("method") for frame in rig.written]


def injected(rig):
    return [call["params"]["items"][0] for call in rig.calls("thread/inject_items")]


def at_a_goal(rig):
    rig.create().change_goal(SetGoal("Fix it"))
    rig.begin()
    rig.written.clear()
    return rig


def quiesce(rig):
    read(rig, {"type": "active"})
    rig.end(status="interrupted")


@pytest.mark.parametrize(
    "patch",
    [{"instructions": " "}, {"instructions": 5}, {"ephemeral": True}, {"launchContext": "x"}],
)
def test_blank_instructions_and_keys_of_creation_are_malformed(patch):
    with pytest.raises((ValueError, msgspec.ValidationError)):
        strict.convert(patch, SettingsPatch)


def test_a_change_is_merged_and_stored_only_once_it_is_in_force(rig):
    changed = talked(rig, Settings(headless=True)).configure(instructions="Be brief.")
    reload(rig, stop_at="thread/inject_items")
    assert rig.state.identity.settings.instructions is None
    rig.reply("thread/inject_items", {})

    assert methods(rig) == list(STEPS)
    assert rig.result(changed)["reloaded"]
    assert rig.state.identity.settings == Settings(headless=True, instructions="Be brief.")
    assert rig.calls("thread/read")[0]["params"]["includeTurns"] is False
    assert rig.calls("thread/resume")[0]["params"]["excludeTurns"] is True
    ((item,),) = (injected(rig),)
    assert item["role"] == "developer"
    assert "supersede the host's earlier instructions, and no other" in item["content"][0]["text"]


def test_what_is_bound_already_needs_no_reload(rig):
    talked(rig, Settings(instructions="Be brief.", command_env={"A": "b"}))
    assert not rig.result(rig.configure(headless=True, instructions="Be brief."))["reloaded"]
    rig.send("go")
    assert methods(rig) == ["turn/start"]


def test_a_fixed_environment_is_not_the_hosts_to_change(rig):
    talked(rig, Settings(command_env={"A": "b"})).settings = Tuning(command_env={"A": "another"})
    rig.send("go")
    assert methods(rig) == ["turn/start"]


def test_an_environment_is_all_that_commands_get_but_the_revision(rig):
    talked(rig).configure(command_env={"A": "b"}, instructions="x")
    reload(rig)
    policy = rig.calls("thread/resume")[0]["params"]["config"]["shell_environment_policy"]
    assert (policy["inherit"], list(policy["set"])) == (
        "none",
        ["A", "AGENT_INSTRUCTIONS_REVISION"],
    )


def test_an_ephemeral_session_is_never_reloaded(rig):
    talked(rig, Settings(ephemeral=True))
    for change in ({"instructions": "x"}, {"command_env": {}}, {"model_provider": "other"}):
        refusal = rig.result(rig.configure(**change))
        assert (refusal.code, refusal.retryable) == (
            "assistant_ephemeral_instructions_fixed",
            False,
        )
    assert rig.written == []


def test_changes_go_one_at_a_time_and_a_failed_one_holds_up_nothing(rig):
    first, second = talked(rig).configure(instructions="one"), rig.configure(instructions="two")
    sent = rig.send("go")
    other = rig.beside("session-2").create()
    other.send("meanwhile")
    assert (methods(rig), methods(other)[-1]) == (["thread/read"], "turn/start")
    rig.refuse("thread/read", "no")
    reload(rig)
    rig.begin("t2")
    assert rig.result(first).code == refusals.RECOVERY_FAILED
    assert rig.result(second)["settings"]["instructions"] == "two"
    assert (rig.dispatch(sent), methods(rig)[-1]) == (["accepted"], "turn/start")


def test_no_setting_of_an_earlier_provider_and_no_trust_in_the_users_hooks_is_ever_sent(rig):
    talked(rig, Settings(model_provider="one")).configure(model_provider="two")
    reload(rig)
    rig.ensure()
    rig.exit()
    rig.open()
    for call in rig.calls("thread/resume"):
        assert call["params"]["modelProvider"] == "two"
        dropped = ("model_providers", "model_catalog", "web_search", "openai_base")
        assert not any(word in key for key in call["params"]["config"] for word in dropped)
        assert all("<session-flags>" in key for key in call["params"]["config"]["hooks.state"])
    assert not any("hook" in method for method in methods(rig))


def test_an_old_history_is_refused_before_anything_is_disturbed(rig):
    changed = at_a_goal(rig).configure(instructions="x")
    read(rig, "active", mode="legacy")
    refusal = rig.result(changed)
    assert (refusal.code, refusal.retryable) == ("assistant_codex_history_unsupported", False)
    assert "moorage clear" in refusal.message
    assert (rig.goal.status, methods(rig)) == ("active", ["thread/read"])


def test_the_provider_cannot_change_under_a_turn_or_an_unfinished_goal(rig):
    at_a_goal(rig).change_goal(SetGoalStatus("paused"))
    for then in (lambda: None, rig.end):
        then()
        refusal = rig.result(rig.configure(model_provider="other"))
        assert (refusal.code, refusal.retryable) == ("assistant_codex_provider_switch_busy", False)
    assert rig.written == []
    rig.change_goal(ClearGoal())
    changed = rig.configure(model_provider="other")
    reload(rig)
    assert rig.result(changed)["reloaded"]


def test_the_goal_is_paused_around_the_change_and_its_turn_interrupted(rig):
    at_a_goal(rig).configure(instructions="x")
    read(rig, {"type": "active"})
    assert (rig.goal.status, methods(rig)[-1]) == ("paused", "turn/interrupt")
    rig.end(status="interrupted")
    reload(rig)
    assert [note.goal.status for note in rig.notes("goal")] == ["active", "paused", "active"]
    assert methods(rig)[-2:] == ["thread/inject_items", "turn/start"]


@pytest.mark.parametrize(
    ("edit", "then"),
    [
        (SetGoalStatus("paused"), ("Fix it", "paused")),
        (SetGoalBudget(500), ("Fix it", "paused")),
        (SetGoal("Do this instead"), ("Do this instead", "active")),
        (ClearGoal(), None),
    ],
)
def test_a_goal_edited_during_recovery_keeps_the_edit(rig, edit, then):
    at_a_goal(rig).configure(instructions="x")
    quiesce(rig)
    reload(rig, stop_at="thread/resume")
    assert rig.result(rig.change_goal(edit))["change"]
    assert not rig.calls("turn/start")
    reload(rig)
    assert (rig.goal and (rig.goal.objective, rig.goal.status)) == then
    assert len(rig.calls("turn/start")) == (edit == SetGoal("Do this instead"))


def test_a_conversation_that_is_not_loaded_is_only_resumed(rig):
    changed = talked(rig).configure(instructions="x")
    read(rig, {"type": "notLoaded"})
    reload(rig)
    assert methods(rig) == ["thread/read", "thread/resume", "thread/inject_items"]
    assert rig.result(changed)["reloaded"]


def test_work_with_no_turn_to_interrupt_is_a_failure(rig):
    changed = talked(rig).configure(instructions="x")
    read(rig, "active")
    read(rig, "active")
    rig.reply("thread/turns/list", {"data": []})
    read(rig, "active")
    assert "names no turn" in rig.result(changed).message


def stays_subscribed(rig):
    reload(rig, stop_at="thread/unsubscribe")
    rig.reply("thread/unsubscribe", {"status": "subscribed"})


def keeps_the_provider(rig):
    reload(rig, stop_at="thread/resume")
    resume(rig, modelProvider="old")


def keeps_the_environment(rig):
    reload(rig, stop_at="thread/unsubscribe")
    rig.reply("thread/unsubscribe", {"status": "unsubscribed"})
    resume(rig)


def resumes_in_error(rig):
    reload(rig, stop_at="thread/resume")
    resume(rig, thread={"id": "th1", "status": "systemError"})


def has_the_hosts_environment_change(rig):
    reload(rig, stop_at="thread/resume")
    rig.settings = Tuning(command_env={"A": "another"})
    resume(rig)


def takes_too_long(rig):
    reload(rig, stop_at="thread/resume")
    rig.fire("recovery")
    resume(rig)


def dies(rig):
    reload(rig, stop_at="thread/resume")
    rig.exit(-9)


def is_closed(rig):
    reload(rig, stop_at="thread/resume")
    rig.do(Close("tester"))
    resume(rig)


@pytest.mark.parametrize(
    ("mishap", "cause", "words"),
    [
        (stays_subscribed, None, "Try again"),
        (keeps_the_provider, "assistant_codex_provider_binding_retained", "old model provider"),
        (keeps_the_environment, "assistant_agent_control_binding_retained", "old command env"),
        (resumes_in_error, None, "systemError"),
        (has_the_hosts_environment_change, None, "changed meanwhile"),
        (takes_too_long, None, "in time"),
        (dies, None, "Try again"),
        (is_closed, None, "stopped meanwhile"),
    ],
)
def test_a_failure_stores_nothing_sends_no_more_and_forgets_the_binding(rig, mishap, cause, words):
    talked(rig, Settings(model_provider="new"))
    changed = rig.configure(instructions="x")
    mishap(rig)
    refusal = rig.result(changed)
    assert (refusal.code, refusal.retryable) == ("assistant_agent_control_recovery_failed", True)
    assert refusal.cause == cause
    assert words in refusal.message
    assert "intact" in refusal.message
    assert (rig.state.identity.settings.instructions, injected(rig)) == (None, [])
    assert rig.state.bindings.bound is None


def test_after_a_failure_the_goal_stays_paused_and_the_next_try_starts_over(rig):
    at_a_goal(rig).configure(instructions="x")
    quiesce(rig)
    takes_too_long(rig)
    assert (rig.goal.status, rig.calls("turn/start")) == ("paused", [])
    rig.send("go")
    assert methods(rig)[-1] == "thread/read"


def test_a_message_waits_for_the_hosts_new_instructions_and_goes_once(rig):
    talked(rig).settings = Tuning(instructions="New.")
    sent = rig.send("go")
    reload(rig)
    rig.refuse("turn/start", "Input exceeds the maximum length")
    assert methods(rig) == [*STEPS, "turn/start"]
    assert rig.submission(sent).reason == "Input exceeds the maximum length"


def test_a_message_whose_recovery_fails_is_refused_and_never_sent(rig):
    talked(rig).settings = Tuning(instructions="New.")
    sent = rig.send("go")
    takes_too_long(rig)
    assert rig.result(sent).code == refusals.RECOVERY_FAILED
    assert not rig.calls("turn/start")


def test_a_goal_stays_paused_if_the_waiting_message_fails(rig):
    at_a_goal(rig).settings = Tuning(instructions="New.")
    rig.send("go")
    quiesce(rig)
    reload(rig)
    rig.refuse("turn/start", "Input exceeds the maximum length")
    assert rig.goal.status == "paused"


def test_instructions_are_acknowledged_once_whatever_happens_later(rig):
    talked(rig).configure(instructions="x")
    reload(rig)
    rig.configure(command_env={})
    takes_too_long(rig)
    rig.restart_host()
    rig.send("go")
    reload(rig)
    rig.begin("t2")
    rig.exit(-9)
    rig.send("again")
    rig.fire("retry")
    rig.open()
    assert (len(injected(rig)), methods(rig)[-1]) == (1, "turn/start")


def test_a_reload_is_logged_with_its_reason_and_no_value(rig, caplog):
    talked(rig).configure(command_env={"COLOUR": "vermilion"})
    keeps_the_environment(rig)
    rig.send("go")
    reload(rig)
    announcer = Announcer()
    with caplog.at_level(logging.INFO):
        for change in (change for change in rig.commits if change.commit):
            announcer.announce(change.commit, change.before.state, change.state)
    lines = [line for line in caplog.messages if line.startswith(("re", "ready"))]
    assert [line.split(". ")[0] for line in lines] == [
        "reload_started: status idle, reason control-environment-changed.",
        "recovery_failed: assistant_agent_control_binding_retained",
        "reload_started: status idle, reason unverified-thread-binding.",
        "ready: the conversation has its settings.",
    ]
    assert "vermilion" not in caplog.text
