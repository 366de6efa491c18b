"""What went wrong, and why it happened, as the console and the terminal tell it."""

import re

from playwright.sync_api import expect

from moorage.ops.scripted.steps import HostTool, Refuse, Say, Shell
from tests.support.browser import go, press
from tests.support.waits import until


def test_a_failed_turn_and_a_failed_check_show_as_failed_and_say_why(host, script, visit):
    script.on("Count", Refuse(400, "That model is retired.", "invalid_request_error"))
    script.on("Log in", Refuse(401, "Incorrect key.", "authentication_error"))
    script.on("<objective>…", HostTool("update_goal", {"status": "complete"}), Say("All done."))
    failed, refused, goal = host.create(), host.create(), host.create()
    host.client.send(refused, "Log in")
    host.client.set_goal(goal, "Pass", check="echo 2 tests fail; echo see test_cart; exit 3")
    host.ask(failed, "Count")
    page = visit().sign_in()

    listed = host.cli("ls")
    assert re.search(f"{failed[:8]} +failed", listed.stdout)
    assert "failed: That model is retired. (invalid request error)" in listed.stderr
    assert f"moorage retry {failed[:8]}" in listed.stderr
    tile = page.get_by_role("region", name="Failed").locator(".tile", has_text="Count")
    expect(tile.locator(".why")).to_have_text("That model is retired. (invalid request error)")
    expect(page.locator(".tree li", has_text="Count").locator(".status")).to_have_text("Failed")
    expect(page.get_by_text("Nobody needs you.")).to_be_hidden()

    go(page, "/search/retired")
    page.locator("main a", has_text="retired").click()
    expect(page.locator(".found .ending")).to_contain_text("That model is retired.")
    script.on("Count", Say("Three."))
    expect(page.locator(".task")).to_contain_text("That model is retired.")
    press(page, "Try again")
    expect(page.locator(".session-head .status")).to_have_text("Idle")
    expect(page.locator(".task")).to_be_hidden()
    assert host.turns(failed)[-1].outcome == "success"

    go(page, f"/s/{refused}")
    expect(page.locator(".task")).to_contain_text("Log in to codex again, or mend its key.")

    go(page, f"/s/{goal}")
    bar = page.get_by_role("region", name="Goal")
    expect(bar).to_contain_text("Its check exits 3. see test_cart. 3 turns in a row made no")
    expect(page.locator(".note.bad").first).to_have_text("The goal's check failed: it exits 3.")
    expect(page.locator(".note.bad + .output").first).to_have_text("2 tests fail\nsee test_cart")
    expect(page.locator(".mark.completed")).to_have_count(0)
    assert "✗ The goal's check failed: it exits 3.\n  2 tests fail" in host.cli("show", goal).stdout

    press(page, "Clear")
    press(page, "Cancel")
    assert host.client.goal(goal).status == "blocked"
    press(page, "Clear")
    page.get_by_role("dialog").get_by_role("button", name="Clear").click()
    expect(bar).to_be_hidden()


def test_each_command_is_traced_to_the_messages_that_the_agent_had(host, script, visit):
    session, gate = host.create(), script.gate()

    def slowly(_):
        gate.wait()
        return Shell("echo unsteered")

    script.on("Begin", slowly)
    script.on("Turn left", Shell("echo steered"), Say("Went left."))
    script.on("Queued last…", Shell("echo queued"), Say("Did both."))
    page = visit().sign_in(session)
    host.client.send(session, "Begin")
    until(lambda: script.asked("Begin"))
    host.client.send(session, "Queued first", queue=True)
    for text, key in (("Turn left", "Enter"), ("Queued last", "Alt+Enter")):
        page.get_by_label("Message", exact=True).fill(text)
        page.get_by_label("Message", exact=True).press(key)
    until(lambda: len(host.said(session, "user")) == 4)
    gate.set()
    host.settle(session)

    order = "Begin.*Turn left.*Went left.*Worked for.*Queued first.*Queued last.*Did both"
    assert re.search(order, host.cli("show", session).stdout, re.S)

    def messages_behind(command):
        entry = page.locator(".timeline > div", has_text=f"starts Bash echo {command}").first
        entry.get_by_role("button").click()
        entry.locator(".causes .entry").first.wait_for()
        sent = entry.locator(".causes .entry", has_text=re.compile("sends:|queues:"))
        who, what = (sent.locator(part).all_inner_texts() for part in (".who", ".what"))
        return [(a.startswith("browser"), b.split(": ")[1]) for a, b in zip(who, what, strict=True)]

    go(page, f"/s/{session}/timeline")
    assert messages_behind("unsteered") == [(False, "Begin")]
    assert messages_behind("steered") == [(True, "Turn left")]
    assert messages_behind("queued") == [(False, "Queued first"), (True, "Queued last")]
