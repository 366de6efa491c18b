"""The console keeps what a person chose, and where they were."""

import re

from playwright.sync_api import expect

from moorage.ops.scripted.steps import HostTool, Say, Shell
from tests.console.test_console import PASTE, PIXEL, act
from tests.support.browser import go, press

MARKED = "[...CSS.highlights.get('found') ?? []]"
MARK_IS_ON_SCREEN = f"""() => {MARKED}.some((range) => {{
    const {{left, top}} = range.getBoundingClientRect();
    return document.elementFromPoint(left + 2, top + 2) === range.startContainer.parentElement;
}})"""


def test_a_start_is_seen_through_and_its_choices_are_kept(host, script, visit):
    host.make_repository()
    script.on("Paint it", Shell(r"printf 'dos\r\n\033[31mred\n' > paint.txt"), Say("Painted."))
    visitor = visit()
    page = visitor.sign_in()
    go(page, "/new")
    expect(page.get_by_role("heading", name="New session")).to_be_visible()
    task = page.get_by_label("Task", exact=True)
    task.fill("Paint it")
    page.evaluate(PASTE, [task.element_handle(), list(b"only named like an image")])
    page.locator(".toast", has_text="shot.png is not a PNG").click()
    expect(page.locator(".images img")).to_have_count(0)
    page.get_by_label("Folder", exact=True).fill(str(host.work))
    page.get_by_label("Sandbox", exact=True).select_option("full-access")
    page.get_by_label("Work in a git worktree").check()
    page.get_by_label("Make it a goal").check()
    page.get_by_label("Token budget").fill("-5")
    press(page, "Start")
    expect(page.get_by_label("Token budget")).to_be_focused()
    page.get_by_label("Make it a goal").uncheck()
    page.evaluate("document.querySelector('form').requestSubmit(); location.hash = '/settings'")
    page.get_by_role("link", name="Open it").click()
    expect(page.locator(".assistant")).to_have_text("Painted.")
    (session,) = host.client.sessions()

    page.evaluate(PASTE, [page.get_by_label("Message", exact=True).element_handle(), list(PIXEL)])
    page.get_by_alt_text("shot.png").wait_for()
    page.get_by_role("link", name="Changes").click()
    expect(page.locator(".diff .added")).to_have_text(["+ dos\\r", "+ \\x1b[31mred"])
    page.get_by_role("link", name="Conversation").click()
    expect(page.get_by_alt_text("shot.png")).to_be_visible()

    host.settle(session.session_id)
    page.get_by_label("Effort").wait_for()
    host.client.set_option(session.session_id, "effort", "high")
    expect(page.get_by_label("Effort")).to_have_value("high")

    host.client.rename(session.session_id, "Paint")
    act(page, "Fork")
    expect(page.locator("main h1")).to_have_text("Paint (fork)")

    press(page, "Archived")
    expect(page.get_by_text("Nothing is archived.")).to_be_visible()
    go(page, "/new")
    expect(page.locator(".tree li")).to_have_count(2)
    expect(task).to_have_value("")
    expect(page.get_by_label("Folder", exact=True)).to_have_value(str(host.work))
    expect(page.get_by_label("Sandbox", exact=True)).to_have_value("full-access")
    expect(page.get_by_label("Work in a git worktree")).to_be_checked()

    task.fill("Again")
    page.get_by_text("More for the sandbox").click()
    page.get_by_label("More folders to write").fill("\n".join(f"/{n}" for n in range(65)))
    press(page, "Start")
    expect(page.locator("form [role=alert]")).to_have_text(
        "Check the writable roots: it must have at most 64 entries."
    )

    browsers, link = host.client.browsers(), host.client.invite_browser().url
    again = visitor.context.new_page()
    again.goto(link)
    expect(again.get_by_role("heading", name="Inbox")).to_be_visible()
    assert [each.id for each in host.client.browsers()] == [each.id for each in browsers]
    assert "error" in host.raw_wire().initialize(re.search("code=([^&]+)", link)[1])


def test_a_search_shows_its_word_and_back_returns_to_the_place(host, script, visit):
    notes = [Say(f"Note {number} on Łódź.", "commentary") for number in range(12)]
    child = HostTool("create_thread", {"prompt": "Weigh <apples> & pears", "title": "Orchard"})
    script.on("Look", [*notes, Shell("seq 150; echo nee''dle; seq 150")], child, Say("Seen."))
    session = host.create()
    host.ask(session, "Look")
    page = visit().sign_in()

    go(page, "/search/orch")
    page.locator("main a", has=page.locator(".facts", has_text="title")).click()
    expect(page.locator("main h1")).to_have_text("Orchard")
    go(page, "/search/pears")
    prompt = page.locator("main a", has=page.locator(".facts", has_text="user"))
    expect(prompt.locator("p")).to_have_text("Weigh <apples> & pears")

    go(page, "/search/needle")
    page.locator("main a", has_text="needle").click()
    page.wait_for_function(MARK_IS_ON_SCREEN)
    assert page.evaluate(f"{MARKED}.map(String)") == ["needle"]

    go(page, "/search/lodz")
    expect(page.locator("main mark")).to_have_text(["Łódź"] * 12)
    oldest = page.locator("main a", has_text="Note 0 ")
    oldest.scroll_into_view_if_needed()
    top = oldest.bounding_box()["y"]
    oldest.click()
    page.wait_for_function(MARK_IS_ON_SCREEN)
    page.go_back()
    expect(oldest).to_be_focused()
    assert oldest.bounding_box()["y"] == top
