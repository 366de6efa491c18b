"""Changes by turn, and rewinding, in the console."""

from playwright.sync_api import expect

from tests.support.browser import go, press, serious_violations


def test_changes_follow_a_turn_show_one_turn_and_rewind_to_it(host, script, visit):
    host.make_repository()
    session = host.create()
    (host.work / "first.txt").write_text("one\n")
    host.ask(session, "Add the <b>first</b> file")
    gate, page = host.hold(script, session), visit().sign_in()
    go(page, f"/s/{session}/changes")
    expect(page.locator(".file .gist")).to_have_text(["first.txt"])

    (host.work / "second.txt").write_text("two\n")
    expect(page.locator(".file .gist")).to_have_text(["first.txt", "second.txt"])
    gate.set()
    host.settle(session)
    page.get_by_label("Turn", exact=True).select_option(label="Turn 1: Add the <b>first</b> file")
    expect(page.locator(".file .gist")).to_have_text(["first.txt"])
    assert serious_violations(page) == []

    press(page, "Rewind to here")
    page.get_by_label("Where").select_option("here")
    press(page, "Rewind")
    expect(page.locator("main")).to_contain_text("To undo that, rewind to 3.")
    assert not (host.work / "second.txt").exists()
    expect(page.get_by_role("button", name="Rewind to here")).to_have_count(2)
