"""Approval rules in the console."""

from playwright.sync_api import expect

from moorage.ops.scripted.steps import Shell
from tests.support.browser import go, press, serious_violations


def test_always_in_this_project_shows_the_rule_and_then_adds_it(host, script, visit):
    step = Shell("true '<b>' || npm install", ask="to set it up")
    script.on("go", step, step)
    session = host.create()
    host.ask(session, "go")
    page = visit().sign_in()

    press(page, "Always in this project")
    for words in ('command = "npm install"', "outside the sandbox", "--allow-host"):
        expect(page.locator("dialog")).to_contain_text(words)
    assert serious_violations(page) == []
    assert not (host.data / "rules.toml").exists()
    press(page, "Add the rules and allow")

    go(page, f"/s/{session}")
    page.locator("summary", has_text="Allowed by a rule").click()
    expect(page.locator(".verdict")).to_contain_text('command = "true" · rules.toml:1')
