"""The report in a terminal and in the console, and what is done from there."""

from playwright.sync_api import expect

from tests.console import night
from tests.support.browser import PHONE, go, press, serious_violations, sticking_out


def test_a_change_goes_from_the_report_through_a_review_to_its_branch(host, script, visit):
    ids = night.small(host, script)
    host.client.pause_queue()
    page = visit(**PHONE).sign_in()
    expect(page.locator(".sum")).to_have_text("1 ready1 cancelled1 waiting")
    ready = page.get_by_role("region", name="Ready")
    for words in (
        "<b>totals</b>",
        "2 files +1 \u22122",
        "unchecked",
        "Deletes tests: tests/test_old.py",
    ):
        expect(ready).to_contain_text(words)
    assert (serious_violations(page), sticking_out(page)) == ([], [])
    press(page, "Resume")
    expect(page.locator(".paused")).to_have_count(0)

    ready.get_by_role("link", name="Review").click()
    page.locator(".diff .added").click()
    page.get_by_label("Comment", exact=True).fill("Round it.")
    press(page, "Add")
    page.reload()
    expect(page.locator(".added + .comment")).to_contain_text("Round it.")
    press(page, "Send back")
    press(page, "Send")
    expect(page.locator("main")).to_contain_text("done: My comments")
    assert host.said(ids.ready, "user")[1:] == [
        "My comments on your changes:\n\n- cart.py:2: Round it."
    ]

    host.settle(ids.ready)
    go(page, f"/s/{ids.ready}/changes")
    press(page, "Land")
    page.get_by_role("dialog").get_by_role("button", name="Land").click()
    expect(page.locator(".task")).to_contain_text("Landed on main")
    assert "item.count" in host.git("show", "main:cart.py")

    host.client.pause_queue()
    go(page, "/")
    press(page, "Retry that")
    expect(page.locator(".sum")).to_have_text("1 landed2 waiting")
    go(page, "/new")
    page.get_by_label("Task", exact=True).fill("Tidy up")
    page.get_by_label("When it is done").select_option("pr")
    press(page, "Start")
    expect(page.locator(".task")).to_contain_text("Queued")
    press(page, "Cancel")
    expect(page.locator(".task")).to_contain_text("Cancelled")

    host.kill()
    rows = host.cli_json("report", "--since", "1h")
    assert [(row["outcome"], row.get("landing", {}).get("how")) for row in rows] == [
        ("landed", None),
        ("cancelled", "pr"),
        ("waiting", None),
        ("waiting", None),
    ]
    assert rows[0]["landing"]["changes"] == {"files": 2, "insertions": 1, "deletions": 2}
    assert "Deletes tests: tests/test_old.py" in host.cli("report").stdout
