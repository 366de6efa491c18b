"""Widening a sandbox in the console."""

from playwright.sync_api import expect

from moorage.ops.client import Sandbox
from moorage.ops.scripted.steps import Shell
from tests.support.browser import press, serious_violations
from tests.support.waits import until


def test_a_sandbox_is_widened_at_the_start_and_after_a_block(host, script, visit, targets):
    page = visit().sign_in()
    script.on("Save it", Shell(f"touch {targets.named}/a"))
    page.get_by_label("Task").fill("Save it")
    page.get_by_label("Folder", exact=True).fill(str(host.work))
    page.get_by_text("More for the sandbox").click()
    page.get_by_label("Hosts that it may reach").fill("https://example.com")
    press(page, "Start")
    expect(page.locator("form [role=alert]")).to_contain_text("like registry.example.com")
    page.get_by_label("Hosts that it may reach").fill("a.example.com\n*.example.org\n")
    assert serious_violations(page) == []
    press(page, "Start")

    expect(page.get_by_text(f"To allow it: --writable {targets.named}")).to_be_visible()
    expect(page.locator(".session-head")).to_contain_text("may use a.example.com, *.example.org")
    expect(page.locator(".ending")).to_contain_text("Worked for")
    page.get_by_label("Session actions").click()
    press(page, "Change the sandbox")
    page.get_by_label("More folders to write").fill(str(targets.named))
    page.get_by_label("A goal's check runs").select_option("In the sandbox")
    page.get_by_role("button", name="Change", exact=True).click()

    expect(page.locator(".session-head")).to_contain_text("1 more")
    (session,) = host.client.sessions()
    hosts = ("a.example.com", "*.example.org")
    assert session.settings.sandbox == Sandbox(
        writable_roots=(str(targets.named),), allowed_hosts=hosts
    )
    assert session.settings.confine_checks is True
    host.client.send(session.session_id, "Save it")
    until((targets.named / "a").exists)
