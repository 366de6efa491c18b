"""A browser has the level of its invitation, and is offered no more."""

from playwright.sync_api import expect

from moorage.ops.scripted.steps import Say
from tests.support.browser import PHONE, go, press, serious_violations, sticking_out
from tests.support.guardian import mark, marks
from tests.support.host import READ_ONLY


def test_each_new_link_gives_its_level_and_the_page_offers_no_more(host, script, visit):
    session, visitor = host.create(READ_ONLY), visit(**PHONE)
    script.on("Note it", mark(host, "noted"), Say("Done"))
    host.ask(session, "Note it")

    def signed_in(level):
        for former in visitor.context.pages:
            former.close()
        page = visitor.sign_in(session, level)
        expect(page.locator(".prompt, .assistant").first).to_be_visible()
        assert [each.level for each in host.client.browsers()] == [level]
        return page

    page = signed_in("read")
    expect(page.get_by_text("This browser cannot answer.")).to_be_visible()
    expect(page.locator("main").get_by_role("button")).to_have_count(0)

    page = signed_in("approve")
    expect(page.get_by_role("button", name="Stop", exact=True)).to_be_visible()
    expect(page.get_by_label("Message", exact=True)).to_have_count(0)
    expect(page.get_by_label("Session actions")).to_have_count(0)
    expect(page.locator("a[data-place=new]")).to_have_attribute("hidden", "")
    assert (serious_violations(page), sticking_out(page)) == ([], [])
    page.locator(".answers .primary").click()
    (browser,) = host.client.browsers()
    expect(page.get_by_text(f"Allowed by browser {browser.id} (")).to_be_visible()
    host.settle(session)
    assert marks(host) == ["noted"]

    page = signed_in("run")
    page.get_by_label("Message", exact=True).fill("More")
    press(page, "Send")
    expect(page.get_by_text(f"Sent by browser {host.client.browsers()[0].id} (")).to_be_visible()
    go(page, "/new")
    expect(page.get_by_label("Approvals").locator("option")).to_have_text(["Ask me"])
    expect(page.get_by_label("Sandbox").locator("option").last).to_have_text("Write in the folder")

    host.client.add_key("ci", "run")
    page = signed_in("admin")
    go(page, "/settings")
    press(page, "Revoke ci")
    expect(page.get_by_role("button", name="Revoke ci")).to_have_count(0)
    assert host.client.keys() == ()
