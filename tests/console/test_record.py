"""Long output and sub-agents, in Chromium."""

from playwright.sync_api import expect

from moorage.ops.scripted.steps import Shell
from tests.agents.test_limits import has_ended
from tests.support.browser import go, press
from tests.support.host import UNASKED
from tests.support.subagents import spawn
from tests.support.waits import until


def test_a_long_output_shows_both_ends_and_then_all_and_stop_reaches_a_sub_agent(
    host, script, visit
):
    script.on("go", Shell("seq 20000"), spawn("codex", "inner"))
    script.on("inner", Shell("touch begun; sleep 987", wait_ms=30_000))
    session = host.create(UNASKED)
    host.client.send(session, "go")
    until(lambda: (host.work / "begun").exists() and has_ended(host, session))
    page = visit().sign_in()
    go(page, f"/s/{session}")
    page.locator("summary", has_text="seq 20000").click()

    expect(page.locator(".output").last).to_contain_text("20000")
    expect(page.get_by_text("12345")).to_have_count(0)
    page.get_by_role("button", name="Show all").click()
    expect(page.get_by_text("12345")).to_have_count(1)

    press(page, "Stop")
    until(lambda: not host.processes("sleep 987"))
