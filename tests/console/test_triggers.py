"""The page of schedules and webhooks."""

from playwright.sync_api import expect

from tests.support.browser import PHONE, go, press, serious_violations, sticking_out
from tests.support.triggers import as_github, labelled, post


def test_a_schedule_and_a_webhook_are_added_used_and_removed_on_a_phone(host, visit):
    host.client.pause_queue()
    page = visit(**PHONE).sign_in()
    go(page, "/triggers")
    dialog = page.get_by_role("dialog")

    def add(what, **fields):
        press(page, f"Add a {what}")
        for label, value in ({"Task": "<b>Look</b>", "Folder": str(host.work)} | fields).items():
            dialog.get_by_label(label, exact=True).fill(value)
        assert (serious_violations(page), sticking_out(page)) == ([], [])
        press(dialog, "Add")

    add("schedule", Name="nightly", **{"Cron line": "nightly"})
    expect(dialog.get_by_role("alert")).to_contain_text("30 3 * * 1-5")
    dialog.get_by_label("Cron line").fill("0 3 1 1 *")
    press(dialog, "Add")
    expect(page.locator(".trigger")).to_contain_text("<b>Look</b>")
    for label in ("Pause", "Run now"):
        press(page, f"{label} nightly")
    expect(page.locator(".run a")).to_have_text("Started")
    press(page, "Run now nightly")
    expect(page.locator(".run").first).to_contain_text("had not ended")
    press(page, "Resume nightly")
    expect(page.locator(".trigger .status")).to_have_text("Active")

    add("webhook", Name="issues", Label="agent, robot")
    secret, body = page.get_by_label("Secret").input_value(), labelled(1, "robot")
    press(page, "Done")
    assert post(host.address, "issues", body, as_github(secret, body))[0] == 202
    expect(page.locator(".trigger").last).to_contain_text("Started")
    assert (serious_violations(page), sticking_out(page)) == ([], [])

    for name in ("nightly", "issues"):
        press(page, f"Remove {name}")
        press(dialog, "Remove")
    expect(page.locator(".trigger")).to_have_count(0)
    assert (host.client.schedules(), host.client.webhooks()) == ((), ())
