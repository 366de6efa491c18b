"""Commands, files, earlier and queued messages, plan mode and the to-do list in the console."""

from playwright.sync_api import expect

from moorage.ops.scripted.steps import Call, Say, Shell
from tests.support.browser import go, press, serious_violations
from tests.support.waits import until


def test_a_person_writes_and_plans_as_in_the_agents_own_program(host, script, visit):
    (skill := host.codex_home / "skills/greet/SKILL.md").parent.mkdir(parents=True)
    skill.write_text("---\nname: greet\ndescription: Says <b>hello</b>\n---\nTHE-RECIPE\n")
    settings = host.codex_home / "config.toml"
    settings.write_text(f"tools.update_plan.enabled=true\n{settings.read_text()}")
    (host.work / "my notes.txt").touch()
    session = host.create()
    host.hold(script, session)
    page = visit().sign_in()
    go(page, f"/s/{session}")
    field, option = page.get_by_label("Message", exact=True), page.get_by_role("option")

    for text, action in (("never mind", "Withdraw"), ("a typo", "Edit")):
        field.fill(text)
        press(page, "Queue")
        press(page, action)
        expect(page.locator(".user").last).to_contain_text("It was withdrawn")
    expect(field).to_have_value("a typo")
    field.press("Escape")
    assert (host.settle(session).turn.outcome, len(script.requests)) == ("cancellation", 1)

    field.fill("/gre")
    expect(option.filter(has_text="/greet")).to_contain_text("Says <b>hello</b>")
    assert serious_violations(page) == []
    field.press("Tab")
    field.press_sequentially("@not")
    option.filter(has_text="my notes.txt").click()
    field.press("Enter")
    until(lambda: "THE-RECIPE" in str(script.requests[-1].body))
    expect(page.locator(".user").last).to_contain_text("Delivered")
    field.press("ArrowUp")
    expect(field).to_have_value('/greet @"my notes.txt"')

    steps = [{"step": "Read", "status": "completed"}, {"step": "Write", "status": "in_progress"}]
    script.on("a plan before any change…", Shell("touch made"), Say("First **read**, then write."))
    script.on("approved your plan…", Call("update_plan", {"plan": steps}), Shell("touch made"))
    host.settle(session)
    field.fill("/plan Make it")
    field.press("Enter")
    expect(page.locator(".card.open")).to_contain_text("First read, then write.")
    expect(page.locator(".card.open strong")).to_have_text("read")
    expect(page.locator(".composer .actions")).to_have_text("Send")
    expect(page.locator(".plan")).to_contain_text("Plan mode")
    assert not (host.work / "made").exists()
    page.locator(".card.open button").first.click()
    expect(page.locator(".plan summary")).to_have_text("1 of 2 done · Write")
    until((host.work / "made").exists)

    go(page, "/new")
    page.get_by_label("Task").fill("Make another")
    page.get_by_label("Plan first").check()
    press(page, "Start")
    expect(page.locator(".card.open")).to_contain_text("Go ahead with this plan?")
