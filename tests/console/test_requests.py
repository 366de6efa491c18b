"""A request can be read whole, and is answered only as the person meant."""

from playwright.sync_api import expect

from moorage.ops.client import Approval
from moorage.ops.scripted.steps import Patch, Shell
from tests.support.browser import PHONE, go, press, sticking_out
from tests.support.guardian import GUARDED, mark, marks
from tests.support.host import READ_ONLY
from tests.support.model import verdict
from tests.support.waits import until

SECRET = "sk-ant-api03-" + "Zx9Qw8Er7Ty6Ui5Op4As3Df2Gh1Jk0Lm" * 2
PADDING = [f"padding {number} {'.' * 60}" for number in range(400)]  # well over 16 KiB


def long_command(word):
    lines = (f"# {word} begins", *(f"# {each}" for each in PADDING), f"echo {SECRET} {word}-ends")
    return Shell("\n".join(lines), ask="It is long.")


def test_long_requests_show_whole_and_each_from_its_top(host, script, visit):
    (host.work / "notes.txt").write_bytes(b"kept\nprecious\r\n")
    content = ("kept", *PADDING, "\x1b[8mthe last line")
    script.on("One", long_command("one"))
    script.on("Two", long_command("two"), long_command("three"))
    script.on("Write", Patch("\n".join(["*** Add File: notes.txt", *(f"+{e}" for e in content)])))
    one, two, writer = (host.create(READ_ONLY) for _ in range(3))
    for session, prompt in ((one, "One"), (two, "Two"), (writer, "Write")):
        host.ask(session, prompt)

    listed = host.cli("approvals").stdout
    for words in ("one-ends", "replace notes.txt", "-precious\\r", "+\\x1b[8mthe last line"):
        assert words in listed
    shown = host.cli("show", writer).stdout
    assert "the last line" in shown
    assert "two-ends" in host.cli("show", two).stdout
    assert SECRET not in listed

    page = visit(**PHONE).sign_in()
    cards = page.locator(".requests .card")
    expect(cards.first).to_contain_text("one-ends")
    expect(cards.last.locator(".file-name")).to_have_text("notes.txtreplaces the file")
    expect(cards.last.locator(".removed")).to_have_text("- precious\\r")
    expect(cards.last.locator(".added").last).to_have_text("+ \\x1b[8mthe last line")
    assert SECRET not in page.content()
    assert sticking_out(page) == []

    cards.first.get_by_role("button", name="Allow", exact=True).tap()
    expect(cards).to_have_count(2)
    expect(cards.first.locator(".asked")).to_be_in_viewport()
    expect(cards.first.locator(".answers")).not_to_be_in_viewport()

    # A jump to the end has not shown its start, so the key goes there, and answers nothing.
    go(page, "/settings")
    page.get_by_label("Theme").wait_for()
    page.evaluate("""() => new MutationObserver((_, observer) => {
        const answers = document.querySelector(".requests .card:last-child .answers");
        if (!answers) return;
        observer.disconnect();
        answers.querySelector("button").focus();
    }).observe(document.body, {subtree: true, childList: true})""")
    go(page, "/")
    expect(page.locator(".selected .primary")).to_be_enabled()
    expect(page.locator(".selected")).to_contain_text("notes.txt")
    page.keyboard.press("y")
    expect(cards.last.locator(".asked")).to_be_in_viewport()
    assert len(host.client.approvals()) == 2

    go(page, f"/s/{writer}")
    expect(page.locator("summary .counts")).to_have_text("+401 \u22121")
    go(page, f"/s/{two}")
    expect(page.locator(".card.open")).to_contain_text("two begins")
    page.locator(".card.open .primary").tap()
    expect(page.locator(".card.open")).to_contain_text("three begins")
    expect(page.locator(".card.open .asked")).to_be_in_viewport()


def test_the_person_is_told_which_answer_took_effect_and_finds_old_denials(host, script, visit):
    script.on("Note it", mark(host, "first"), mark(host, "second"))
    script.on("Guard it", mark(host, "guarded"))
    script.judge("guarded", verdict("deny", rationale="Nobody asked for that."))
    session, guarded = host.create(), host.create(GUARDED)
    host.ask(session, "Note it")
    host.ask(guarded, "Guard it")
    host.client.close(guarded)
    page = visit().sign_in()
    expect(page.locator(".card.open .primary")).to_be_enabled()

    host.kill()
    expect(page.get_by_text("The host cannot be reached")).to_be_visible()
    press(page, "Allow")
    expect(page.locator(".card.open")).to_contain_text("“Allow” is sent when the host is back")
    press(page, "Deny")
    host.start()
    expect(page.locator(".toast")).to_contain_text("“Deny” took effect: echo first")
    expect(page.locator(".card.open .prompt")).to_contain_text("echo second")
    assert marks(host) == []

    # Both leave before the page hears of either, as on a connection that is dead unnoticed.
    expect(page.locator(".card.open .primary")).to_be_enabled()
    page.evaluate("""() => {
        for (const key of "yn") document.querySelector(`.card.open [data-key=${key}]`).click();
    }""")
    expect(page.locator(".toast.bad")).to_contain_text("“Deny” did not take effect: echo second")
    expect(page.locator(".toast.bad")).to_contain_text("it was allowed by browser")
    host.settle(session)
    assert marks(host) == ["second"]

    assert host.client.describe(guarded).status.type == "notLoaded"
    page.reload()
    denials = page.get_by_role("region", name="Denied by the Guardian")
    expect(denials).to_contain_text("Nobody asked for that.")
    denials.get_by_role("button", name="Override").click()
    until(lambda: host.bodies(guarded, Approval)[0].review.overridden_by)
    expect(denials).to_be_hidden()
