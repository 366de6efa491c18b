"""A worktree and its set-up in the console."""

from playwright.sync_api import expect

from tests.support.browser import press, serious_violations


def test_a_worktree_is_named_trusted_set_up_and_its_failure_skipped(host, visit):
    page, gate = visit().sign_in(), host.work / "gate"
    command = "echo fetching; until [ -e $MOORAGE_SOURCE/gate ]; do sleep 0.05; done; exit 7"
    (host.work / "moorage.toml").write_text(f'setup = "{command}"')
    host.make_repository()
    page.get_by_label("Task").fill("hello")
    page.get_by_label("Folder", exact=True).fill(str(host.work))
    page.get_by_label("Work in a git worktree").check()
    page.get_by_label("Start from").fill("mian")
    page.get_by_label("New branch").fill("fix/door")
    press(page, "Start")
    expect(page.locator("form [role=alert]")).to_contain_text("has no commit 'mian'")
    assert serious_violations(page) == []
    page.get_by_label("Start from").fill("main")
    press(page, "Start")

    expect(page.locator(".session-head")).to_contain_text("fix/door")
    expect(page.locator(".session-head")).to_contain_text("Needs approval")
    press(page, "Trust them")
    expect(page.locator(".session-head")).to_contain_text("Setting up")
    gate.touch()
    expect(page.get_by_text("The set-up failed with exit code 7")).to_be_visible()
    page.get_by_role("button", name="Skip", exact=True).click()

    expect(page.get_by_text("done: hello")).to_be_visible()
