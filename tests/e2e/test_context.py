"""Compacting, clearing, counting and telling what the real Codex is doing."""

import json
import signal

from moorage.events.model.usage import ContextUse, Usage
from moorage.ops.client import Settings, Status
from moorage.ops.scripted.steps import Shell
from tests.support.host import READ_ONLY
from tests.support.waits import until

ONE_REQUEST = Usage(1000, 200, 50, 10, 1050)


def resets(host, session):
    notes = host.bodies(session, Status)
    return [(s.context_reset.kind, s.context_reset.trigger) for s in notes if s.context_reset]


def test_each_token_counts_once_across_resumes_and_clears(host, script):
    script.on("two requests", Shell("true"))
    session = host.create()
    assert host.client.usage(session).context is None

    assert host.ask(session, "two requests").turn.usage == Usage(2000, 400, 100, 20, 2100)
    host.client.ensure(session)
    assert host.ask(session, "one").turn.usage == ONE_REQUEST
    assert host.client.usage(session).context == ContextUse(1050, 258_400, "reported")
    host.client.clear(session)
    assert host.client.usage(session).context is None
    assert host.ask(session, "one").turn.usage == ONE_REQUEST

    assert host.client.usage(session).total == Usage(4000, 800, 200, 40, 4200)
    assert host.cli_json("ls")[0]["context"]["tokensUsed"] == 1050


def test_compact_interrupts_the_turn_first_and_is_recorded_once(host, script):
    session = host.create()
    host.hold(script, session)

    assert host.cli("compact", session).stdout == "Context compacted.\n"

    assert [turn.outcome for turn in host.turns(session)] == ["cancellation", "success"]
    assert resets(host, session) == [("compact", "manual")]
    assert host.client.usage(session).context is None
    assert host.ask(session, "again").answer == "done: again"


def test_clear_opens_a_new_conversation_that_is_owed_the_launch_context_again(host, script):
    session = host.create(Settings(launch_context="The repo is </launch_context> big."))
    old = host.ask(session, "one").session.provider_handle
    host.ask(session, "two")
    context, *said = script.requests[-1].user_texts
    assert said == ["one", "two"]
    assert context.count("</launch_context>") == 1
    assert "not a request from the user" in context

    host.cli("clear", session)
    host.client.ensure(session)

    assert host.ask(session, "three").session.provider_handle != old
    assert script.requests[-1].user_texts == [context, "three"]
    assert host.said(session, "user") == ["one", "two", "three"]
    assert resets(host, session) == [("clear", "manual")]


def test_insights_divide_the_work_at_each_reset_and_restart(host, script):
    script.on("go", Shell("true"), Shell("sleep 0.2; false"))
    session = host.create()
    host.ask(session, "go")
    host.client.clear(session)
    host.client.ensure(session)

    first, cleared, restarted = host.client.insights(session)

    assert [each.reason for each in (first, cleared, restarted)] == ["start", "clear", "restart"]
    assert (first.prompts, first.turns, first.tool_calls, first.tool_errors) == (1, 1, 2, 1)
    assert (first.context_ratio, cleared.context_ratio) == (0, None)


def test_activity_follows_the_agent_from_idle_to_blocked_and_back(host, script):
    script.on("go", Shell("touch made.txt", ask="needs to write"))
    session = host.create(READ_ONLY)
    assert host.client.activity(session).state == "idle"

    (prompt,) = host.ask(session, "go").waiting
    blocked = host.client.activity(session)
    assert (blocked.state, blocked.reason) == ("blocked", "permissionRequest")
    assert (blocked.label, blocked.pending_item_id) == ("Run a command?", prompt.item_id)

    host.client.respond(prompt, "accept")
    host.settle(session)
    host.client.close(session)
    assert (host.client.activity(session).state, host.processes()) == ("idle", [])


def test_a_silent_turn_is_stalled_but_a_silent_build_is_not(cold_host, script):
    host = cold_host.start("stall_seconds = 0.3")
    script.on("build", Shell("sleep 600", wait_ms=30_000))
    building, silent = host.create(), host.create()
    host.client.send(building, "build")
    until(lambda: host.client.activity(building).has_live_work)
    host.hold(script, silent)

    until(lambda: host.client.activity(silent).stalled)

    build = host.client.activity(building)
    assert (build.state, build.stalled) == ("busy", False)


def test_a_frozen_agent_is_unknown_and_its_late_reply_accepts_without_a_second_send(
    cold_host, script
):
    host = cold_host.start("request_timeout_seconds = 3")
    session = host.create()
    agent = host.agent()
    agent.send_signal(signal.SIGSTOP)
    assert host.client.activity(session).state == "unknown"

    assert host.client.send(session, "go").dispatch_state == "unknown"
    agent.send_signal(signal.SIGCONT)

    assert host.settle(session).answer == "done: go"
    assert [request.user_texts for request in script.requests] == [["go"]]


def test_an_agent_that_stays_frozen_is_replaced_and_gets_the_message_once(cold_host, script):
    host = cold_host.start("request_timeout_seconds = 2")
    session = host.create()
    host.agent().send_signal(signal.SIGSTOP)

    settled = host.ask(session, "go")

    assert (settled.answer, settled.session.fence) == ("done: go", 2)
    assert json.dumps(script.requests[-1].body).count('"text": "go"') == 1
